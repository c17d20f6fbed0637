"""robosuite's substep loop under OSC_POSE, with the control law evaluated for all arms at once."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import mujoco
import numpy as np

POSTURE_GAIN = 10  # robosuite's pull towards the starting joint angles, in the null space
BLOCKS = np.stack([np.ones((6, 6)), np.kron(np.eye(2), np.ones((3, 3)))])
HALF_VEE = -0.5 * np.cross(np.eye(3)[:, None], np.eye(3)).reshape(9, 3)


def covers(env: Any) -> bool:
    """Whether `LeanLoop` does all that this environment's own `step` would."""
    # Wipe, and maybe a user's own class, reads histories that the lean loop does not keep.
    stock = type(env).__module__.startswith("robosuite.") and type(env).__name__ != "Wipe"
    plain = all(_is_plain(robot, env.sim.model._model) for robot in env.robots)
    return stock and plain and len({len(r.robot_model.arm_joints) for r in env.robots}) == 1


def _is_plain(robot: Any, model: mujoco.MjModel) -> bool:
    """One arm on a fixed base, moved by steps in the base's frame, and a gripper."""
    parts = robot.part_controllers
    if robot.composite_controller.name != "BASIC" or list(parts) != ["right", "right_gripper"]:
        return False
    arm, gripper = parts.values()
    return (
        (arm.name, type(gripper).__name__) == ("OSC_POSE", "SimpleGripController")
        and (arm.impedance_mode, arm.input_type, arm.input_ref_frame) == ("fixed", "delta", "base")
        and arm.uncoupling
        and arm.lite_physics
        and arm.joint_dim >= 6
        and arm.interpolator_pos is arm.interpolator_ori is gripper.interpolator is None
        and arm.position_limits is None
        and arm.orientation_limits is None
        and model.body_treeid[model.site(f"{arm.naming_prefix}right_center").bodyid[0]] < 0
    )


