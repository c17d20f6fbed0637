"""Wonik's right Allegro hand, from its published kinematics and limits, drawn with boxes.

In the hand's frame x is the palm's normal, y points to the thumb's side and z along the fingers.
The origin is at the root of the middle finger.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from vtdata.sim.touch import Pad

BOX, CAPSULE = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_CAPSULE
PALM_FACE, WRIST = 0.0111, 0.095  # along x and back along z, in metres
THICKNESS, WIDTH, TIP_RADIUS = 0.0196, 0.0275, 0.012
FINGER_TIP, THUMB_TIP = 0.0267, 0.0423  # from the last joint to the middle of the tip's dome
TORQUE, STIFFNESS, DAMPING = 0.7, 3.0, 0.15  # so a free joint turns at up to 4.7 rad/s
DARK, GREY, WHITE = (0.3, 0.3, 0.33, 1), (0.55, 0.55, 0.58, 1), (0.95, 0.95, 0.95, 1)
# Bits of collision masks. Everything meets objects, links meet links, and tips meet the palm.
OBJECT, LINK, TIP = 1, 2, 4
SPREAD, BEND = (0, 0, 1), (0, 1, 0)


class Link(NamedTuple):
    """A link and the joint at its root. `length` runs along its z axis."""

    name: str
    axis: tuple[int, int, int]
    range: tuple[float, float]
    length: float


FINGER = (
    Link("knuckle", SPREAD, (-0.47, 0.47), 0.0164),
    Link("proximal", BEND, (-0.196, 1.61), 0.054),
    Link("middle", BEND, (-0.174, 1.709), 0.0384),
    Link("distal", BEND, (-0.227, 1.618), 0.016),
)
THUMB = (
    Link("knuckle", (-1, 0, 0), (0.263, 1.396), 0.0399),
    Link("proximal", SPREAD, (-0.105, 1.163), 0.0177),
    Link("middle", BEND, (-0.189, 1.644), 0.0514),
    Link("distal", BEND, (-0.162, 1.719), 0.0314),
)
# Per digit: where it leaves the palm, its angle from z towards y in degrees, and its links.
DIGITS = {
    "first": ((0, 0.0435, -0.001542), 5, FINGER),
    "second": ((0, 0, 0.0007), 0, FINGER),
    "third": ((0, -0.0435, -0.001542), -5, FINGER),
    "thumb": ((-0.0182, 0.019333, -0.045987), 95, THUMB),
}
RANGES = np.array([link.range for *_, links in DIGITS.values() for link in links])
PARTS = ("proximal", "middle", "distal", "tip")
PADS = [
    Pad(geom, normal=(1, 0, 0), grid=(3, 3))
    for geom in (*(f"{digit}_{part}" for digit in DIGITS for part in PARTS), "palm")
]
PADS_PER_FINGER = [len(PARTS)] * len(DIGITS)


def scene(timestep: float) -> mujoco.MjSpec:
    """An empty world with the solver's settings that the hand needs."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.timestep = timestep
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.default.geom.solref[0] = 0.01
    spec.default.geom.solimp[:2] = 0.95, 0.99
    return spec


def add_allegro(
    spec: mujoco.MjSpec, parent: mujoco.MjsBody, pos: Sequence[float], quat: Sequence[float]
) -> mujoco.MjsBody:
    """Add a hand with a position servo on each of its 16 joints, and return its palm.

    Joints go from root to tip on the first, second and third fingers, and then the thumb.
    """
    palm = parent.add_body(name="palm", pos=pos, quat=quat, gravcomp=1)
    middle, size = (PALM_FACE - 0.0204, 0, -WRIST / 2), (0.0204, 0.0565, WRIST / 2)
    _add_geom(palm, 0, TIP, pos=middle, size=size, rgba=DARK)
    for digit, (root, angle, links) in DIGITS.items():
        body, offset = palm, root
        for link in links:
            body = body.add_body(name=f"{digit}_{link.name}", pos=offset, gravcomp=1)
            _add_servo(spec, body, link)
            offset = (0, 0, link.length)
            size = (THICKNESS / 2, WIDTH / 2, link.length / 2)
            if link is THUMB[0]:  # a housing, with the next joint off to one side
                body.quat, offset = _thumb_frame(angle), (-0.027, 0.005, link.length)
                _add_geom(body, 0, 0, pos=(-0.0179, 0.009, 0.0145), size=(0.0179, 0.017, 0.02275))
            elif link is FINGER[0]:
                body.quat = _about_x(-angle)
                _add_geom(body, 0, 0, pos=(0, 0, size[2]), size=size)
            else:
                _add_geom(body, LINK, LINK, pos=(0, 0, size[2]), size=size)
        offset = (0, 0, THUMB_TIP if links is THUMB else FINGER_TIP)
        tip = body.add_body(name=f"{digit}_tip", pos=offset, gravcomp=1)
        dome = {"type": CAPSULE, "pos": (0, 0, -0.003), "size": (TIP_RADIUS, 0.003, 0)}
        _add_geom(tip, LINK | TIP, LINK, rgba=WHITE, **dome)
    return palm


def _add_geom(body: mujoco.MjsBody, kind: int, meets: int, **shape: Any) -> None:
    look = {"type": BOX, "rgba": GREY, "density": 1370}  # so the hand weighs 1.08 kg
    body.add_geom(name=body.name, contype=kind, conaffinity=OBJECT | meets, **look | shape)


def _add_servo(spec: mujoco.MjSpec, body: mujoco.MjsBody, link: Link) -> None:
    joint = body.add_joint(name=body.name, axis=link.axis, range=link.range, armature=0.001)
    joint.damping[0] = DAMPING
    spec.add_actuator(
        trntype=mujoco.mjtTrn.mjTRN_JOINT,
        target=joint.name,
        ctrlrange=link.range,
        forcerange=(-TORQUE, TORQUE),
    ).set_to_position(kp=STIFFNESS)


def _about_x(degrees: float) -> np.ndarray:
    half = np.radians(degrees) / 2
    return np.array([np.cos(half), np.sin(half), 0, 0])


def _thumb_frame(degrees: float) -> np.ndarray:
    """The thumb leaves the palm as a finger would, but rolled a quarter turn about its length."""
    quat = np.empty(4)
    mujoco.mju_mulQuat(quat, _about_x(-degrees), np.array([1, 0, 0, -1]) / np.sqrt(2))
    return quat
