"""ViTaS's Dual Arm Lift: two grippers raise robosuite's pot by its handles."""

from typing import Any

import numpy as np

from vtdata.sim.adapters.likeness import View
from vtdata.sim.tasks.suite import SuiteTask, downward, grasp
from vtdata.window import Window

GRASP, REACH = 70, 2.5  # the most that each arm earns in a step by holding and by being near
SUCCESS = 15_000  # at a discount of 0.99, more than holding on for ever
LEVEL = np.cos(np.pi / 6)
VIEW = View(eye=(1.05, 0, 1.55), target=(0, 0, 0.92), fov=30)


class TwoArmLift(SuiteTask):
    """Lift a pot with two arms that face each other, from a camera and four finger pads.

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
        max_steps: int = 100,
        window: Window | None = None,
    ) -> None:
        super().__init__(num_envs, "TwoArmLift", 2, VIEW, pixel_noise, max_steps, window)

    def judge(self, env: Any, reward: float, done: bool) -> tuple[float, bool, bool]:
        data = env.sim.data
        level = data.xmat[env.pot_body_id, 8] >= LEVEL
        if env._check_success():
            return SUCCESS * level, True, True
        heights = data.site_xpos[[env.pot_center_id, env.table_top_id], 2]
        raised = heights[0] - env.pot.top_offset[2] - heights[1]
        distances = np.linalg.norm([env._gripper0_to_handle0, env._gripper1_to_handle1], axis=1)
        near = (1 - np.tanh(10 * distances)).sum()
        lifted = 10 * level * max(raised - 0.05, 0)
        return lifted + REACH * near + GRASP * sum(_holding(env)), False, False

    def expert(self) -> np.ndarray:
        """Each hand closes on its handle from above, and they rise once both hold."""
        return np.array([_carry(env) for env in self.envs])


def _holding(env: Any) -> list[bool]:
    handles = env.pot.handle0_geoms, env.pot.handle1_geoms
    return [env._check_grasp(r.gripper, h) for r, h in zip(env.robots, handles, strict=True)]


def _carry(env: Any) -> np.ndarray:
    across, held = env._handle1_xpos - env._handle0_xpos, all(_holding(env))
    bites = np.array([env._handle0_xpos, env._handle1_xpos]) - (0, 0, 0.012)
    hands = zip(env.robots, bites, strict=True)
    return np.concatenate([grasp(r, bite, downward(r, across), held) for r, bite in hands])
