"""MSDP's Close Drawer Gently: a round peg brings a drawer to rest just short of shut."""

from collections.abc import Sequence

import mujoco
import numpy as np

from vtdata.errors import require
from vtdata.sim.tabletop import (
    BLUE,
    GREEN,
    ORANGE,
    ROUND_PEG_RADIUS,
    YELLOW,
    Layout,
    Range,
    Tabletop,
    add_panda_with_round_peg,
    require_range,
    table,
)
from vtdata.window import Window

# Lengths are in metres. The cabinet's pose, (x, y, z, yaw), is at the middle of the shut drawer's
# face. At a yaw of 0 the drawer shuts along y.
HALF_WIDTH, HALF_HEIGHT, DEPTH, PANEL, PEG_LENGTH = 0.06, 0.03, 0.12, 0.012, 0.15
AJAR, TOLERANCE, GENTLE = 0.02, 0.01, 0.01  # success is 1 to 3 cm open, at under 1 cm/s

CENTRE = np.array([0.5, 0.0, 0.09, 0.0])
CABINET_SPREAD = np.array([0.05, 0.05, 0.05, np.radians(15)])
START_OPENING = (0.07, 0.1)
START_SPREAD = np.array([0.03, 0.01, 0.03, 0.0])
LAYOUT = Layout(
    home=(0.5, -0.19, 0.09, 0.0),
    stride=(0.02, 0.02, 0.02),
    workspace=((0.39, -0.21, 0.02), (0.61, 0.08, 0.16)),
    eye=(1.0, -0.04, 0.7),
    target=(0.5, -0.04, 0.09),
    fov=24,
)


class Drawer(Tabletop):
    """Leave a drawer 1 to 3 cm open, at under 1 cm/s. It has no handle to pull it back by.

    Args:
        num_envs: How many simulations step together.
        friction: The range of the dry friction in the drawer's rails, in newtons.
        mass: The drawer's mass, in kilograms.
        pixel_noise: The standard deviation of the image's noise, as a share of full scale.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, the latest readings and four wrenches.

    Attributes:
        cabinet: Each cabinet's pose.
        opening: How far each drawer is open.
        speed: How fast it moved: the greater of the latest step's mean and final speed.
    """

    def __init__(
        self,
        num_envs: int = 1,
        friction: Range = (2.0, 10.0),
        mass: float = 1.0,
        pixel_noise: float = 0.0,
        max_steps: int = 50,
        window: Window | None = None,
    ) -> None:
        require_range("friction", friction)
        require(0 < mass < np.inf, f"mass must be above 0, not {mass}")
        super().__init__(_scene(mass), LAYOUT, num_envs, pixel_noise, max_steps, window)
        self.friction = friction
        self.cabinet = np.zeros((num_envs, 4))
        rails = self.sim.joint("rails")
        self.opening, self._velocity = rails.qpos[:, 0], rails.qvel[:, 0]
        self.speed = np.zeros(num_envs)
        dof = self.sim.model.joint("rails").dofadr[0]
        self._friction = self.sim.expand("dof_frictionloss")[:, dof]

    def randomise(self, ids: np.ndarray) -> None:
        draws = np.array([self.rngs[i].uniform(-1, 1, 8) for i in ids]).reshape(-1, 2, 4)
        self.cabinet[ids] = CENTRE + CABINET_SPREAD * draws[:, 0]
        self.place_fixture(ids, self.cabinet[ids])
        self.arm.place(ids, START_SPREAD * draws[:, 1])
        self.opening[ids] = [self.rngs[i].uniform(*START_OPENING) for i in ids]
        self._friction[ids] = [self.rngs[i].uniform(*self.friction) for i in ids]

    def advance(self, action: np.ndarray) -> None:
        before = self.opening.copy()
        super().advance(action)
        # The step's mean speed counts too, or a knocked drawer would pass between two knocks.
        mean = (self.opening - before) / self.period
        self.speed = np.maximum(np.abs(mean), np.abs(self._velocity))

    def score(self) -> tuple[np.ndarray, np.ndarray]:
        """The paper's four terms (A.1). Short of success it is negative: lingering never pays."""
        reach = np.linalg.norm(self._touching(self.opening) - self.tip, axis=1)
        error = np.abs(self.opening - AJAR)
        ajar = error < TOLERANCE
        resting = ajar & (self.speed < GENTLE)
        return -0.5 - 5 * reach - 10 * error + 0.5 * ajar + 3 * resting, resting

    def expert(self) -> np.ndarray:
        """Go to the middle of the drawer's face and push, more slowly as the gap narrows."""
        left = self.opening - AJAR
        press = np.where(left > TOLERANCE / 2, np.minimum(0.004 + left / 2, 0.02), 0)
        return self.towards(self._touching(self.opening - press))

    def _touching(self, opening: np.ndarray) -> np.ndarray:
        """Where the tip is when the peg touches the middle of a drawer that is so far open."""
        yaw = self.cabinet[:, 3]
        outward = np.column_stack([np.sin(yaw), -np.cos(yaw), np.zeros_like(yaw)])
        face = self.cabinet[:, :3] + opening[:, None] * outward
        return face + ROUND_PEG_RADIUS * (outward - (0, 0, 1))


def _scene(mass: float) -> mujoco.MjModel:
    spec = table()
    add_panda_with_round_peg(spec, PEG_LENGTH, GREEN)

    def add_box(
        body: mujoco.MjsBody, low: Sequence[float], high: Sequence[float], rgba: Sequence[float]
    ) -> None:
        middle, half = np.add(low, high) / 2, np.subtract(high, low) / 2
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=middle, size=half, rgba=rgba)

    x, z, wall = HALF_WIDTH, HALF_HEIGHT, 0.006
    cabinet = spec.worldbody.add_body(name="cabinet", mocap=True, pos=CENTRE[:3])
    # It is solid, and tall enough to reach the table from its highest pose.
    add_box(cabinet, (-x - wall, PANEL, -0.15), (x + wall, DEPTH + wall, z + wall), BLUE)
    drawer = cabinet.add_body(name="drawer")
    drawer.explicitinertial, drawer.mass, drawer.inertia = True, mass, [mass * 2e-3] * 3
    drawer.ipos = (0, DEPTH / 2, 0)
    stiff = spec.default.geom
    drawer.add_joint(
        name="rails",
        type=mujoco.mjtJoint.mjJNT_SLIDE,
        axis=(0, -1, 0),
        range=(0, DEPTH - PANEL),
        solref_limit=stiff.solref,
        solimp_limit=stiff.solimp,
        solref_friction=stiff.solref,
        solimp_friction=stiff.solimp,
    )
    add_box(drawer, (-x, 0, -z), (x, PANEL, z), ORANGE)
    add_box(drawer, (-x, PANEL, -z), (x, DEPTH, wall - z), YELLOW)
    for side in (-x, x - wall):
        add_box(drawer, (side, PANEL, wall - z), (side + wall, DEPTH, z), YELLOW)
    spec.add_exclude(bodyname1="cabinet", bodyname2="drawer")
    return spec.compile()
