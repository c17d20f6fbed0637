"""The rig's settings, and its model: a table, an arm and a two-finger gripper."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import mujoco
import numpy as np

from vtdata.robot.impedance import Impedance
from vtdata.sim.touch import Pad, add_pads
from vtdata.sim.ur import add_ur

BOX, CYLINDER = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_CYLINDER
TABLE, BLACK, GEL = (0.55, 0.5, 0.42, 1), (0.2, 0.2, 0.22, 1), (0.3, 0.75, 0.7, 1)
DRAWN_ONLY = {"contype": 0, "conaffinity": 0, "mass": 0}

TIMESTEP = 0.004
STIFFENING = 8  # of the joints' servos, which makes the tool about as stiff as a real UR's
# The give of the force sensor and the gripper, which the arm's encoders do not see. Whatever the
# tool meets, the controller meets nothing stiffer than this.
FLEXURE = {mujoco.mjtJoint.mjJNT_SLIDE: 30_000.0, mujoco.mjtJoint.mjJNT_HINGE: 100.0}
REACH = 0.14  # from the flange to the tool centre point (TCP), which is midway between the pads
OPEN = 0.06  # the widest gap between the pads
PAD = (0.003, 0.01, 0.01)  # half its thickness, width and height
PAD_LAG = 0.01  # a pad's damping over its stiffness, in seconds
SIDES = {"left": -1, "right": 1}
PADS = [Pad(name, normal=(-side, 0, 0)) for name, side in SIDES.items()]


class Sight(NamedTuple):
    """Where a camera is, what it looks at, and its field of view in degrees."""

    eye: Sequence[float]
    target: Sequence[float]
    fov: float


SCENE = Sight((0.7, 0.0, 0.26), (0.45, 0.0, 0.04), 36)
WRIST = Sight((0.0, -0.08, 0.015), (0.0, 0.0, -0.035), 45)


@dataclass(frozen=True)
class Rig:
    """What a task may set, in newtons, metres and radians. The arm's base is the origin.

    Attributes:
        home: The TCP's position that episodes start around, with the tool down and open.
        scatter: How far from `home` they may start along each axis.
        workspace: The least and the greatest action.
        top_speed: Of the reference: its translation, its rotation and the gripper's opening.
        force_limit: The force on the tool above which the arm makes a protective stop.
        impedance: The controller's gains.
        pad_stiffness: Of each pad. Closing by d more than an object's width presses each pad on
            it with `pad_stiffness * d / 2`.
        pad_friction: The coefficient between a pad and anything else.
        gel_scale: The pressure, in newtons a taxel, that presses a gel halfway in.
        wrench_noise: The standard deviations of the measured force and torque.
        scene: The fixed camera.
        wrist: The camera on the gripper, from the TCP when the tool is down.
    """

    home: tuple[float, float, float] = (0.45, -0.05, 0.1)
    scatter: float = 0.015
    workspace: tuple[Sequence[float], Sequence[float]] = (
        (0.35, -0.15, 0.005, -0.3, -0.3, -0.8, 0.0),
        (0.55, 0.15, 0.2, 0.3, 0.3, 0.8, OPEN),
    )
    top_speed: tuple[float, float, float] = (0.25, 1.5, 0.15)
    force_limit: float = 50.0
    impedance: Impedance = field(default_factory=Impedance)
    pad_stiffness: float = 8000.0
    pad_friction: float = 1.0
    gel_scale: float = 0.05
    wrench_noise: tuple[float, float] = (0.1, 0.003)
    scene: Sight = SCENE
    wrist: Sight = WRIST


def workbench(rig: Rig) -> mujoco.MjSpec:
    """A table at z = 0 with the arm on it, for a task to add its objects to.

    The body `gripper` and the site `tcp` have the base's axes when the tool is down. The fingers
    close along x, and their pads are the geoms `left` and `right`.
    """
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.timestep = TIMESTEP
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE  # stiff servos meet contacts
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 20  # or grasps creep
    spec.default.geom.friction[0] = 0.4
    spec.default.geom.solref[0] = 2 * TIMESTEP
    spec.default.geom.solimp[:2] = 0.99
    spec.worldbody.add_geom(
        name="table", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), rgba=TABLE
    )
    flange = add_ur(spec, spec.worldbody, (0, 0, 0))
    for joint, servo in zip(spec.joints, spec.actuators, strict=True):
        joint.damping[0] *= STIFFENING
        servo.forcerange *= STIFFENING  # most of it works against that damping
        servo.set_to_position(kp=servo.gainprm[0] * STIFFENING)
    _add_gripper(spec, flange, rig)
    _add_sensors(spec)
    return spec


def _add_gripper(spec: mujoco.MjSpec, flange: mujoco.MjsBody, rig: Rig) -> None:
    mount = flange.add_body(name="mount", pos=(0, 0, REACH), quat=(0, 1, 0, 0))
    mount.add_site(name="tcp")
    palm = mount.add_body(name="gripper", gravcomp=1)
    for kind, stiffness in FLEXURE.items():
        for axis in np.eye(3):
            palm.add_joint(type=kind, axis=axis, stiffness=stiffness, damping=stiffness * TIMESTEP)
    palm.add_geom(type=BOX, size=(0.04, 0.014, 0.012), pos=(0, 0, 0.062), mass=0.8, rgba=BLACK)
    palm.add_geom(
        type=CYLINDER, size=(0.025, 0.033, 0), pos=(0, 0, 0.107), rgba=BLACK, **DRAWN_ONLY
    )
    for name, side in SIDES.items():
        finger = palm.add_body(name=name, gravcomp=1)
        finger.add_joint(
            name=name,
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            axis=(side, 0, 0),
            damping=rig.pad_stiffness * PAD_LAG,
        )
        # The servo's target is where the finger's drive stands, and its spring is the soft pad.
        servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=rig.pad_stiffness)
        finger.add_geom(
            name=name,
            type=BOX,
            size=PAD,
            pos=(side * PAD[0], 0, 0),
            mass=0.05,
            friction=(rig.pad_friction, 0, 0),
            priority=2,
            rgba=GEL,
        )
        stem = {"size": (0.003, 0.007, 0.02), "pos": (side * 0.005, 0, 0.03)}
        finger.add_geom(type=BOX, rgba=BLACK, **stem, **DRAWN_ONLY)
    spec.add_exclude(bodyname1="left", bodyname2="right")


def _add_sensors(spec: mujoco.MjSpec) -> None:
    kinds, fields = mujoco.mjtSensor, mujoco.mjtConDataField
    # The sum of the contacts is what a sensor reads once the tool's weight and inertia are removed.
    wanted = (fields.mjCONDATA_FORCE, fields.mjCONDATA_TORQUE, fields.mjCONDATA_POS)
    net_force = 3
    spec.add_sensor(
        name="load",
        type=kinds.mjSENS_CONTACT,
        reftype=mujoco.mjtObj.mjOBJ_XBODY,
        refname="gripper",
        intprm=[np.sum([1 << int(each) for each in wanted]), net_force, 1],
    )
    for name, kind in (("linear", kinds.mjSENS_FRAMELINVEL), ("angular", kinds.mjSENS_FRAMEANGVEL)):
        spec.add_sensor(name=name, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="tcp")
    add_pads(spec, PADS)
