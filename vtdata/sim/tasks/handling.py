"""What Chip and Wipe share: where things stand, and how their experts fetch and carry."""

import mujoco
import numpy as np

from vtdata.errors import require
from vtdata.robot.rotations import length
from vtdata.sim.workcell import Script

SLIDE, UNSEEN = mujoco.mjtJoint.mjJNT_SLIDE, (0, 0, 0, 0)
STRIDE, GAIN = (0.012, 0.06), 0.6
TREMOR = np.array([0.0007, 0.0007, 0.0005, 0.002, 0.002, 0.008, 0])


def displacement(height_error: float, side_error: float) -> np.ndarray:
    """How far a perturbation moves the plate or the board."""
    for name, error in (("height_error", height_error), ("side_error", side_error)):
        require(abs(error) <= 0.015, f"{name} must be within ±0.015 metres, not {error}")
    return np.array([0, side_error, height_error])


def yawed(yaw: float) -> tuple[float, float, float, float]:
    """The quaternion of a turn about z."""
    return np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)


def add_sprung(support: mujoco.MjsBody, name: str, stiffness: float) -> mujoco.MjsBody:
    """Add a body that gives way downwards."""
    body = support.add_body(name=name, gravcomp=1)
    body.add_joint(name=name, type=SLIDE, stiffness=stiffness, damping=40)
    return body


def add_force_sensor(spec: mujoco.MjSpec, name: str, first: str, second: str) -> None:
    """Add a sensor of the net contact force between two bodies, each with its descendants."""
    tree, net_force = mujoco.mjtObj.mjOBJ_XBODY, 3
    spec.add_sensor(
        name=name,
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=tree,
        objname=first,
        reftype=tree,
        refname=second,
        intprm=[1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), net_force, 1],
    )


def come_down(
    script: Script, pose: np.ndarray, way: np.ndarray, yaw: np.ndarray | float, clearance: float
) -> np.ndarray:
    """The action that takes the tool along `way`, `(n, 3)`, upright and by a funnel.

    While its goal is far to the side, it rises to `clearance` above it before it sets off. It
    trembles less as it nears.
    """
    goal = np.zeros_like(pose)
    goal[:, :3], goal[:, 5] = pose[:, :3] + way, yaw
    goal[:, 2] += np.interp(length(way[:, :2])[:, 0], (0.004, 0.016), (0, clearance))
    goal[:, :2] -= way[:, :2] * np.interp(goal[:, 2:3] - pose[:, 2:3], (0.005, 0.02), (0, 0.95))
    shake = np.interp(length(way), (0.004, 0.03), (0.5, 2))
    return script.towards(pose, goal, STRIDE, GAIN) + script.tremor * TREMOR * shake
