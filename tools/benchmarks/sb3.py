"""Stable-Baselines3, set up to do the same work as ours."""

from typing import Any

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv

from vtdata.sim import Task

ACTIONS = spaces.Box(-1, 1, (4,))


def sac(policy: Any, env: Any, **options: Any) -> stable_baselines3.SAC:
    model = stable_baselines3.SAC(
        policy, env, buffer_size=20_000, batch_size=256, device="cpu", seed=0, **options
    )
    model.set_logger(Logger(None, []))
    return model


class Features(BaseFeaturesExtractor):
    """Any network, as a feature extractor."""

    def __init__(self, space: spaces.Space[Any], network: torch.nn.Module, size: int = 128) -> None:
        super().__init__(space, size)
        self.network = network

    def forward(self, observation: Any) -> torch.Tensor:
        return self.network(observation)


class Batched(VecEnv):
    """One of our tasks, so that the peer gets the same fast simulator."""

    def __init__(self, task: Task) -> None:
        self._task = task
        boxes: dict[str, spaces.Space[Any]] = {
            # Flat, or Stable-Baselines3 would reorder the image's axes.
            name: spaces.Box(0, 255, (spec[0].shape.numel(),), np.uint8)
            if spec.dtype == torch.uint8
            else spaces.Box(-np.inf, np.inf, spec.shape[1:])
            for name, spec in task.observation_spec.items()
        }
        self._shapes = {name: box.shape or () for name, box in boxes.items()}
        super().__init__(
            task.num_envs, spaces.Dict(boxes), spaces.Box(-1, 1, task.schema["action"].shape)
        )

    def reset(self) -> dict[str, np.ndarray]:
        self._latest = self._task.reset()
        return self._arrays(self._latest)

    def step_async(self, actions: np.ndarray) -> None:
        self._latest["action"] = torch.from_numpy(actions)

    def step_wait(self) -> Any:
        step, self._latest = self._task.step_and_maybe_reset(self._latest)
        after, last = step["next"], self._arrays(step["next"])
        reward, done, truncated = (after[k][:, 0].numpy() for k in ("reward", "done", "truncated"))
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": cut} for cut in truncated]
        for i in np.flatnonzero(done):
            infos[i]["terminal_observation"] = {name: x[i] for name, x in last.items()}
        return self._arrays(self._latest), reward, done, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    def _unused(self, *_: Any, **__: Any) -> Any:
        return [False] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = _unused

    def _arrays(self, step: Any) -> dict[str, np.ndarray]:
        return {name: step[name].numpy().reshape(-1, *s) for name, s in self._shapes.items()}
