"""Insertion, as in tactile_envs: a floating gripper puts one of 18 pegs into its hole."""

from collections.abc import Sequence

import mujoco
import numpy as np

from vtdata.errors import require, unknown
from vtdata.schema import ActionMeaning, Stream
from vtdata.sim.camera import Camera
from vtdata.sim.mujoco_task import MujocoTask
from vtdata.sim.task import Readings
from vtdata.sim.tasks.insertion_scene import (
    BLOCK_HEIGHT,
    GRIPPER,
    HOLDERS,
    PEG,
    PEGS,
    SIDES,
    SKIN,
    TIMESTEP,
    scene,
)
from vtdata.sim.touch import BatchTouch
from vtdata.window import Window

SUBSTEPS = 3
RATE = 1 / (SUBSTEPS * TIMESTEP)
# In metres. An action puts the gripper's target at MIDDLE + REACH * action.
MIDDLE, REACH = np.array([0, 0, 0.09]), (0.2, 0.2, 0.21)
HOLE_RANGE, START_RANGE = (0, 0.05), (-0.1, 0.1)
SEATED, PRIZE = 0.004, 1000.0
EYE, VIEW, FOV = (-0.119, -0.187, 0.274), (0.3847, 0.6287, -0.6764), 45


class Insertion(MujocoTask):
    """Insert a peg that two fingers hold, from a camera and a taxel map on each finger.

    Args:
        num_envs: How many simulations step together.
        pegs: The outlines from which each episode draws one. By default, all six.
        holders: The handles from which each episode draws one. By default, all three.
        noise: The standard deviation of Gaussian noise on every observed number: a share of full
            scale for the image, and newtons for the taxels.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, the latest reading of each sensor.

    Attributes:
        hole: The middle of each hole's floor.
        variants: Each running episode's peg and holder.
    """

    renderer = Camera.renderer

    def __init__(
        self,
        num_envs: int = 1,
        pegs: Sequence[str] | None = None,
        holders: Sequence[str] | None = None,
        noise: float = 0.0,
        max_steps: int = 300,
        window: Window | None = None,
    ) -> None:
        require(0 <= noise <= 1, f"noise must be from 0 to 1, not {noise}")
        pegs, holders = _chosen("peg", pegs, list(PEGS)), _chosen("holder", holders, list(HOLDERS))
        self._choices = [(peg, holder) for peg in pegs for holder in holders]
        # Pads feel the shape of what they collide with in this model: a holder, not its balls.
        super().__init__(scene("square", "holder2")[0], num_envs, max_steps)
        self.noise, self.variants = noise, [self._choices[0]] * num_envs
        self.camera = Camera(self.sim, EYE, np.add(EYE, VIEW).tolist(), FOV, noise=noise)
        self.touch = BatchTouch(self.sim, SKIN)
        self._qpos, self._qvel, self._target = self.sim.qpos, self.sim.qvel, self.sim.ctrl
        self.hole = self.sim.mocap_pos[:, 0]

        sensors = {"image": Stream("image", self.camera.shape, "uint8", rate=RATE)}
        taxels = Stream("touch", self.touch.skin.shape[1:], unit="N", rate=RATE)
        sensors |= {f"touch_{side}": taxels for side in SIDES}
        meaning = ActionMeaning("cartesian", "absolute", frame="world", scale=REACH)
        self.declare(
            sensors, Stream("action", (3,), rate=RATE, meaning=meaning), window or Window()
        )

    @property
    def offset(self) -> np.ndarray:
        """Each peg's tip, from the middle of its hole's floor."""
        return self._qpos[:, PEG] - self.hole

    def randomise(self, ids: np.ndarray) -> None:
        for i in ids:
            rng = self.rngs[i]
            self.variants[i] = self._choices[rng.integers(len(self._choices))]
            self.hole[i, :2] = rng.uniform(*HOLE_RANGE, 2)
            self._target[i, :2] = rng.uniform(*START_RANGE, 2)
            self._qpos[i] = scene(*self.variants[i])[1]
            self._qpos[i, GRIPPER] += self._target[i]
            self._qpos[i, PEG] += self._target[i]
        self.sim.set_models([scene(*variant)[0] for variant in self.variants])

    def advance(self, action: np.ndarray) -> None:
        self._target[:] = MIDDLE + action * REACH
        self.sim.step(nstep=SUBSTEPS)

    def sense(self, ids: np.ndarray, first: bool) -> Readings:
        maps = self.touch.read(ids)  # first, since the partial forward spoils the forces
        self.sim.forward(ids, stage=mujoco.mjtStage.mjSTAGE_POS)
        if self.noise:
            for both, i in zip(maps, ids, strict=True):
                both += self.noise * self.rngs[i].standard_normal(both.shape, np.float32)
        touch = {f"touch_{side}": maps[:, i, None] for i, side in enumerate(SIDES)}
        return {"image": self.camera.draw(ids, self.rngs)[:, None]} | touch

    def score(self) -> tuple[np.ndarray, np.ndarray]:
        distance = np.linalg.norm(self.offset, axis=1)
        seated = distance < SEATED
        return np.where(seated, PRIZE, -np.log1p(100 * distance)), seated

    def expert(self) -> np.ndarray:
        """Hover over the hole until aligned with it, then go down."""
        offset, speed = self.offset, self._qvel[:, GRIPPER]
        error = np.linalg.norm(offset[:, :2], axis=1)
        aligned = (error < 0.0005) | ((error < 0.003) & (offset[:, 2] < BLOCK_HEIGHT - 0.002))
        offset[:, 2] -= np.where(aligned, -0.01, BLOCK_HEIGHT + 0.01)
        target = self._qpos[:, GRIPPER] - 8 * offset - 0.4 * speed
        return ((target - MIDDLE) / REACH).clip(-1, 1)


def _chosen(what: str, names: Sequence[str] | None, valid: list[str]) -> Sequence[str]:
    if names is None:
        return valid
    require(
        not isinstance(names, str) and len(names) > 0,
        f"{what}s must be a list of at least one name, not {names!r}",
    )
    for name in names:
        if name not in valid:
            raise unknown(what, name, valid)
    return names
