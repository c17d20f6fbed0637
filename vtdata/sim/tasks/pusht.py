"""Push-T (Florence et al.; Chi et al.), as gym-pusht simulates it."""

from typing import Any

import numpy as np

from vtdata.errors import import_extra, require_positive
from vtdata.schema import ActionMeaning, Stream
from vtdata.sim.adapters.adapter import Adapter, build_alike
from vtdata.sim.task import Readings
from vtdata.window import Window

SIDE, RATE = 512, 10.0  # the table in pixels, and steps a second
# In the block's frame, in pixels: the nine that Diffusion Policy's demonstrations record.
# gym-pusht's own keypoints are eight others, the corners.
KEYPOINTS = np.array(
    [
        [9.270, 90.041],
        [-60.983, -1.187],
        [60.913, -1.393],
        [-0.271, 25.544],
        [-14.065, 122.816],
        [39.003, 32.857],
        [-39.966, 32.730],
        [-16.824, 62.863],
        [23.541, -1.700],
    ]
)


class PushT(Adapter):
    """A round pusher must slide a T onto its outline, and succeeds by covering 95% of it.

    Positions run from -1 to 1 across the table: `keypoints` on the block, the pusher's `proprio`,
    and `action`, the point that the pusher is drawn to. The reward is the coverage over 0.95, up to
    1, and the finding `score` is an episode's greatest.

    Args:
        num_envs: How many environments step together.
        image_size: If given, gym-pusht's picture is the stream `image`, a square of this side.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, the latest readings.
    """

    def __init__(
        self,
        num_envs: int = 1,
        image_size: int | None = None,
        max_steps: int = 300,
        window: Window | None = None,
    ) -> None:
        make = import_extra("gym_pusht.envs", "pusht").PushTEnv
        side = 1 if image_size is None else image_size
        require_positive(image_size=side)
        envs = build_alike(lambda: make(observation_width=side, observation_height=side), num_envs)
        super().__init__(envs, max_steps)
        self.bound(np.zeros(2), np.full(2, SIDE))
        self._best = np.zeros(num_envs)
        sensors = {
            "keypoints": Stream("state", KEYPOINTS.shape, rate=RATE),
            "proprio": Stream("state", (2,), rate=RATE, names=("x", "y")),
        }
        if image_size:
            sensors["image"] = Stream("image", (side, side, 3), "uint8", rate=RATE)
            self.renderer = "gym-pusht"
        meaning = ActionMeaning("cartesian", "absolute")
        action = Stream("action", (2,), rate=RATE, meaning=meaning, names=("x", "y"))
        self.declare(sensors, action, window or Window())

    def restart(self, i: int) -> None:
        self.envs[i].reset(seed=int(self.rngs[i].integers(2**31)))
        self._best[i] = 0

    def apply(self, i: int, action: np.ndarray) -> tuple[float, bool, bool, bool]:
        _, reward, solved, _, _ = self.envs[i].step(action)
        self._best[i] = max(self._best[i], reward)
        return float(reward), bool(solved), bool(solved), False

    def sense(self, ids: np.ndarray, first: bool) -> Readings:
        envs = [self.envs[i] for i in ids]
        pixels = {
            "keypoints": [_keypoints(env.block) for env in envs],
            "proprio": [env.agent.position for env in envs],
        }
        readings = {name: np.array(x, np.float32) * (2 / SIDE) - 1 for name, x in pixels.items()}
        if "image" in self.schema:
            readings["image"] = np.array([env._render() for env in envs])
        return {name: x[:, None] for name, x in readings.items()}

    def findings(self, i: int) -> dict[str, bool | float]:
        return {"score": float(self._best[i])}


def _keypoints(block: Any) -> np.ndarray:
    cos, sin = block.rotation_vector
    return KEYPOINTS @ [[cos, sin], [-sin, cos]] + block.position
