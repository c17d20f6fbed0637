"""A mobile manipulator: an Allegro hand on a UR5e, on a base that slides over the floor."""

import mujoco

from vtdata.sim.allegro import PALM_FACE, WRIST, add_allegro, scene
from vtdata.sim.ur import add_ur

HEIGHT, MASS = 0.35, 60.0  # of the base, in metres and kilograms
TOP_SPEED, TRACTION = 1.5, 250.0  # along each axis, in metres a second and newtons
GRASP = (PALM_FACE + 0.035, 0, -0.015)  # where a held object's middle lies, in the hand's frame
VISUAL = {"contype": 0, "conaffinity": 0}


def mobile_hand() -> mujoco.MjSpec:
    """The robot on a floor. Joints and actuators go base (2), arm (6), hand (16).

    The base's controls are velocities. The site `grasp` has the hand's axes.
    """
    spec = scene(timestep=0.004)
    floor = {"type": mujoco.mjtGeom.mjGEOM_PLANE, "size": (0, 0, 1), "rgba": (0.1, 0.15, 0.12, 1)}
    spec.worldbody.add_geom(**floor, **VISUAL)
    base = spec.worldbody.add_body(name="base", pos=(0, 0, HEIGHT / 2))
    base.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX, size=(0.35, 0.25, HEIGHT / 2), mass=MASS, **VISUAL
    )
    for name, axis in (("x", (1, 0, 0)), ("y", (0, 1, 0))):
        base.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis)
        spec.add_actuator(
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            target=name,
            ctrlrange=(-TOP_SPEED, TOP_SPEED),
            forcerange=(-TRACTION, TRACTION),
        ).set_to_velocity(kv=400)
    flange = add_ur(spec, base, pos=(0, 0, HEIGHT / 2))
    add_allegro(spec, flange, pos=(0, 0, WRIST), quat=(1, 0, 0, 0)).add_site(
        name="grasp", pos=GRASP
    )
    return spec
