"""Wipe: pick up an eraser and rub a mark off a whiteboard."""

from typing import Literal

import mujoco
import numpy as np

from vtdata.errors import unknown
from vtdata.robot.rotations import length, to_vector
from vtdata.sim.tasks.handling import (
    TREMOR,
    UNSEEN,
    add_force_sensor,
    add_sprung,
    come_down,
    displacement,
    yawed,
)
from vtdata.sim.workcell import OPEN, Rig, Sight, Workcell, workbench
from vtdata.sim.workcell.bench import BOX, DRAWN_ONLY
from vtdata.window import Window

Material = Literal["whiteboard", "glass", "rubber"]

BLUE, GREY, WHITE, RED = (0.15, 0.4, 0.95, 1), (0.3, 0.3, 0.33, 1), (1, 1, 1, 1), (0.9, 0, 0, 1)
RIG = Rig(
    home=(0.45, -0.07, 0.1),
    force_limit=25.0,
    scene=Sight((0.68, 0.0, 0.3), (0.45, 0.0, 0.03), 40),
    wrist=Sight((0.0, 0.085, 0.04), (0.0, 0.01, -0.03), 60),
)
# The ranges of a board's friction and of its stiffness, in newtons a metre.
MATERIALS = {
    "whiteboard": ((0.2, 0.4), (3000, 10_000)),
    "glass": ((0.05, 0.15), (15_000, 25_000)),
    "rubber": ((0.6, 0.8), (1000, 2000)),
}
ERASER, BOARD = np.array([0.016, 0.012, 0.018]), (0.075, 0.07, 0.02)  # half their sides
BOARD_PLACE, BOARD_ERROR = np.array([0.45, 0.045, 0.02]), 0.003
STAND, DRAWN, SUPPORT, INK = 0, 1, 2, slice(3, None)  # mocap bodies
# The middle of each uniform draw and how far it may go either way: x, y and yaw.
STAND_RANGE, MARK_RANGE = ((0.45, -0.075, 0), (0.025, 0.015, 0.25)), ((0, 0, 0), (0.03, 0.015, 0.6))
STAND_TOP, PAD_FRICTION = 0.02, (0.8, 1.2)
# The felt sinks half a millimetre under 10 N. A harder contact would hop as it slides.
FELT = {"solref": (-15_000, -60), "solimp": (0.9, 0.9, 0.001, 0.5, 2), "priority": 1}
DASHES, DASH = 10, (0.004, 0.004, 1e-4)  # the mark's pieces, and half the sides of each
PRESSURE, RUBBING, COVERAGE, LIFTED = 5.0, 0.004, 0.9, 0.005

# The expert's.
PRESS, HELD = 10.0, 15.0  # in newtons
GRASP_HEIGHT, SQUEEZE, STROKE, LEAD = 0.026, 0.007, 0.006, 0.008


