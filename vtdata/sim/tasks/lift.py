"""ViTaS's Lift: a gripper raises robosuite's cube, or another shape, off the table."""

from typing import Any, Literal
from xml.etree.ElementTree import Element

import numpy as np

from vtdata.errors import unknown
from vtdata.sim.adapters.likeness import View
from vtdata.sim.tasks.suite import SuiteTask, downward, grasp
from vtdata.window import Window

# Each shape's MJCF, and the height of its middle when it rests on the table.
SHAPES = {
    "cube": ({"type": "box", "size": "0.021 0.021 0.021"}, 0.021),
    "cylinder": ({"type": "cylinder", "size": "0.021 0.021"}, 0.021),
    "capsule": ({"type": "capsule", "size": "0.018 0.018", "quat": "1 1 0 0"}, 0.018),
    "tiny": ({"type": "box", "size": "0.01 0.01 0.01"}, 0.01),
}
VIEW = View(eye=(0.55, 0.25, 1.15), target=(-0.03, 0, 0.89), fov=28)


class Lift(SuiteTask):
    """Pick an object up, from a camera and two finger pads.

    Args:
        num_envs: How many simulations step together.
        shape: The object. The capsule lies on its side, and the tiny one is a 2 cm cube.
        pixel_noise: The standard deviation of the image's noise, as a share of full scale.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, the latest readings.
    """

    def __init__(
        self,
        num_envs: int = 1,
        shape: Literal["cube", "cylinder", "capsule", "tiny"] = "cube",
        pixel_noise: float = 0.0,
        max_steps: int = 100,
        window: Window | None = None,
    ) -> None:
        if shape not in SHAPES:
            raise unknown("shape", shape, SHAPES)
        self._shape = shape
        super().__init__(num_envs, "Lift", 1, VIEW, pixel_noise, max_steps, window)
        for env in self.envs:  # robosuite places the object by the size that it drew for its cube
            env.placement_initializer.z_offset += SHAPES[shape][1] + env.cube.bottom_offset[2]

    def edit(self, scene: Element) -> None:
        for geom in scene.findall(".//body[@name='cube_main']/geom"):
            geom.attrib.update(SHAPES[self._shape][0], rgba="0.9 0.15 0.1 1")

    def judge(self, env: Any, reward: float, done: bool) -> tuple[float, bool, bool]:
        if env._check_success():
            return 300.0, True, True
        gripper = env.robots[0].gripper
        distance = env._gripper_to_target(gripper, env.cube.root_body, return_distance=True)
        return 1 - np.tanh(10 * distance) + 2.5 * env._check_grasp(gripper, env.cube), False, False

    def expert(self) -> np.ndarray:
        """Line up over the object, go down, close, and rise once it is held."""
        return np.array([self._pick(env) for env in self.envs])

    def _pick(self, env: Any) -> np.ndarray:
        robot, data, body = env.robots[0], env.sim.data, env.cube_body_id
        _, y, _ = data.xmat[body].reshape(3, 3).T
        symmetry = {"capsule": 2, "cylinder": 360}.get(self._shape, 4)
        axes = downward(robot, np.cross(y, (0, 0, 1)), symmetry)
        return grasp(robot, data.xpos[body], axes, env._check_grasp(robot.gripper, env.cube))
