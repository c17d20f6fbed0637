"""What Plug and Assembly share: take a part from a stand and seat it in a fixture."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import mujoco
import numpy as np

from vtdata.errors import require
from vtdata.robot.rotations import length, to_vector
from vtdata.sim.tasks.mating_expert import Fitter, View
from vtdata.sim.workcell import Rig, Workcell, workbench
from vtdata.sim.workcell.bench import BOX, DRAWN_ONLY
from vtdata.window import Window

DARK, GREY, UNSEEN = (0.03, 0.03, 0.03, 1), (0.35, 0.35, 0.38, 1), (0, 0, 0, 0)
TOP = 0.025  # the height of the stand and of the fixture
STAND, FIXTURE, SOLID = range(3)  # mocap bodies
# The middle of each uniform draw and how far it may go either way: x, y and yaw.
STAND_RANGE = (0.45, -0.05, 0), (0.025, 0.015, 0.25)
FIXTURE_RANGE = (0.45, 0.05, 0), (0.025, 0.015, 0.25)
HIDDEN_ERROR = (0.001, 0.001, 0.015)
PAD_STIFFNESS, PAD_FRICTION, FRICTION = (6000, 10_000), (0.8, 1.2), (0.15, 0.35)
PLASTIC = {"solref": (-15_000, -100), "solimp": (0.98, 0.98, 0.001, 0.5, 2), "priority": 1}
LIFTED, ENTERED, SEATED, RELEASED = 0.005, 0.003, 0.001, 0.002


@dataclass(frozen=True)
class Part:
    """A box with something under it that goes into holes. Its origin is under the box's middle.

    Attributes:
        half: Half the box's sides.
        reach: How far the pins or the tenon stand out.
        holes: The x of each hole's middle.
        hole: Half the side of a hole, which is square.
        chamfer: The width and depth of the lead-in around a hole.
        fixture: Half the fixture's sides along x and y.
    """

    half: tuple[float, float, float]
    reach: float
    holes: tuple[float, ...]
    hole: float
    chamfer: float
    fixture: tuple[float, float]


def scene(rig: Rig, part: Part, colour: Sequence[float], base: Sequence[float]) -> mujoco.MjSpec:
    """The bench with a stand, a fixture and the box of the body `part`.

    The fixture is two bodies, so that its holes can be a little off from where they seem to be:
    `fixture` is only drawn, and `solid` is only felt. Their origins are on top.
    """
    spec = workbench(rig)
    stand, drawn, solid = (
        spec.worldbody.add_body(name=name, mocap=True) for name in ("stand", "fixture", "solid")
    )
    inner = part.hole + 0.002
    rail = (part.half[0] - 0.002, (part.half[1] - inner) / 2, TOP / 2)
    for side in (-1, 1):
        stand.add_geom(
            type=BOX, size=rail, pos=(0, side * (inner + rail[1]), -rail[2]), rgba=GREY, **PLASTIC
        )

    drawn.add_geom(type=BOX, size=(*part.fixture, TOP), pos=(0, 0, -TOP), rgba=base, **DRAWN_ONLY)
    (x, y), gap = part.fixture, part.hole
    edges = [-x, *(middle + side * gap for middle in part.holes for side in (-1, 1)), x]
    walls = [((-x, x), (-y, -gap)), ((-x, x), (gap, y))]
    # Those between the holes reach into the long ones, so that no groove is left where they meet.
    walls += [(span, (-y, y)) for span in list(pairwise(edges))[::2]]
    for i, (xs, ys) in enumerate(walls):
        add_chamfered(spec, f"wall{i}", xs, ys, (-TOP, 0), part.chamfer)
        solid.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=f"wall{i}", rgba=UNSEEN, **PLASTIC)

    body = spec.worldbody.add_body(name="part")
    body.add_freejoint(name="part")
    body.add_geom(type=BOX, size=part.half, pos=(0, 0, part.half[2]), density=2000, rgba=colour)
    return spec


def add_chamfered(
    spec: mujoco.MjSpec,
    name: str,
    xs: Sequence[float],
    ys: Sequence[float],
    zs: Sequence[float],
    chamfer: float,
) -> None:
    """Add the mesh of a box between these bounds, chamfered around its face at `zs[1]`."""
    inset = np.array([chamfer, -chamfer])
    shoulder = zs[1] - np.copysign(chamfer, zs[1] - zs[0])
    corners = [*product(xs, ys, (zs[0], shoulder)), *product(xs + inset, ys + inset, zs[1:])]
    spec.add_mesh(name=name, uservert=np.ravel(corners))


class Mating(Workcell):
    """A subclass adds pins or a tenon to the part in `scene`, and draws the holes.

    Attributes:
        seen: Where each fixture appears to be: x, y and yaw.
    """

    def __init__(
        self,
        spec: mujoco.MjSpec,
        rig: Rig,
        part: Part,
        num_envs: int,
        compliant: bool,
        height_error: float,
        side_error: float,
        max_steps: int,
        window: Window | None,
    ) -> None:
        for name, error in (("height_error", height_error), ("side_error", side_error)):
            require(abs(error) <= 0.02, f"{name} must be within ±0.02 metres, not {error}")
        super().__init__(spec, rig, num_envs, compliant, max_steps, window)
        self.part, self.height_error, self.side_error = part, height_error, side_error
        self.seen = np.zeros((num_envs, 3))
        self._fitter = Fitter(self.script, part.half, part.reach, TOP, rig.impedance.compliance[0])
        self._body, self._qpos = self.sim.body("part"), self.sim.joint("part").qpos
        self._position, self._axes = self._body.xpos, self._body.xmat.reshape(-1, 3, 3)
        model = self.sim.model
        self._solids = np.flatnonzero(
            model.body_rootid[model.geom_bodyid] == model.body("solid").id
        )

    @property
    def offset(self) -> np.ndarray:
        """Each part's position from where it is when seated."""
        return self._position - self.sim.mocap_pos[:, SOLID]

    def arrange(self, ids: np.ndarray) -> None:
        places, turns = self.sim.mocap_pos, self.sim.mocap_quat
        for i in ids:
            rng = self.rngs[i]
            stand, seen = (
                middle + rng.uniform(-1, 1, 3) * most
                for middle, most in (STAND_RANGE, FIXTURE_RANGE)
            )
            self.seen[i] = seen = seen + np.array([0, self.side_error, 0])
            solid = seen + rng.uniform(-1, 1, 3) * HIDDEN_ERROR
            for body, (x, y, yaw) in enumerate((stand, seen, solid)):
                places[i, body] = x, y, TOP + self.height_error * (body != STAND)
                turns[i, body] = np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
            self._qpos[i] = *places[i, STAND], *turns[i, STAND]
            self.soften_pads(i, rng.uniform(*PAD_STIFFNESS), rng.uniform(*PAD_FRICTION))
            self.sim.expand("geom_friction")[i, self._solids, 0] = rng.uniform(*FRICTION)

    def progress(self) -> np.ndarray:
        offset, pose, part = self.offset, self.drive.pose, self.part
        near = length(self._position - pose[:, :3])[:, 0] < 3 * part.half[2]
        lifted = near & (self._position[:, 2] > TOP + part.reach + LIFTED)
        over = (length(offset[:, :2])[:, 0] < 0.002) & (self._axes[:, 2, 2] > 0.98)
        entered = over & (offset[:, 2] < part.reach - ENTERED)
        released = pose[:, 6] > 2 * part.half[0] + RELEASED
        return np.column_stack([lifted, entered, entered & (offset[:, 2] < SEATED) & released])

    def expert(self) -> np.ndarray:
        """Grasp, carry, feel the part in, and let go once it presses on its seat.

        It sees the part, the fixture's place on the table, and the gap between the two. It is told
        neither where the holes truly are nor at what height it will meet them.
        """
        view = View(
            pose=self.drive.pose,
            force=self.measured[:, :3],
            grip=-self.fingertip[:, 2],
            position=self._position,
            turn=to_vector(self._axes),
            fixture=self.seen,
            gap=self.offset[:, 2],
        )
        return self._fitter.act(view)
