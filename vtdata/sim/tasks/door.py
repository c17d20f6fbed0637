"""ViTaS's Door Opening: a gripper that starts on robosuite's door handle turns it and pulls."""

from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from vtdata.schema import Stream
from vtdata.sim.adapters.likeness import View
from vtdata.sim.tasks.suite import SuiteTask, hand_pose, towards
from vtdata.window import Window

START = (-0.073, 0.016, -0.392, -2.502, 0.240, 2.676, 0.189)  # the arm's joints, in radians
X_RANGE, Y_RANGE = (0.06, 0.10), (-0.01, 0.01)
OPEN = 0.3  # the hinge angle that is a success
REACH = 0.1  # how far the gripper may stray from the handle
VIEW = View(eye=(0.42, 0.32, 1.42), target=(-0.13, -0.25, 1.11), fov=32)


class Door(SuiteTask):
    """Unlatch and open a door, from a camera and two finger pads. The gripper stays closed.

    Args:
        num_envs: How many simulations step together.
        pixel_noise: The standard deviation of the image's noise, as a share of full scale.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, the latest readings.
    """

    def __init__(
        self,
        num_envs: int = 1,
        pixel_noise: float = 0.0,
        max_steps: int = 300,
        window: Window | None = None,
    ) -> None:
        super().__init__(
            num_envs, "Door", 1, VIEW, pixel_noise, max_steps, window, initialization_noise=None
        )
        for env in self.envs:
            env.robots[0].init_qpos = np.array(START)
            env.placement_initializer.x_range = X_RANGE
            env.placement_initializer.y_range = Y_RANGE

    def edit(self, scene: Element) -> None:
        """M3L's hinge is stiffer than robosuite's. The black gripper needs a paler door."""
        [hinge] = scene.findall(".//joint[@name='Door_hinge']")
        hinge.attrib.update(damping="1", frictionloss="1")
        [panel] = scene.findall(".//geom[@name='Door_panel_visual']")
        panel.set("rgba", "0.45 0.65 0.85 1")

    def action_stream(self) -> Stream:
        action = super().action_stream()
        assert action.meaning and action.meaning.scale
        meaning = replace(action.meaning, scale=action.meaning.scale[:6])
        return replace(action, shape=(6,), meaning=meaning)

    def rescale(self, action: np.ndarray) -> np.ndarray:
        return super().rescale(np.column_stack([action, np.ones(len(action))]))

    def judge(self, env: Any, reward: float, done: bool) -> tuple[float, bool, bool]:
        if env._gripper_to_handle >= REACH:
            return 0.0, False, True
        if env._check_success():
            return 300.0, True, True
        latch, hinge = _angles(env)
        turned, opened = min(max(latch / (np.pi / 2), 0), 1), max(hinge / OPEN, 0)
        return 0.25 * turned + 0.5 * opened, False, False

    def expert(self) -> np.ndarray:
        """Turn the handle about its axle until the latch is clear, then pull."""
        return np.array([_open(env) for env in self.envs])


def _angles(env: Any) -> tuple[float, float]:
    qpos = env.sim.data.qpos
    return qpos[env.handle_qpos_addr], qpos[env.hinge_qpos_addr]


def _open(env: Any) -> np.ndarray:
    robot, latch = env.robots[0], env.object_body_ids["latch"]
    _, axle, up = env.sim.data.xmat[latch].reshape(3, 3).T
    turned, hinge = _angles(env)
    clear = turned > 1.2 or hinge > 0.1
    goal = env._handle_xpos - 0.04 * up * (turned < 1.4) - 0.07 * axle * clear
    return towards(robot, goal, hand_pose(robot)[1])
