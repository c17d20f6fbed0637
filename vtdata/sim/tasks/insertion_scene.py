"""The gripper, pegs and blocks of Insertion, with the measures of tactile_envs' scene."""

from functools import cache
from typing import NamedTuple

import mujoco
import numpy as np

from vtdata.sim.prisms import add_prism, around
from vtdata.sim.touch import Pad, add_pads

BOX, CYLINDER = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_CYLINDER
MESH = mujoco.mjtGeom.mjGEOM_MESH
SLIDE, HINGE = mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtJoint.mjJNT_HINGE
YELLOW, GREY, BLACK = (0.85, 0.85, 0.1, 1), (0.72, 0.72, 0.72, 1), (0.14, 0.14, 0.14, 1)
FLOOR = (0.33, 0.55, 0.78, 1)

TIMESTEP = 0.002
PEG_HEIGHT, HOLDER_HEIGHT, BLOCK_HEIGHT, DENSITY = 0.03, 0.03, 0.026, 2000
MASS, STIFFNESS, DAMPING = 1.0526, 100.0, 18.0  # the whole gripper's, along each axis
PAD = np.array([0.004, 0.011, 0.01875])  # half its thickness, width and height
FINGERTIPS = 0.1345  # the height of the pads' lower edge when the gripper's position is zero
# A 2F-85's finger, told to close to 200 of 255, acts on what it holds as this spring does.
GRIP_STIFFNESS, GRIP_REST = 15_200.0, 0.01025
WORLD, PADS, NOTHING = 1, 2, 4  # bits of contype; with no bit a geom would change the sizes
SIDES = {"left": -1, "right": 1}
SKIN = [Pad(name, normal=(-side, 0, 0)) for name, side in SIDES.items()]
GRIPPER, FINGERS, PEG = slice(0, 3), slice(4, 6), slice(6, 9)  # places in qpos


class Shape(NamedTuple):
    """Outlines in millimetres, anticlockwise about the peg's axis."""

    peg: list[tuple[float, float]]
    hole: list[tuple[float, float]]
    block: list[tuple[float, float]]


class Holder(NamedTuple):
    """The handle on top of a peg. `grasp` is the height of the pads' lower edge over its tip."""

    round: bool
    radius: float
    grasp: float


def _rectangle(x: float, y: float, shift: float = 0) -> list[tuple[float, float]]:
    return [(x, shift + y), (-x, shift + y), (-x, shift - y), (x, shift - y)]


def _disc(radius: float, shift: float = 0) -> list[tuple[float, float]]:
    return [(shift + radius * np.cos(a), radius * np.sin(a)) for a in np.radians(range(0, 360, 10))]


PEGS = {
    "square": Shape(_rectangle(15, 15), _rectangle(16.25, 16.25), _rectangle(40, 40)),
    "triangle": Shape(
        [(0, 17.32), (-15, -8.66), (15, -8.66)],
        [(0, 19.05), (-17, -10.39), (0, -10.39), (17, -10.39)],  # every block has four pieces
        _rectangle(40, 40),
    ),
    "horizontal": Shape(_rectangle(30, 10), _rectangle(31.25, 11.25), _rectangle(40, 40, -20)),
    "vertical": Shape(_rectangle(10, 25), _rectangle(11.25, 26.25), _disc(45)),
    "trapezoidal": Shape(
        [(12.5, 6.5), (-12.5, 6.5), (-20, -6.5), (20, -6.5)],
        [(13.75, 7.7), (-13.75, 7.7), (-21.25, -7.68), (21.25, -7.68)],
        _disc(45),
    ),
    "rhombus": Shape(
        [(15, 0), (0, 25), (-15, 0), (0, -25)],
        [(16.25, 0), (0, 26.25), (-16.25, 0), (0, -26.25)],
        _disc(40, -20),
    ),
}
HOLDERS = {
    "holder1": Holder(round=True, radius=0.01732, grasp=0.0293),
    # A hair proud of the pegs that are as wide, or one corner of theirs would take the grip.
    "holder2": Holder(round=False, radius=0.01503, grasp=0.0273),
    "holder3": Holder(round=True, radius=0.0225, grasp=0.0344),
}


