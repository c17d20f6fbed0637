"""The Franka Emika Panda, from its published kinematics and limits, drawn with capsules."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from vtdata.robot.ik import joint_step

QUARTER = np.pi / 2
# Per joint: a, d, alpha (Craig's Denavit-Hartenberg convention), range, torque limit, link mass.
LINKS = (
    (0.0, 0.333, 0.0, (-2.8973, 2.8973), 87, 4.97),
    (0.0, 0.0, -QUARTER, (-1.7628, 1.7628), 87, 0.65),
    (0.0, 0.316, QUARTER, (-2.8973, 2.8973), 87, 3.23),
    (0.0825, 0.0, QUARTER, (-3.0718, -0.0698), 87, 3.59),
    (-0.0825, 0.384, -QUARTER, (-2.8973, 2.8973), 12, 1.23),
    (0.0, 0.0, QUARTER, (-0.0175, 3.7525), 12, 1.67),
    (0.088, 0.0, QUARTER, (-2.8973, 2.8973), 12, 0.74),
)
FLANGE = 0.107
# The tip's impedance along and about x, y and z, within what Franka's own controller accepts.
STIFFNESS = (3000, 3000, 3000, 300, 300, 50)
DAMPING = (170, 170, 170, 10, 10, 2.5)
POSE = [0, 1, 2, 5]  # where x, y, z and yaw stand among those six
ELBOW_UP = np.array([0.0, 0.2, 0.0, -2.2, 0.0, 2.4, 0.0])
VISUAL = {"contype": 0, "conaffinity": 0}


def add_panda(spec: mujoco.MjSpec, tool_length: float) -> mujoco.MjsBody:
    """Add an arm under Cartesian impedance control, and return the body to fix a tool to.

    That body, `tool`, hangs from a force-torque sensor. Its z axis points back into the arm, so
    that it is level with the world when the flange faces down. The controlled point is the site
    `tip`, `tool_length` beyond the flange.
    """
    offsets = [(a, -d * np.sin(alpha), d * np.cos(alpha)) for a, d, alpha, *_ in LINKS]
    reaches = [*offsets[1:], (0, 0, FLANGE - 0.04)]
    body = spec.worldbody
    _add_link(body, offsets[0], mass=1.0)
    for i, (_, _, alpha, limits, torque, mass) in enumerate(LINKS):
        quat = (np.cos(alpha / 2), np.sin(alpha / 2), 0, 0)
        body = body.add_body(name=f"link{i + 1}", pos=offsets[i], quat=quat, gravcomp=1)
        joint = body.add_joint(range=limits, actfrcrange=(-torque, torque), armature=0.1)
        joint.damping[0] = 1.0
        _add_link(body, reaches[i], mass)

    tool = body.add_body(name="tool", pos=(0, 0, FLANGE), quat=(0, 1, 0, 0), gravcomp=1)
    tool.add_site(name="wrist")
    for sensor in (mujoco.mjtSensor.mjSENS_FORCE, mujoco.mjtSensor.mjSENS_TORQUE):
        spec.add_sensor(type=sensor, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="wrist")

    tool.add_site(name="tip", pos=(0, 0, -tool_length))
    spec.worldbody.add_site(name="base")
    for gear, stiffness, damping in zip(np.eye(6), STIFFNESS, DAMPING, strict=True):
        spring = spec.add_actuator(
            trntype=mujoco.mjtTrn.mjTRN_SITE, target="tip", refsite="base", gear=gear
        )
        spring.set_to_position(kp=stiffness, kv=damping)
    return tool


def _add_link(body: mujoco.MjsBody, reach: tuple[float, ...], mass: float) -> None:
    end = reach if any(reach) else (0, 0, 0.01)
    body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_CAPSULE,
        fromto=(0, 0, 0, *end),
        size=(0.04, 0, 0),
        mass=mass,
        rgba=(0.92, 0.92, 0.92, 1),
        **VISUAL,
    )


class Panda:
    """Moves the site `tip` of a batch of Pandas, keeping the tool upright.

    A pose is `(x, y, z, yaw)` in the base frame. `home` is the pose that episodes start around.
    """

    def __init__(self, sim: Batch, home: tuple[float, float, float, float]) -> None:
        self.angles, self.speeds, self._targets = sim.qpos[:, :7], sim.qvel[:, :7], sim.ctrl[:, :6]
        self._tip = sim.bind("actuator_length")[:, :6]  # position and rotation vector
        self._home = np.zeros(6)
        self._home[POSE] = home

        self.angles[:] = ELBOW_UP
        for _ in range(20):
            sim.forward()
            jacobian = np.hstack(sim.jac(sim.model.body("tool").id, self._tip[:, :3]))[..., :7]
            self.angles += joint_step(jacobian, self._home - self._tip)
        self._home_angles, self._home_jacobian = self.angles[0].copy(), jacobian[0]

    @property
    def pose(self) -> np.ndarray:
        """`(n, 4)`"""
        return self._tip[:, POSE]

    def place(self, ids: np.ndarray, offset: np.ndarray) -> None:
        """Put the arms `ids` at rest about `offset`, `(len(ids), 4)`, away from home."""
        twist = np.zeros((len(ids), 6))
        twist[:, POSE] = offset
        self.angles[ids] = self._home_angles + joint_step(self._home_jacobian, twist)
        self._targets[ids] = self._home + twist

    def reach(self, pose: np.ndarray) -> None:
        """Pull each tip towards a pose, or towards a position with its yaw held."""
        self._targets[:, POSE[: pose.shape[1]]] = pose
