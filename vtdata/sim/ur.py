"""Universal Robots' UR5e, from its published kinematics and limits, drawn with capsules."""

from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch

from vtdata.robot.ik import joint_step

QUARTER = np.pi / 2
# Per joint: a, d, alpha (the standard Denavit-Hartenberg convention), torque limit, link mass.
LINKS = (
    (0.0, 0.1625, QUARTER, 150, 3.7),
    (-0.425, 0.0, 0.0, 150, 8.393),
    (-0.3922, 0.0, 0.0, 150, 2.275),
    (0.0, 0.1333, QUARTER, 28, 1.219),
    (0.0, 0.0997, -QUARTER, 28, 1.219),
    (0.0, 0.0996, 0.0, 28, 0.1889),
)
TOP_SPEED = np.pi  # of every joint, in radians a second
RADIUS, BLUE = 0.035, (0.49, 0.68, 0.8, 1)
LAG = 0.04  # how far a servo trails a moving target, in seconds


def add_ur(spec: mujoco.MjSpec, parent: mujoco.MjsBody, pos: Sequence[float]) -> mujoco.MjsBody:
    """Add an arm with a position servo on each joint, and return the body to fix a tool to.

    That body, `flange`, has its z axis pointing out of the arm. The links do not collide.
    """
    body, quat = parent, (1.0, 0.0, 0.0, 0.0)
    for i, (a, d, alpha, torque, mass) in enumerate(LINKS):
        body = body.add_body(name=f"link{i + 1}", pos=pos, quat=quat, gravcomp=1)
        joint = body.add_joint(name=body.name, range=(-2 * np.pi, 2 * np.pi), armature=0.1)
        joint.damping[0] = damping = torque / TOP_SPEED
        spec.add_actuator(
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            target=joint.name,
            ctrlrange=joint.range,
            forcerange=(-torque, torque),
        ).set_to_position(kp=damping / LAG)
        pos, quat = (a, 0, d), (np.cos(alpha / 2), np.sin(alpha / 2), 0, 0)
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=(0, 0, 0, a, 0, d - RADIUS * (i == 5)),  # the last ends at the flange
            size=(RADIUS, 0, 0),
            mass=mass,
            rgba=BLUE,
            contype=0,
            conaffinity=0,
        )
    return body.add_body(name="flange", pos=pos, quat=quat, gravcomp=1)


class UR:
    """Moves a site on the tool of a batch of arms. Poses are in the world's frame.

    Args:
        sim: The simulations.
        site: The name of the controlled site.

    Attributes:
        angles: The joints' angles, `(n, 6)`; likewise `speeds` and the servos' `targets`.
        position: The site's position, `(n, 3)`.
        axes: Its rotation matrix, `(n, 3, 3)`.
    """

    def __init__(self, sim: Batch, site: str) -> None:
        model, self._sim = sim.model, sim
        first, tip = model.joint("link1"), model.site(site)
        servo = np.flatnonzero(model.actuator_trnid[:, 0] == first.id)[0]
        self._dofs, self._body = slice(first.dofadr[0], first.dofadr[0] + 6), tip.bodyid[0]
        self.angles = sim.qpos[:, first.qposadr[0] :][:, :6]
        self.speeds, self.targets = sim.qvel[:, self._dofs], sim.ctrl[:, servo : servo + 6]
        self.position = sim.site_xpos[:, tip.id]
        self.axes = sim.site_xmat[:, tip.id].reshape(-1, 3, 3)

    def solve(self, position: np.ndarray, axes: np.ndarray, guess: Sequence[float]) -> np.ndarray:
        """The angles near `guess` that give the site a pose. It leaves every arm there."""
        self.angles[:] = guess
        for _ in range(20):
            self._sim.forward(stage=mujoco.mjtStage.mjSTAGE_POS)
            self.reach(position, axes)
            self.angles[:] = self.targets
        return self.angles[0].copy()

    def reach(self, position: np.ndarray, axes: np.ndarray) -> None:
        """Aim the servos at a nearby pose of the site. Positions must be current."""
        jacobian = np.hstack(self._sim.jac(self._body, self.position))[..., self._dofs]
        turn = axes @ self.axes.mT
        sine = (turn - turn.mT)[:, (2, 0, 1), (1, 2, 0)] / 2
        twist = np.hstack([position - self.position, sine])
        self.targets[:] = self.angles + joint_step(jacobian, twist)