@cache
def scene(peg: str, holder: str) -> tuple[mujoco.MjModel, np.ndarray]:
    """One variant's model, and its `qpos` once the peg hangs at rest over the origin."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.timestep, spec.option.impratio = TIMESTEP, 0.1
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MULTICCD
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), rgba=FLOOR)
    # The models of one batch must be alike in size, so each holds every shape's meshes.
    for name, shape in PEGS.items():
        outline, hole, block = (np.array(corners) / 1000 for corners in shape)
        add_prism(spec, name, outline, PEG_HEIGHT)
        for side, piece in enumerate(around(hole, block)):
            add_prism(spec, f"{name}{side}", piece, BLOCK_HEIGHT)
    handle = HOLDERS[holder]

    walls = spec.worldbody.add_body(name="block", mocap=True)
    for side in range(4):
        contact = {"friction": (0.3, 0, 0), "solref": (0.007, 1), "priority": 1}
        walls.add_geom(type=MESH, meshname=f"{peg}{side}", rgba=GREY, **contact)
    _add_gripper(spec)
    _add_peg(spec, peg, handle)
    add_pads(spec, SKIN)
    model = spec.compile()

    data = mujoco.MjData(model)
    wide = max(PEGS[peg].peg)[0] / 1000 > handle.radius  # then the pads stop above its shoulders
    data.qpos[PEG][2] = FINGERTIPS - max(handle.grasp, wide * (PEG_HEIGHT + 0.0005))
    data.qpos[FINGERS] = handle.radius
    mujoco.mj_step(model, data, 500)
    return model, data.qpos.copy()


def _add_peg(spec: mujoco.MjSpec, mesh: str, holder: Holder) -> None:
    body = spec.worldbody.add_body(name="peg")
    body.add_freejoint()
    body.add_geom(type=MESH, meshname=mesh, density=DENSITY, rgba=YELLOW)
    radius, half = holder.radius, HOLDER_HEIGHT / 2
    body.add_geom(
        name="holder",
        type=CYLINDER if holder.round else BOX,
        size=(radius, half, 0) if holder.round else (radius, radius, half),
        pos=(0, 0, PEG_HEIGHT + half),
        density=DENSITY,
        rgba=YELLOW,
        conaffinity=WORLD if holder.round else WORLD | PADS,
        contype=0,
    )
    # A cylinder meets a pad along a line, of which MuJoCo finds one point. Unseen balls give two.
    unseen = {"mass": 0, "rgba": (0, 0, 0, 0), "contype": 0}
    unseen["conaffinity"] = PADS if holder.round else NOTHING
    for height in np.interp((0.25, 0.75), (0, 1), (holder.grasp, PEG_HEIGHT + HOLDER_HEIGHT)):
        body.add_geom(size=(radius, 0, 0), pos=(0, 0, height), **unseen)


def _add_gripper(spec: mujoco.MjSpec) -> None:
    """A palm on springs to a target, whose fingers close by themselves."""
    palm = spec.worldbody.add_body(name="palm", pos=(0, 0, FINGERTIPS), gravcomp=1)
    palm.explicitinertial, palm.mass, palm.inertia = True, MASS - 0.1, (5e-4, 5e-4, 5e-4)
    for name, axis in zip("xyz", np.eye(3), strict=True):
        palm.add_joint(name=name, type=SLIDE, axis=axis, damping=DAMPING)
        motor = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_position(kp=STIFFNESS)
    palm.add_joint(type=HINGE, stiffness=0.5, damping=0.05)
    seen = {"contype": 0, "conaffinity": 0, "mass": 0, "rgba": BLACK}
    palm.add_geom(type=CYLINDER, size=(0.0375, 0.027, 0), pos=(0, 0, 0.1455), **seen)
    palm.add_geom(type=BOX, size=(0.05, 0.012, 0.02), pos=(0, 0, 0.0985), **seen)

    for name, side in SIDES.items():
        finger = palm.add_body(name=name, gravcomp=1)  # its origin is on the pad's lower edge
        finger.add_joint(
            name=name,
            type=SLIDE,
            axis=(side, 0, 0),
            stiffness=GRIP_STIFFNESS,
            springref=GRIP_REST,
            damping=GRIP_STIFFNESS / 10,
            armature=2,
        )
        finger.add_geom(
            name=name,
            type=BOX,
            size=PAD,
            pos=(side * PAD[0], 0, PAD[2]),
            mass=0.05,
            contype=PADS,
            friction=(0.9, 0, 0),
            solref=(0.004, 1),
            solimp=(0.9995, 0.9995, 0.001, 0.5, 2),
            priority=1,
            rgba=(0.45, 0.45, 0.45, 1),
        )
        # The linkage, as it stands in a grasp: (x, z) of each bar's ends, half width and thickness.
        for (x0, z0), (x1, z1), *size in (
            ((0.013, 0.007), (0.017, 0.056), 0.007, 0.0075),
            ((0.024, 0.048), (0.045, 0.1), 0.007, 0.0135),
            ((0.008, 0.04), (-0.002, 0.1), 0.006, 0.0195),
        ):
            tilt = side * np.arctan2(x1 - x0, z1 - z0)
            finger.add_geom(
                type=BOX,
                size=(*size, np.hypot(x1 - x0, z1 - z0) / 2),
                pos=(side * (x0 + x1) / 2, 0, (z0 + z1) / 2),
                euler=(0, tilt, 0),
                **seen,
            )
    tie = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1="left", name2="right")
    tie.data[:2], tie.solref[0], tie.solimp[:2] = (0, 1), 0.005, (0.95, 0.99)
