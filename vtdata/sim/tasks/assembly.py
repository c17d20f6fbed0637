"""Assembly: pick up a block and stack it on another, with its tenon in the other's mortise."""

import mujoco

from vtdata.sim.tasks.mating import DARK, UNSEEN, Mating, Part, add_chamfered, scene
from vtdata.sim.workcell import Rig, Sight
from vtdata.sim.workcell.bench import BOX, DRAWN_ONLY
from vtdata.window import Window

RED, GREEN, YELLOW = (0.9, 0.2, 0.15, 1), (0.3, 0.85, 0.4, 1), (1, 0.85, 0.2, 1)
TENON, TENON_CHAMFER = 0.008, 0.0015  # half its side, and the lead-in around its end
BLOCK = Part(
    half=(0.016, 0.016, 0.012),
    reach=0.01,
    holes=(0.0,),
    hole=TENON + 0.0005,
    chamfer=0.0015,
    fixture=(0.02, 0.02),
)
RIG = Rig(home=(0.45, -0.05, 0.11), wrist=Sight((0.0, -0.08, 0.015), (0.0, 0.0, -0.027), 42))


class Assembly(Mating):
    """Take a block from its stand, seat it flat on the lower block, and let go.

    Args:
        num_envs: How many simulations step together.
        compliant: Whether actions go through the impedance controller, or straight to the servos.
        height_error: How much higher the lower block stands than in the demonstrations, in metres.
        side_error: How much further along y it stands.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, six wrenches and the latest of all else.
    """

    phases = ("grasp", "align", "stack")

    def __init__(
        self,
        num_envs: int = 1,
        compliant: bool = True,
        height_error: float = 0.0,
        side_error: float = 0.0,
        max_steps: int = 100,
        window: Window | None = None,
    ) -> None:
        super().__init__(
            _scene(), RIG, BLOCK, num_envs, compliant, height_error, side_error, max_steps, window
        )


def _scene() -> mujoco.MjSpec:
    spec = scene(RIG, BLOCK, RED, GREEN)
    block, span, half = spec.body("part"), (-TENON, TENON), BLOCK.reach / 2
    add_chamfered(spec, "tenon", span, span, (0, -BLOCK.reach), TENON_CHAMFER)
    block.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="tenon", rgba=UNSEEN)
    # Rays meet a box far sooner than a mesh.
    block.add_geom(
        type=BOX, size=(TENON, TENON, half), pos=(0, 0, -half), rgba=YELLOW, **DRAWN_ONLY
    )
    mouth = BLOCK.hole + BLOCK.chamfer
    spec.body("fixture").add_geom(type=BOX, size=(mouth, mouth, 1e-4), rgba=DARK, **DRAWN_ONLY)
    return spec
