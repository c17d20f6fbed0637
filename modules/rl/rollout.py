"""The steps between two rounds of on-policy updates."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from tensordict import TensorDictBase
from torch import Tensor
from torchrl.objectives.value.functional import generalized_advantage_estimate

from modules.acceleration import compute_dtype
from modules.nn.encoder import Encoder
from modules.rl.frames import START, Frames
from modules.rl.returns import RewardScale
from vtdata.sim.task import Task


class Rollout:
    """Call `observe`, `choose` and `add` for each of `length` steps, and then `finish`.

    Args:
        task: Where the steps come from.
        encoder: Whose inputs to keep, in the precision of autocast.
        length: The steps of each simulation.
        rewards: How many of an episode's latest rewards go with each observation.
    """

    def __init__(self, task: Task, encoder: Encoder, length: int, rewards: int) -> None:
        self._task, self._length, self._device = task, length, next(encoder.buffers()).device
        capacity = (length + max(task.window.history.values(), default=1)) * task.num_envs
        dtype = compute_dtype(self._device.type)
        self.frames = Frames(encoder, task.schema["action"].rate, capacity, dtype)
        self._now = {"row": torch.full((task.num_envs,), START, device=self._device)}
        self._recent = torch.zeros(task.num_envs, rewards, device=self._device)
        self._columns: dict[str, list[Tensor]] = defaultdict(list)

    def observe(self, observation: TensorDictBase) -> tuple[dict[str, Tensor], Tensor]:
        """Keep an observation. Return it normalised, and the rewards that led up to it."""
        counts = np.array([self._task.steps // self._task.repeat, self._task.episodes])
        step, episode = torch.from_numpy(counts).to(self._device)
        row = self.frames.add(observation, self._now["row"].where(step > 0, START))
        self._recent = self._recent * (step > 0)[:, None]
        self._now = {"row": row, "step": step, "episode": episode, "recent": self._recent}
        return self.frames[row], self._recent

    def choose(self, action: Tensor, log_prob: Tensor, value: Tensor) -> None:
        self._now |= {"action": action, "log_prob": log_prob, "value": value}

    def add(self, after: TensorDictBase, value: Callable[[TensorDictBase, Tensor], Tensor]) -> None:
        """Keep what followed. `value` gives V of raw observations and their latest rewards."""
        self._recent = torch.cat([self._recent, after["reward"].to(self._device)], dim=1)[:, 1:]
        # These episodes go on, but not in this rollout, so no later step gives their value.
        cut = after["truncated"][:, 0] | (len(self._columns["row"]) + 1 == self._length)
        last_value = torch.zeros(len(cut), device=self._device)
        if cut.any():
            last_value[cut] = value(after[cut], self._recent[cut])
        results = {name: after[name][:, 0] for name in ("reward", "terminated", "done")}
        for name, x in (self._now | results | {"cut": cut, "last_value": last_value}).items():
            self._columns[name].append(x)

    def finish(self, scale: RewardScale, gamma: float, gae_lambda: float) -> dict[str, Tensor]:
        """The steps, flat, with scaled rewards, each `advantage`, and the critic's `target`."""
        steps = {name: torch.stack(x, dim=1).to(self._device) for name, x in self._columns.items()}
        self._columns.clear()
        steps["reward"] = scale(steps["reward"], steps["done"])
        steps["next_value"] = steps["last_value"].where(steps["cut"], steps["value"].roll(-1, 1))
        given = ("value", "next_value", "reward", "done", "terminated")
        estimates = generalized_advantage_estimate(
            gamma, gae_lambda, *(steps[name][..., None] for name in given)
        )
        steps["advantage"], steps["target"] = (x[..., 0] for x in estimates)
        return {name: x.flatten(0, 1) for name, x in steps.items()}
