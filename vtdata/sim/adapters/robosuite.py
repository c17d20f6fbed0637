"""Any robosuite environment as a task, with the ray camera and taxel pads."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any
from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np

from vtdata.errors import InputError, require, require_positive, unknown
from vtdata.schema import ActionMeaning, Stream
from vtdata.sim.adapters.adapter import Adapter, build_alike, import_prefix
from vtdata.sim.adapters.compatibility import disable_multiccd, import_robosuite
from vtdata.sim.adapters.likeness import Likeness, View
from vtdata.sim.adapters.osc import LeanLoop, covers
from vtdata.sim.adapters.pads import finger_pads
from vtdata.sim.adapters.scene import compile_lightened, lighten
from vtdata.sim.task import Readings
from vtdata.sim.touch import Touch
from vtdata.window import Window

FIXED_OPTIONS = {
    "has_renderer": False,
    "has_offscreen_renderer": False,
    "use_camera_obs": False,
    "hard_reset": False,
    "ignore_done": True,
}


class Robosuite(Adapter):
    """A robosuite environment, seen by a fixed camera and felt by its grippers' finger pads.

    Args:
        num_envs: How many environments step together.
        name: The environment, as `robosuite.make` takes it, or `module:Name` for your own.
        robots: The robot, or one for each arm.
        options: Further arguments of the environment, such as `gripper_types`.
        camera: A view, or the name of one of the scene's fixed cameras.
        image_size: The side of the square image, in pixels.
        pixel_noise: The standard deviation of the image's noise, as a share of full scale.
        proprioception: Whether the robots' joint positions and velocities are observed too.
        success_ends: Whether success ends an episode. In robosuite itself it does not.
        max_steps: When an episode is truncated. By default, at the environment's horizon.
        window: What a step observes. By default, the latest readings.
    """

    renderer = "rays"
    alike = False  # set by a subclass whose episodes change the model only by placing bodies

    def __init__(
        self,
        num_envs: int = 1,
        name: str = "Lift",
        robots: str | list[str] = "Panda",
        options: dict[str, Any] | None = None,
        camera: str | View = "agentview",
        image_size: int = 64,
        pixel_noise: float = 0.0,
        proprioception: bool = False,
        success_ends: bool = False,
        max_steps: int | None = None,
        window: Window | None = None,
    ) -> None:
        require_positive(image_size=image_size)
        envs = build_alike(lambda: self._build(name, robots, options or {}), num_envs)
        super().__init__(envs, envs[0].horizon if max_steps is None else max_steps)
        self.name, self._success_ends = name, success_ends
        self.simulations = [(env.sim.model._model, env.sim.data._data) for env in envs]
        self._loop = LeanLoop(envs, self.alike) if covers(envs[0]) else None
        self._likeness = Likeness(self.simulations, camera, image_size, pixel_noise)
        self._pads = finger_pads(envs[0])
        pads = list(self._pads.values())
        self._touch = Touch(self.simulations[0][0], pads) if pads else None
        self.bound(*envs[0].action_spec)

        rate = envs[0].control_freq
        sensors = {"image": Stream("image", self._likeness.camera.shape, "uint8", rate=rate)}
        for stream, pad in self._pads.items():
            sensors[stream] = Stream("touch", (3, *pad.grid), unit="N", rate=rate)
        if proprioception:
            sensors["proprioception"] = Stream("state", _joint_state(envs[0]).shape, rate=rate)
        self.declare(sensors, self.action_stream(), window or Window())

    def edit(self, scene: ElementTree.Element) -> None:
        """Change the scene's MJCF before it is compiled."""

    def action_stream(self) -> Stream:
        env, meaning = self.envs[0], None
        if self._loop:
            parts = [(r.part_controllers["right"], r.gripper["right"]) for r in env.robots]
            scale = [float(x) for arm, hand in parts for x in (*arm.output_max, *[1] * hand.dof)]
            meaning = ActionMeaning("cartesian", "delta", "base", "axis_angle", tuple(scale))
        return Stream("action", (env.action_dim,), rate=env.control_freq, meaning=meaning)

    def judge(self, env: Any, reward: float, done: bool) -> tuple[float, bool, bool]:
        """The reward, success and termination of a step, given robosuite's verdict on it."""
        success = bool(env._check_success())
        return reward, success, done or (success and self._success_ends)

    def restart(self, i: int) -> None:
        self.envs[i].rng = self.rngs[i]
        self.envs[i].reset()

    def advance(self, action: np.ndarray) -> None:
        if self._loop is None:
            return super().advance(action)
        self._loop.step(action := self.rescale(action))
        for i, env in enumerate(self.envs):
            self.record(i, *self.judge(env, *env._post_action(action[i])[:2]), False)

    def apply(self, i: int, action: np.ndarray) -> tuple[float, bool, bool, bool]:
        _, reward, done, _ = self.envs[i].step(action)
        return *self.judge(self.envs[i], reward, done), False

    def check(self) -> None:
        for episode, (_, data) in zip(self.episodes, self.simulations, strict=True):
            if data.warning.number.any():
                raise RuntimeError(f"the simulation diverged in episode {episode}")

    def sense(self, ids: np.ndarray, first: bool) -> Readings:
        readings = {"image": self._likeness.draw(ids, self.rngs)}
        if self._touch:
            maps = self._touch.read_all([self.simulations[i][1] for i in ids])
            readings |= zip(self._pads, maps.swapaxes(0, 1), strict=True)
        if "proprioception" in self.schema:
            readings["proprioception"] = np.array([_joint_state(self.envs[i]) for i in ids])
        return {name: values[:, None] for name, values in readings.items()}

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | {
            "environment": self.name,
            "robosuite": import_robosuite().__version__,
        }

    def _build(self, name: str, robots: str | Sequence[str], options: dict[str, Any]) -> Any:
        robosuite = import_robosuite()
        known = robosuite.environments.base.REGISTERED_ENVS
        if (name := import_prefix(name)) not in known:
            raise unknown("robosuite environment", name, known)
        for robot in [robots] if isinstance(robots, str) else robots:
            if robot not in robosuite.robots.ROBOT_CLASS_MAPPING:
                raise unknown("robot", robot, robosuite.robots.ROBOT_CLASS_MAPPING)
        for key, value in FIXED_OPTIONS.items():
            require(options.get(key, value) == value, f"the option {key} can only be {value}")

        def prepare(xml: str) -> str:
            scene = ElementTree.fromstring(known[name].edit_model_xml(env, xml))
            disable_multiccd(scene)
            lighten(scene)
            self.edit(scene)
            return ElementTree.tostring(scene, encoding="unicode")

        # The constructor compiles the scene, so the hook must be in place before it runs.
        env = known[name].__new__(known[name])
        env.edit_model_xml = prepare
        try:
            # Each robot is also compiled alone, and MuJoCo refuses some of their visual meshes.
            with patch.object(robosuite.models.base.MujocoXML, "get_model", compile_lightened):
                env.__init__(robots=robots, **deepcopy(options) | FIXED_OPTIONS)
        except (TypeError, ValueError, AssertionError) as error:
            raise InputError(f"robosuite cannot build {name}: {error}") from error
        if type(env).__module__.startswith("robosuite."):  # a user's reward may read them
            for observable in env._observables.values():
                observable.set_enabled(False)
        return env


def _joint_state(env: Any) -> np.ndarray:
    """The positions of all robots' and grippers' joints, and then their velocities."""
    model, data = env.sim.model._model, env.sim.data._data
    joints = [j for r in env.robots for js in r._ref_joints_indexes_dict.values() for j in js]
    state = data.qpos[model.jnt_qposadr[joints]], data.qvel[model.jnt_dofadr[joints]]
    return np.concatenate(state, dtype=np.float32)
