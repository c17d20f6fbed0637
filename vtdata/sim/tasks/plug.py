"""Plug: pick up a two-pin plug and push it into a socket."""

import mujoco
import numpy as np

from vtdata.sim.tasks.mating import DARK, UNSEEN, Mating, Part, scene
from vtdata.sim.workcell import Rig, Sight
from vtdata.sim.workcell.bench import CYLINDER, DRAWN_ONLY
from vtdata.window import Window

CAPSULE = mujoco.mjtGeom.mjGEOM_CAPSULE
BLUE, WHITE, BRASS = (0.15, 0.4, 0.95, 1), (0.95, 0.95, 0.92, 1), (1, 0.7, 0.1, 1)
PIN = 0.0024  # its radius
PLUG = Part(
    half=(0.018, 0.009, 0.013),
    reach=0.019,
    holes=(-0.0095, 0.0095),
    hole=PIN + 0.0005,
    chamfer=0.0015,
    fixture=(0.026, 0.018),
)
RIG = Rig(home=(0.45, -0.05, 0.11), wrist=Sight((0.0, -0.075, 0.022), (0.0, 0.0, -0.034), 40))
# The socket's two sprung contacts, which each pin pushes aside by PINCH.
SPRINGS, SPRING_DEPTH, SPRING_RADIUS, PINCH = {"front": -1, "back": 1}, 0.011, 0.003, 0.0006
SPRING_STIFFNESS = (6000, 14_000)


class Plug(Mating):
    """Take a plug from its stand, push it home against the socket's springs, and let go.

    Args:
        num_envs: How many simulations step together.
        compliant: Whether actions go through the impedance controller, or straight to the servos.
        height_error: How much higher the socket stands than in the demonstrations, in metres.
        side_error: How much further along y it stands.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, six wrenches and the latest of all else.
    """

    phases = ("grasp", "align", "insert")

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
            _scene(), RIG, PLUG, num_envs, compliant, height_error, side_error, max_steps, window
        )
        self._springs = [self.sim.model.joint(name).id for name in SPRINGS]

    def arrange(self, ids: np.ndarray) -> None:
        super().arrange(ids)
        stiffness = self.sim.expand("jnt_stiffness")
        for i in ids:
            stiffness[i, self._springs] = self.rngs[i].uniform(*SPRING_STIFFNESS)


def _scene() -> mujoco.MjSpec:
    spec = scene(RIG, PLUG, BLUE, WHITE)
    for x in PLUG.holes:
        pin = (x, 0, 0, x, 0, PIN - PLUG.reach)
        spec.body("part").add_geom(type=CAPSULE, fromto=pin, size=(PIN, 0, 0), rgba=BRASS)
        mouth = {"size": (PLUG.hole + PLUG.chamfer, 1e-4, 0), "pos": (x, 0, 0)}
        spec.body("fixture").add_geom(type=CYLINDER, rgba=DARK, **mouth, **DRAWN_ONLY)
    for name, side in SPRINGS.items():
        place = (0, side * (PIN + SPRING_RADIUS - PINCH), -SPRING_DEPTH)
        spring = spec.body("solid").add_body(name=name, pos=place)
        spring.add_joint(
            name=name,
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            axis=(0, side, 0),
            stiffness=np.mean(SPRING_STIFFNESS),
            damping=30,
        )
        spring.add_geom(
            type=CAPSULE,
            fromto=(-0.014, 0, 0, 0.014, 0, 0),
            size=(SPRING_RADIUS, 0, 0),
            mass=0.02,
            rgba=UNSEEN,
            priority=1,
        )
        spec.add_exclude(bodyname1="solid", bodyname2=name)
    return spec
