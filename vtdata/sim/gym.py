"""Our tasks as Gymnasium environments. Importing this registers `visuotactile/Peg-v0` and so on."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase

from vtdata.errors import import_extra, require, unknown
from vtdata.sim import TASKS, make

if TYPE_CHECKING:
    import gymnasium
else:
    gymnasium = import_extra("gymnasium", "gymnasium")

Arrays = dict[str, np.ndarray]
Info = dict[str, Any]


class TaskVectorEnv(gymnasium.vector.VectorEnv):
    """A task's own batch as a vector environment.

    Args:
        task: A name in `TASKS`.
        num_envs: How many simulations step together.
        render_mode: With "rgb_array", `render` gives the camera's latest images.
        autoreset_mode: When an ended episode gives way to the next, as in `SyncVectorEnv`.
        options: The arguments of the task's class.
    """

    def __init__(
        self,
        task: str,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: "str | gymnasium.vector.AutoresetMode" = "NextStep",
        **options: Any,
    ) -> None:
        modes = {mode.value: mode for mode in gymnasium.vector.AutoresetMode}
        self._mode = getattr(autoreset_mode, "value", autoreset_mode)
        if self._mode not in modes:
            raise unknown("autoreset mode", self._mode, modes)
        self.task, self.num_envs = make(task, num_envs, **options), num_envs
        self._cameras = list(self.task.schema.of_kind("image"))
        if render_mode not in (None, "rgb_array"):
            raise unknown("render mode", render_mode, ["rgb_array"])
        require(not render_mode or bool(self._cameras), f"{task} has no image to render")
        self.render_mode = render_mode
        self.metadata = {
            "render_modes": ["rgb_array"] if self._cameras else [],
            "render_fps": round(1 / self.task.period),
            "autoreset_mode": modes[self._mode],
        }

        sensors, batch = self.task.schema.sensors, gymnasium.vector.utils.batch_space
        shapes = self.task.window.shapes(sensors)
        self.single_observation_space = gymnasium.spaces.Dict(
            {name: _unbounded(shape, sensors[name].dtype) for name, shape in shapes.items()}
        )
        self.single_action_space = gymnasium.spaces.Box(-1, 1, self.task.schema["action"].shape)
        self.observation_space = batch(self.single_observation_space, num_envs)
        self.action_space = batch(self.single_action_space, num_envs)
        self._latest: Arrays = {}
        self._ended = np.zeros(num_envs, bool)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Arrays, Info]:
        """Start the next episodes: the first of `seed`, if one is given.

        `options["reset_mask"]` chooses among the simulations.
        """
        if seed is not None or not self._latest:
            super().reset(seed=seed)
            self.task.reseed(int(self.np_random.integers(2**63)) if seed is None else seed)
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs)), bool)
        require(chosen.shape == (self.num_envs,), "reset_mask needs a flag for each simulation")
        require(bool(self._latest) or bool(chosen.all()), "the first reset must be of all")
        self._restart(chosen)
        return self._observation(), {}

    def step(self, actions: Any) -> tuple[Arrays, np.ndarray, np.ndarray, np.ndarray, Info]:
        require(bool(self._latest), "call reset before step")
        require(self._mode == "NextStep" or not self._ended.any(), "reset the episodes that ended")
        action, shape = torch.tensor(np.asarray(actions, np.float32)), self.action_space.shape
        require(action.shape == shape, f"actions must be {shape}, not {tuple(action.shape)}")
        result = self.task.step(TensorDict({"action": action}, self.task.batch_size))["next"]
        self._latest = self._sensed(result)

        # A batch steps as one, so simulations that are due a reset step too, and that is discarded.
        live = ~self._ended
        reward, terminated, truncated = (
            result[name].numpy()[:, 0] * live for name in ("reward", "terminated", "truncated")
        )
        info: Info = {"is_success": self.task.success & live, "_is_success": live}
        self._restart(self._ended.copy())
        self._ended = terminated | truncated
        if self._mode == "SameStep" and self._ended.any():
            info = self._finish(info["is_success"])
        return self._observation(), reward.astype(float), terminated, truncated, info

    def render(self) -> Any:
        if not (self.render_mode and self._latest):
            return None
        name = self._cameras[0]
        images = self._latest[name][:, -1] if self.task.window.axis(name) else self._latest[name]
        return tuple(images.copy())

    def close_extras(self, **_: Any) -> None:
        self.task.close(raise_if_closed=False)

    def _finish(self, success: np.ndarray) -> Info:
        """Restart the episodes that ended, and give an info that holds how they did."""
        ended, final = self._ended.copy(), np.full(self.num_envs, None)
        for i in np.flatnonzero(ended):
            final[i] = {name: x[i].copy() for name, x in self._latest.items()}
        self._restart(ended)
        return {
            "is_success": success & ~ended,
            "_is_success": ~ended,
            "final_obs": final,
            "_final_obs": ended,
            "final_info": {"is_success": success & ended, "_is_success": ended.copy()},
            "_final_info": ended.copy(),
        }

    def _restart(self, chosen: np.ndarray) -> None:
        if chosen.any():
            mask = TensorDict({"_reset": torch.tensor(chosen[:, None])}, self.task.batch_size)
            fresh = self._sensed(self.task.reset(mask))
            for name, old in self._latest.items():
                kept = np.expand_dims(~chosen, tuple(range(1, old.ndim)))
                fresh[name] = np.where(kept, old, fresh[name])
            self._latest, self._ended = fresh, self._ended & ~chosen

    def _sensed(self, result: TensorDictBase) -> Arrays:
        return {name: result[name].numpy() for name in self.task.schema.sensors}

    def _observation(self) -> Arrays:
        """A copy, since the task's frame stacks are built from these arrays."""
        return {name: x.copy() for name, x in self._latest.items()}


class TaskEnv(gymnasium.Env):
    """One simulation of a task.

    Args:
        task: A name in `TASKS`.
        render_mode: With "rgb_array", `render` gives the camera's latest image.
        options: The arguments of the task's class.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, task: str, render_mode: str | None = None, **options: Any) -> None:
        self._batch = batch = TaskVectorEnv(task, 1, render_mode, "Disabled", **options)
        self.task, self.render_mode = batch.task, render_mode
        self.metadata = {key: batch.metadata[key] for key in ("render_modes", "render_fps")}
        self.observation_space = batch.single_observation_space
        self.action_space = batch.single_action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Arrays, Info]:
        super().reset(seed=seed)
        observation, _ = self._batch.reset(seed=seed)
        return {name: x[0] for name, x in observation.items()}, {}

    def step(self, action: Any) -> tuple[Arrays, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self._batch.step([action])
        ends = bool(terminated[0]), bool(truncated[0])
        info = {"is_success": bool(info["is_success"][0])}
        return {name: x[0] for name, x in observation.items()}, float(reward[0]), *ends, info

    def render(self) -> Any:
        return (self._batch.render() or [None])[0]

    def close(self) -> None:
        self._batch.close()


def _unbounded(shape: tuple[int, ...], dtype: Any) -> "gymnasium.spaces.Box":
    if np.issubdtype(dtype, np.integer):
        return gymnasium.spaces.Box(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    return gymnasium.spaces.Box(-np.inf, np.inf, shape, dtype)


for _name in TASKS:
    gymnasium.register(
        f"visuotactile/{_name.title().replace('_', '')}-v0",
        entry_point=f"{__name__}:TaskEnv",
        vector_entry_point=f"{__name__}:TaskVectorEnv",
        kwargs={"task": _name},
    )
