"""Block Spin: an upturned Allegro hand keeps a block turning about its palm's normal."""

import mujoco
import numpy as np

from vtdata.sim.allegro import PADS, PADS_PER_FINGER, PALM_FACE, RANGES, add_allegro, scene
from vtdata.sim.hand_task import HandTask, View
from vtdata.sim.touch import add_pads
from vtdata.window import Window

# Lengths are in metres. The palm's face is the plane z = 0, and the fingers point along x.
HALF_SIDE, MASS = 0.03, 0.08
START, START_SPREAD = np.array([-0.028, 0.005, HALF_SIDE + 0.004]), 0.005
# The hand leans 19° towards the crook of its thumb, or the block would stray out of its reach.
DOWN = np.array([0.25, -0.2, -0.9474])
FASTEST = 0.2  # the most turning that one step is paid for, in radians
GOAL, DROP_COST = np.pi, 1.0
VIEW = View(eye=(-0.21, 0.2, 0.42), target=(-0.015, -0.005, 0.03), fov=25)
FACES = ((1, 0.15, 0.1), (0.1, 0.8, 0.2), (0.15, 0.4, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1))
OPEN = np.array([0, 0.4, 0.6, 0.6] * 3 + [0.27, 0.5, 0.4, 0.6])  # clear of the block at any yaw


class Spin(HandTask):
    """Spin a block anticlockwise, as seen from above. The return is the angle turned, in radians.

    Args:
        num_envs: How many simulations step together.
        true_state: Whether to observe a vector `state` in place of `image` and `touch`.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, the latest readings.

    Attributes:
        block: The position of each block's middle.
        turned: The turning that each episode has been paid for, in radians.
    """

    def __init__(
        self,
        num_envs: int = 1,
        true_state: bool = False,
        max_steps: int = 200,
        window: Window | None = None,
    ) -> None:
        super().__init__(_scene(touch=not true_state), num_envs, max_steps, true_state)
        self.angles, self.block, self.quat = np.hsplit(self.sim.qpos, [16, 19])
        self.turned, self._last_quat = np.zeros(num_envs), self.quat.copy()
        self._block_axes = self.sim.body("block").xmat
        self.equip(VIEW, PADS, PADS_PER_FINGER, window)

    @property
    def dropped(self) -> np.ndarray:
        """Which blocks have their middles below the palm's face."""
        return self.block[:, 2] < 0

    def randomise(self, ids: np.ndarray) -> None:
        draws = np.array([self.rngs[i].uniform(-1, 1, 3) for i in ids]).reshape(-1, 3)
        self.angles[ids] = self.sim.ctrl[ids] = OPEN
        self.block[ids, :2] += START_SPREAD * draws[:, :2]
        half_yaw = np.pi * draws[:, 2] / 2
        self.quat[ids, 0], self.quat[ids, 3] = np.cos(half_yaw), np.sin(half_yaw)
        self.turned[ids], self._last_quat[ids] = 0, self.quat[ids]

    def state(self) -> np.ndarray:
        """Joint angles and speeds, and the block's position, axes and velocity, each near ±1."""
        speeds, velocity, spin = np.hsplit(self.sim.qvel, [16, 19])
        axes = self._block_axes.reshape(-1, 3, 3)
        hand = [2 * (self.angles - RANGES.mean(axis=1)), speeds / 5]
        motion = [5 * velocity, np.matvec(axes, spin) / 5]
        return np.hstack([*hand, 40 * (self.block - START), self._block_axes, *motion])

    def score(self) -> tuple[np.ndarray, np.ndarray]:
        turn = turn_about_z(self._last_quat, self.quat).clip(-FASTEST, FASTEST)
        self._last_quat[:], dropped = self.quat, self.dropped
        self.turned += turn * ~dropped
        return np.where(dropped, -DROP_COST, turn), (self.turned >= GOAL) & ~dropped

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        return self.dropped, np.zeros(self.num_envs, bool)


def turn_about_z(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The twist about the world's z axis, in radians, between nearby quaternions `(n, 4)`."""
    w, x, y, z = before.T
    sine = w * after[:, 3] - z * after[:, 0] + x * after[:, 2] - y * after[:, 1]
    return 2 * np.arctan2(sine, np.vecdot(before, after))


def _scene(touch: bool) -> mujoco.MjModel:
    spec = scene(timestep=0.005)
    spec.option.gravity = 9.81 * DOWN
    add_allegro(spec, spec.worldbody, pos=(0, 0, -PALM_FACE), quat=(0, 1, 0, 1))
    block = spec.worldbody.add_body(name="block", pos=START)
    block.add_freejoint(name="block")
    box = mujoco.mjtGeom.mjGEOM_BOX
    block.add_geom(name="block", type=box, size=[HALF_SIDE] * 3, mass=MASS, rgba=(0, 0, 0, 0))
    for normal, colour in zip([*np.eye(3), *-np.eye(3)], FACES, strict=True):
        plate = {"pos": HALF_SIDE * normal, "size": np.where(normal, 1e-4, HALF_SIDE)}
        block.add_geom(type=box, rgba=(*colour, 1), mass=0, contype=0, conaffinity=0, **plate)
    add_pads(spec, PADS if touch else [])
    return spec.compile()
