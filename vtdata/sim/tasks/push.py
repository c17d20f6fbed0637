"""MSDP's Push Cube: a round peg pushes a cube of unknown mass and centre of mass to a goal."""

import mujoco
import numpy as np

from vtdata.errors import require
from vtdata.sim.panda import VISUAL
from vtdata.sim.tabletop import (
    BLUE,
    GREEN,
    ORANGE,
    ROUND_PEG_RADIUS,
    Layout,
    Range,
    Tabletop,
    add_panda_with_round_peg,
    require_range,
    table,
)
from vtdata.window import Window

# Lengths are in metres.
HALF_SIDE, PEG_LENGTH = 0.03, 0.18
GOAL, GOAL_RADIUS = np.array([0.5, 0.1]), 0.03
CUBE_CENTRE, CUBE_SPREAD = np.array([0.5, -0.02]), np.array([0.05, 0.05])
YAW_SPREAD = np.pi / 4  # any yaw, so that pretraining sees cubes as pushing leaves them
START_SPREAD = np.array([0.03, 0.01, 0.01, 0.0])
LAYOUT = Layout(
    home=(0.5, -0.14, 0.03, 0.0),
    stride=(0.02, 0.02, 0.02),
    workspace=((0.37, -0.16, 0.005), (0.63, 0.15, 0.08)),
    eye=(0.88, 0, 0.56),
    target=(0.5, 0, 0.02),
    fov=26,
)


class Push(Tabletop):
    """Push a cube to within 3 cm of a fixed goal, which is marked on the table.

    Args:
        num_envs: How many simulations step together.
        mass: The range of the cube's mass, in kilograms.
        imbalance: How far its centre of mass may lie from its middle along x and y, in metres.
        friction: The coefficient of friction between the cube, the table and the peg.
        pixel_noise: The standard deviation of the image's noise, as a share of full scale.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, the latest readings and four wrenches.

    Attributes:
        cube: The position of each cube's middle.
    """

    def __init__(
        self,
        num_envs: int = 1,
        mass: Range = (0.2, 1.0),
        imbalance: float = 0.0125,
        friction: float = 0.5,
        pixel_noise: float = 0.0,
        max_steps: int = 50,
        window: Window | None = None,
    ) -> None:
        require_range("mass", mass)
        require(0 <= imbalance <= 0.02, f"imbalance must be from 0 to 0.02 m, not {imbalance}")
        super().__init__(_scene(friction), LAYOUT, num_envs, pixel_noise, max_steps, window)
        self.mass, self.imbalance = mass, imbalance
        self.cube, self._turn = np.hsplit(self.sim.joint("cube").qpos, [3])
        body = self.sim.model.body("cube").id
        self._mass, self._inertia, self._centre_of_mass = (
            self.sim.expand(field)[:, body] for field in ("body_mass", "body_inertia", "body_ipos")
        )

    def randomise(self, ids: np.ndarray) -> None:
        draws = np.array([self.rngs[i].uniform(-1, 1, 9) for i in ids]).reshape(-1, 9)
        balance, position, yaw, start = np.hsplit(draws, [2, 4, 5])
        self._mass[ids] = [self.rngs[i].uniform(*self.mass) for i in ids]
        self._inertia[ids] = self._mass[ids, None] * (2 * HALF_SIDE) ** 2 / 6
        self._centre_of_mass[ids, :2] = self.imbalance * balance
        self.sim.set_const(ids)

        self.cube[ids, :2] = CUBE_CENTRE + CUBE_SPREAD * position
        half_yaw = YAW_SPREAD * yaw[:, 0] / 2
        self._turn[ids, 0], self._turn[ids, 3] = np.cos(half_yaw), np.sin(half_yaw)
        self.arm.place(ids, START_SPREAD * start)

    def score(self) -> tuple[np.ndarray, np.ndarray]:
        """The paper's two distances (A.1). Short of success it is negative."""
        reach = np.linalg.norm(self.cube - self.tip, axis=1)
        left = np.linalg.norm(GOAL - self.cube[:, :2], axis=1)
        arrived = left < GOAL_RADIUS
        return -3 * reach - 10 * left + 3 * arrived, arrived

    def expert(self) -> np.ndarray:
        """Circle the cube until it lies between the peg and the goal, and push when it does."""
        # Points of the table are complex numbers, measured from the cube.
        peg, goal = ((point[..., :2] - self.cube[:, :2]) @ (1, 1j) for point in (self.tip, GOAL))
        astray = np.angle(-goal / peg)
        bearing = np.angle(peg) + (2 * astray).clip(-0.4, 0.4)
        to_face = bearing - 2 * np.arctan2(self._turn[:, 3], self._turn[:, 0])
        surface = HALF_SIDE / np.maximum(np.abs(np.cos(to_face)), np.abs(np.sin(to_face)))
        gap = np.interp(np.abs(astray), (0.1, 0.35), (-0.016, 0.015))
        aim = (surface + ROUND_PEG_RADIUS + gap) * np.exp(1j * bearing)
        below_middle = np.full(self.num_envs, -0.015)
        return self.towards(self.cube + np.column_stack([aim.real, aim.imag, below_middle]))


def _scene(friction: float) -> mujoco.MjModel:
    spec = table(friction)
    # Bounding volumes are compiled about the centre of mass, which each episode moves.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE
    add_panda_with_round_peg(spec, PEG_LENGTH, BLUE)
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_CYLINDER,
        pos=(*GOAL, 0),
        size=(GOAL_RADIUS, 1e-4, 0),
        rgba=GREEN,
        **VISUAL,
    )
    cube = spec.worldbody.add_body(name="cube", pos=(*CUBE_CENTRE, HALF_SIDE))
    # Off centre, or the compiler would take shortcuts that hold only for a balanced body.
    cube.explicitinertial, cube.mass, cube.inertia, cube.ipos = True, 1, [1e-3] * 3, (0.01, 0, 0)
    cube.add_freejoint(name="cube")
    cube.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[HALF_SIDE] * 3, rgba=ORANGE)
    return spec.compile()