class Wipe(Workcell):
    """Rub a line off a board, pressing hard enough to lift the ink and not to stop the arm.

    Args:
        num_envs: How many simulations step together.
        compliant: Whether actions go through the impedance controller, or straight to the servos.
        material: What the board is made of. They all look alike.
        height_error: How much higher the board stands than in the demonstrations, in metres.
        side_error: How much further along y it stands.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, six wrenches and the latest of all else.

    Attributes:
        position: The middle of each eraser's felt.
        dashes: The places of the mark's pieces, in order, `(num_envs, 10, 3)`.
        inked: Which of them are still there.
    """

    phases = ("pick", "contact", "wipe")

    def __init__(
        self,
        num_envs: int = 1,
        compliant: bool = True,
        material: Material = "whiteboard",
        height_error: float = 0.0,
        side_error: float = 0.0,
        max_steps: int = 100,
        window: Window | None = None,
    ) -> None:
        if material not in MATERIALS:
            raise unknown("material", material, MATERIALS)
        self.material, self._board = material, BOARD_PLACE + displacement(height_error, side_error)
        super().__init__(_scene(), RIG, num_envs, compliant, max_steps, window)
        sim = self.sim
        self.position, self._axes = (
            sim.body("eraser").xpos,
            sim.body("eraser").xmat.reshape(-1, 3, 3),
        )
        self._places, self._surface = sim.mocap_pos, sim.body("board").xpos
        self._contact, self._pinch = sim.sensor("rubbing").data, sim.sensor("pinch").data
        self.dashes, self.inked = np.zeros((num_envs, DASHES, 3)), np.ones((num_envs, DASHES), bool)
        self._rubbed, self._before = np.zeros((num_envs, DASHES)), np.zeros((num_envs, 2))

    @property
    def coverage(self) -> np.ndarray:
        """The share of each mark that is gone."""
        return (~self.inked).mean(axis=1)

    def arrange(self, ids: np.ndarray) -> None:
        sim, places, (friction, stiffness) = self.sim, self._places, MATERIALS[self.material]
        along = 2 * DASH[1] * (np.arange(DASHES) - (DASHES - 1) / 2)
        for i in ids:
            rng = self.rngs[i]
            stand, mark = (
                x + rng.uniform(-1, 1, 3) * most for x, most in (STAND_RANGE, MARK_RANGE)
            )
            places[i, STAND], sim.mocap_quat[i, STAND] = (*stand[:2], STAND_TOP), yawed(stand[2])
            sim.joint("eraser").qpos[i] = *places[i, STAND], *yawed(stand[2])
            places[i, DRAWN] = places[i, SUPPORT] = self._board
            places[i, SUPPORT, 2] += rng.uniform(-BOARD_ERROR, BOARD_ERROR)
            line = np.outer(along, (-np.sin(mark[2]), np.cos(mark[2]), 0))
            places[i, INK] = self.dashes[i] = self._board + mark * (1, 1, 0) + line
            sim.mocap_quat[i, INK] = yawed(mark[2])
            sim.expand("geom_friction")[i, sim.model.geom("board").id, 0] = rng.uniform(*friction)
            sim.expand("jnt_stiffness")[i, sim.model.joint("board").id] = rng.uniform(*stiffness)
            self.soften_pads(i, RIG.pad_stiffness, rng.uniform(*PAD_FRICTION))
        self.inked[ids], self._rubbed[ids] = True, 0
        self._before[ids] = places[ids, STAND, :2]

    def monitor(self, ids: np.ndarray) -> None:
        """A dash goes once the felt has slid `RUBBING` over it, pressed with `PRESSURE` or more."""
        slid = length(self.position[ids, :2] - self._before[ids])
        self._before[ids] = self.position[ids, :2]
        pressed = np.abs(self._contact[ids, 2]) >= PRESSURE
        if not len(ids := ids[pressed]):
            return
        offsets = self.dashes[ids] - self.position[ids, None]
        offsets[..., 2] = (self._surface[ids] - self.position[ids])[:, 2:]
        under = (np.abs(offsets @ self._axes[ids]) < (*ERASER[:2], 0.002)).all(axis=2)
        self._rubbed[ids] += under * slid[pressed]
        self.inked[ids] = self._rubbed[ids] < RUBBING
        self._places[ids, INK, 2] = np.where(self.inked[ids], self.dashes[ids, :, 2], -1)

    def progress(self) -> np.ndarray:
        held = self._pinch.any(axis=1)
        lifted = held & (self.position[:, 2] > STAND_TOP + LIFTED)
        pressed = self.reached[:, 0] & held & (np.abs(self._contact[:, 2]) >= PRESSURE)
        return np.column_stack([lifted, pressed, self.reached[:, 1] & (self.coverage >= COVERAGE)])

    def findings(self, i: int) -> dict[str, bool | float]:
        return super().findings(i) | {"coverage": float(self.coverage[i])}

    def expert(self) -> np.ndarray:
        """Grasp, go down on the first ink that is left until the force is right, and follow it.

        It sees the eraser and the ink, and is told none of the board's hidden properties.
        """
        pose, script, reference = self.drive.pose, self.script, self.drive.reference
        closed = 2 * ERASER[0] - SQUEEZE
        way = self.position + np.array([0, 0, GRASP_HEIGHT]) - pose[:, :3]
        fetch = come_down(script, pose, way, to_vector(self._axes)[:, 2], 0.035)
        around = length(way)[:, 0] < np.where(reference[:, 6] < OPEN - 0.002, 0.009, 0.005)
        fetch[:, 6] = (reference[:, 6] + np.where(around, -0.008, 0.008)).clip(closed, OPEN)

        way = self.dashes[np.arange(self.num_envs), self.inked.argmax(axis=1)] - self.position
        height, force = -way[:, 2], self.measured[:, 2]
        carry = come_down(script, pose, way - (0, 0, 0.008), 0, 0.03)
        descent = np.interp(height, (0.005, 0.02), (0.002, 0.008))
        carry[:, 2] = np.maximum(carry[:, 2], pose[:, 2] - descent)

        heading = self.dashes[:, -1] - self.dashes[:, 0]
        ahead = way + LEAD * heading / length(heading)
        pace = STROKE * np.interp(force, (0.5 * PRESS, 0.8 * PRESS), (0, 1))[:, None]
        rub = script.tremor * TREMOR
        rub[:, :2] += pose[:, :2] + ahead[:, :2] * np.minimum(1, pace / length(ahead[:, :2]))
        rub[:, 2] += reference[:, 2] + (0.00025 * (force - PRESS)).clip(-0.002, 0.004)

        touching = (force > 1) | ((height < 0.006) & ~self.inked.all(axis=1))
        touching &= self.position[:, 1] > self._board[1] - BOARD[1]
        action = np.where(touching[:, None], rub, carry)
        action[:, 6] = closed
        return np.where(-self.fingertip[:, 2:3] > HELD, action, fetch)


def _scene() -> mujoco.MjSpec:
    """The board is drawn by one body, and felt through another, which is on a spring."""
    spec = workbench(RIG)
    stand, drawn, support = (
        spec.worldbody.add_body(name=x, mocap=True) for x in ("stand", "drawn", "support")
    )
    stand.add_geom(type=BOX, size=(*ERASER[:2], STAND_TOP), pos=(0, 0, -STAND_TOP), rgba=GREY)
    slab = {"type": BOX, "size": BOARD, "pos": (0, 0, -BOARD[2])}
    drawn.add_geom(rgba=WHITE, **slab, **DRAWN_ONLY)
    add_sprung(support, "board", 5000).add_geom(name="board", mass=0.2, rgba=UNSEEN, **FELT, **slab)
    spec.add_exclude(bodyname1="world", bodyname2="board")
    for _ in range(DASHES):
        spec.worldbody.add_body(mocap=True).add_geom(type=BOX, size=DASH, rgba=RED, **DRAWN_ONLY)

    eraser = spec.worldbody.add_body(name="eraser")
    eraser.add_freejoint(name="eraser")
    eraser.add_geom(type=BOX, size=ERASER, pos=(0, 0, ERASER[2]), mass=0.04, rgba=BLUE)
    add_force_sensor(spec, "rubbing", "eraser", "board")
    add_force_sensor(spec, "pinch", "eraser", "left")
    return spec
