"""What ViTaS's robosuite tasks share: Pandas with Robotiq 85 grippers, and their experts' moves."""

from typing import Any

import mujoco
import numpy as np

from vtdata.sim.adapters.likeness import View
from vtdata.sim.adapters.robosuite import Robosuite
from vtdata.window import Window


class SuiteTask(Robosuite):
    """A robosuite environment under ViTaS's reward, which a subclass gives in `judge`."""

    alike = True

    def __init__(
        self,
        num_envs: int,
        name: str,
        arms: int,
        view: View,
        pixel_noise: float,
        max_steps: int,
        window: Window | None,
        **options: Any,
    ) -> None:
        super().__init__(
            num_envs,
            name,
            ["Panda"] * arms,
            {"gripper_types": "Robotiq85Gripper", **options},
            view,
            pixel_noise=pixel_noise,
            max_steps=max_steps,
            window=window,
        )


def hand_pose(robot: Any) -> tuple[np.ndarray, np.ndarray]:
    """The point between the fingers, and the hand's axes: it closes along x and points along z."""
    data, site = robot.sim.data, robot.eef_site_id["right"]
    return data.site_xpos[site], data.site_xmat[site].reshape(3, 3)


def towards(robot: Any, goal: np.ndarray, goal_axes: np.ndarray) -> np.ndarray:
    """The six actions that take a hand straight towards a pose."""
    pos, axes = hand_pose(robot)
    arm, quat, turn = robot.part_controllers["right"], np.empty(4), np.empty(3)
    mujoco.mju_mat2Quat(quat, (goal_axes @ axes.T).ravel())
    mujoco.mju_quat2Vel(turn, quat, 1)
    action = np.stack([goal - pos, turn]) @ arm.origin_ori / arm.output_max.reshape(2, 3)
    return (action / np.abs(action).max(axis=1, keepdims=True, initial=1)).ravel()


def downward(robot: Any, across: np.ndarray, symmetry: int = 2) -> np.ndarray:
    """The axes of a hand that points down and closes along `across`, or the like by symmetry."""
    closing, sector = hand_pose(robot)[1][:, 0], 2 * np.pi / symmetry
    now, wanted = np.arctan2(closing[1], closing[0]), np.arctan2(across[1], across[0])
    yaw = wanted + sector * np.round((now - wanted) / sector)
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([(cos, sin, 0), (sin, -cos, 0), (0, 0, -1)])


def grasp(robot: Any, point: np.ndarray, axes: np.ndarray, rise: bool) -> np.ndarray:
    """The seven actions that line a hand up over a point, lower it and close it, or raise it."""
    pos, now = hand_pose(robot)
    if rise:
        return np.append(towards(robot, np.append(point[:2], pos[2] + 0.05), axes), 1)
    astray = np.linalg.norm((pos - point)[:2]) + 0.05 * np.linalg.norm(now - axes)
    hover = min(4 * max(astray - 0.015, 0), 0.07)
    arrived = astray < 0.02 and pos[2] - point[2] < 0.012
    goal = pos + 2 * (point + np.array([0, 0, hover]) - pos)
    return np.append(towards(robot, goal, axes), 1 if arrived else -1)
