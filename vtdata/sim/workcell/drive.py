"""The 125 Hz loop: from a reference, through the impedance controller, to the servos."""

import numpy as np
from mujoco.batch import Batch

from vtdata.errors import require
from vtdata.robot.ik import joint_step
from vtdata.robot.impedance import Pose
from vtdata.robot.rotations import length, shorten, to_matrix, to_vector
from vtdata.sim.ur import UR
from vtdata.sim.workcell.bench import OPEN, SIDES, TIMESTEP, Rig

TICK = 2 * TIMESTEP
ELBOW_UP = np.pi * np.array([0.9, -0.5, 0.6, -0.6, -0.5, -0.6])


class Drive:
    """The arms and grippers of a batch.

    Args:
        sim: Simulations of a `workbench`.
        rig: Its settings.
        compliant: Whether the reference goes through the impedance controller, or straight on.

    Attributes:
        reference: The pose and the opening that are asked for now, `(n, 7)`.
        wrench: The true wrench on the tool, about the TCP and in the base frame, `(n, 6)`.
        peak_force: The greatest force on the tool in each episode.
    """

    def __init__(self, sim: Batch, rig: Rig, compliant: bool) -> None:
        rate = rig.impedance.rate
        require(rate * TICK == 1, f"the controller runs at {1 / TICK:g} Hz, not {rate:g}")
        self._sim, self._rig, self._compliant = sim, rig, compliant
        self.arm, model = UR(sim, "tcp"), sim.model
        self._fingers = [model.joint(name).qposadr[0] for name in SIDES]
        self._servos = [model.actuator(name).id for name in SIDES]
        self._qpos, self._ctrl, self._load = sim.qpos, sim.ctrl, sim.sensor("load").data
        self._velocity = sim.sensordata[:, model.sensor("linear").adr[0] :][:, :6]

        self._home = self.arm.solve(np.array(rig.home), np.eye(3), ELBOW_UP.tolist())
        jacobian = np.hstack(sim.jac(model.body("mount").id, np.array(rig.home)))[0, :, :6]
        self._joints_per_metre = joint_step(jacobian, np.eye(6)[:3])
        self.reference, self.peak_force = np.zeros((sim.nsim, 7)), np.zeros(sim.nsim)
        self.wrench, self._felt = np.zeros((2, sim.nsim, 6))

    @property
    def pose(self) -> np.ndarray:
        """The TCP's position and rotation vector, and the gap between the pads, `(n, 7)`."""
        gap = self._qpos[:, self._fingers].sum(axis=1)
        return np.column_stack([self.arm.position, to_vector(self.arm.axes), gap])

    @property
    def stopped(self) -> np.ndarray:
        """Which arms have made a protective stop."""
        return self.peak_force > self._rig.force_limit

    def place(self, i: int, shift: np.ndarray) -> None:
        """Put an arm at about `shift` from its home, with the gripper open."""
        self.arm.angles[i] = self.arm.targets[i] = self._home + shift @ self._joints_per_metre
        self._qpos[i, self._fingers] = self._ctrl[i, self._servos] = OPEN / 2

    def start(self, ids: np.ndarray) -> None:
        """Begin episodes at rest where the arms stand. Positions must be current."""
        self.reference[ids] = self.pose[ids]
        self.wrench[ids] = self._felt[ids] = self.peak_force[ids] = 0

    def tick(self, goal: np.ndarray, left: np.ndarray, measured: np.ndarray) -> None:
        """Command the arms that have ticks `left` in which to bring their reference to `goal`."""
        due, rig, arm = left > 0, self._rig, self.arm
        linear, angular, closing = (speed * TICK for speed in rig.top_speed)
        stride = (goal - self.reference) * ((due & ~self.stopped) / np.maximum(left, 1))[:, None]
        self.reference[:, :6] += shorten(stride[:, :6], (linear, angular))
        self.reference[:, 6] += stride[:, 6].clip(-closing, closing)
        self._ctrl[:, self._servos] = self.reference[:, 6:] / 2

        command = Pose(self.reference[:, :3], to_matrix(self.reference[:, 3:6]))
        if self._compliant:
            np.copyto(self._felt, rig.impedance.smooth(self._felt, measured), where=due[:, None])
            pose = Pose(arm.position, arm.axes)
            command = rig.impedance.command(command, pose, self._velocity, self._felt)
        held = arm.targets[~due]
        arm.reach(*command)
        arm.targets[~due] = held

    def run(self, ids: np.ndarray, substeps: int) -> None:
        """Step the physics of the simulations `ids`, and take their wrench."""
        self._sim.step(ids, substeps)
        load = self._load[ids]
        force, lever = load[:, :3], load[:, 6:] - self.arm.position[ids]
        ahead, behind = (1, 2, 0), (2, 0, 1)  # np.cross takes several times as long
        load[:, 3:6] += lever[:, ahead] * force[:, behind] - lever[:, behind] * force[:, ahead]
        self.wrench[ids] = load[:, :6]
        self.peak_force[ids] = np.maximum(self.peak_force[ids], length(force)[:, 0])