class LeanLoop:
    """Steps the simulations of robosuite environments that it `covers`, as they would themselves.

    Arrays have a row for each arm of each environment.

    Args:
        envs: Environments of one scene.
        alike: Whether their models will differ only in where bodies are placed. They then step on
            one copy, whose meshes stay in the processor's cache.
    """

    def __init__(self, envs: Sequence[Any], alike: bool) -> None:
        self._envs, self._robots = envs, [robot for env in envs for robot in env.robots]
        models = [env.sim.model._model for env in envs]
        used = [copy(models[0])] * len(envs) if alike else models
        self._simulations = [
            (
                model,
                env.sim.data._data,
                model.body_pos,
                own.body_pos,
                model.body_quat,
                own.body_quat,
            )
            for env, own, model in zip(envs, models, used, strict=True)
        ]
        self._substeps = int(envs[0].control_timestep / envs[0].model_timestep)
        n, nv = len(self._robots), envs[0].sim.model.nv
        joints = self._robots[0].part_controllers["right"].joint_dim

        self._state = np.zeros((n, 12 + 3 * joints))
        self._pos, axes, self._q, self._qvel, self._bias = np.split(
            self._state[..., None], np.cumsum([3, 9, joints, joints]), axis=1
        )
        self._axes = axes.reshape(n, 3, 3)
        self._jacobians, self._masses = np.zeros((n, 6, nv)), np.zeros((n, nv, nv))
        self._torque = np.zeros((n, joints, 1))
        self._readers, self._motors, dofs = [], [], []
        for k, robot in enumerate(self._robots):
            model, data, *_ = self._simulations[k * len(envs) // n]
            arm, site = robot.part_controllers["right"], robot.eef_site_id["right"]
            q, v = _span(arm.qpos_index), _span(arm.qvel_index)
            pose = data.site_xpos[site], data.site_xmat[site]
            state = (*pose, data.qpos[q], data.qvel[v], data.qfrc_bias[v]), 0, self._state[k]
            jacobian = model, data, *self._jacobians[k].reshape(2, 3, nv), site
            self._readers.append((state, jacobian, (model, data, self._masses[k])))
            motors = data.ctrl[_span(robot._ref_actuators_indexes_dict["right"])]
            self._motors.append((motors, self._torque[k, :, 0]))
            dofs.append(arm.qvel_index)
        rows, columns = np.arange(n)[:, None, None], np.array(dofs)[:, None]
        self._in_jacobians = (rows * 6 + np.arange(6)[:, None]) * nv + columns
        self._in_masses = (rows * nv + columns.mT) * nv + columns

    def step(self, actions: np.ndarray) -> None:
        """Run one control step, up to where robosuite works out the reward."""
        # A reset builds new controllers.
        arms = [robot.part_controllers["right"] for robot in self._robots]
        kp, kd = np.array([(arm.kp, arm.kd) for arm in arms]).swapaxes(0, 1)[..., None]
        posture = np.array([arm.initial_joint for arm in arms])[..., None]
        for substep in range(self._substeps):
            for model, data, pos, own_pos, quat, own_quat in self._simulations:
                pos[:], quat[:] = own_pos, own_quat
                mujoco.mj_step1(model, data)
            for state, jacobian, mass in self._readers:
                np.concatenate(*state)
                mujoco.mj_jacSite(*jacobian)
                mujoco.mj_fullM(*mass)
            masses = self._masses.take(self._in_masses)
            if substep == 0:
                goal_pos, goal_axes = self._aim(arms, actions.reshape(len(arms), -1))
                for k, arm in enumerate(arms):
                    if not arm.new_update:  # an episode starts on what was cached at the reset
                        masses[k], arm.new_update = arm.mass_matrix, True
            self._control(masses, goal_pos, goal_axes, kp, kd, posture)
            for motors, torque in self._motors:
                motors[:] = torque  # MuJoCo clamps it to the motors' range
            for model, data, *_ in self._simulations:
                mujoco.mj_step2(model, data)
        for env in self._envs:
            env.timestep += 1
            env.cur_time += env.control_timestep

    def _aim(self, arms: Sequence[Any], actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Command the grippers, and give each arm's goal position and axes in the world."""
        moves, turns = np.empty((len(arms), 3, 1)), np.empty((len(arms), 9))
        for k, (robot, arm, action) in enumerate(zip(self._robots, arms, actions, strict=True)):
            delta = arm.scale_action(action[:6]).reshape(2, 3) @ arm.origin_ori.T
            moves[k, :, 0], quat = delta[0], np.array([1.0, 0, 0, 0])
            mujoco.mju_quatIntegrate(quat, delta[1], 1)
            mujoco.mju_quat2Mat(turns[k], quat)
            gripper = robot.part_controllers["right_gripper"]
            gripper.set_goal(robot.gripper["right"].format_action(action[6:]))
            motors = robot._ref_actuators_indexes_dict["right_gripper"]
            robot.sim.data.ctrl[motors] = gripper.run_controller()
        return self._pos + moves, turns.reshape(-1, 3, 3) @ self._axes

    def _control(
        self,
        mass: np.ndarray,
        goal_pos: np.ndarray,
        goal_axes: np.ndarray,
        kp: np.ndarray,
        kd: np.ndarray,
        posture: np.ndarray,
    ) -> None:
        """τ = Jᵀ (Λ' f - Λ J a) + M a + bias, for the hand's acceleration f and the posture's a.

        Λ is the inverse of J M⁻¹ Jᵀ, and Λ' that of its blocks for position and for rotation.
        """
        jacobian = self._jacobians.take(self._in_jacobians)
        turn = (goal_axes @ self._axes.mT).reshape(-1, 9) @ HALF_VEE
        error = np.concatenate([goal_pos - self._pos, turn[..., None]], axis=1)
        hand = kp * error - kd * (jacobian @ self._qvel)
        joints = POSTURE_GAIN * (posture - self._q) - 2 * POSTURE_GAIN**0.5 * self._qvel
        mobility = jacobian @ np.linalg.solve(mass, jacobian.mT)
        wanted = np.concatenate([jacobian @ joints, hand], axis=1).reshape(-1, 2, 6, 1)
        wrenches = np.linalg.solve(mobility[:, None] * BLOCKS, wanted)
        task = jacobian.mT @ (wrenches[:, 1] - wrenches[:, 0])
        np.add(task + mass @ joints, self._bias, out=self._torque)


def _span(indices: Sequence[int]) -> slice:
    return slice(indices[0], indices[-1] + 1)
