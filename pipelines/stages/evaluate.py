"""Scores a policy on episodes that no other stage sees."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase
from tqdm import tqdm

from modules.artifact import load
from modules.metrics.success import SuccessRate
from pipelines.pictures import save_video
from pipelines.stages.stage import Stage
from vtdata.episode import Episode
from vtdata.errors import require, require_positive
from vtdata.sim.rollout import Behaviour, play
from vtdata.sim.task import TaskFactory

FILMED = 10


class Evaluate(Stage):
    """Reports the success of the mean action and of sampled actions, with 95% intervals.

    Args:
        policy: The folder of a frozen policy.
        task: The task to run.
        episodes: How many to score.
        swap: Sensors to test the policy's reliance on. For each, the mean action is scored again
            while that sensor shows another episode.
        seed: Chooses the episodes, among those set apart for testing.
        num_envs: How many simulations step together.
    """

    def __init__(
        self,
        policy: Path,
        task: TaskFactory,
        episodes: int = 200,
        swap: list[str] | None = None,
        seed: int = 0,
        num_envs: int = 25,
    ) -> None:
        require_positive(episodes=episodes)
        require(not swap or num_envs > 1, "swap needs num_envs of 2 or more")
        self.path, self.task, self.episodes, self.seed = policy, task(num_envs), episodes, seed
        self.swap = list(self.task.schema.sensors.select(swap or ()))

    @torch.no_grad()
    def run(self, out: Path) -> dict[str, Any]:
        policy = load(self.path)
        require("action" in policy.schema, f"{self.path} holds an encoder, not a policy")
        self.task.require_fits(policy.schema, policy.window, policy.provenance)

        def swapped(name: str, observation: TensorDictBase) -> torch.Tensor:
            return policy(observation.copy().set(name, observation[name].roll(1, dims=0)))

        success, returns, lengths = SuccessRate(), [], []
        filmed: list[Episode] = []
        for episode in self._play(policy, "mean action"):
            success.update(torch.tensor(episode.info["success"]))
            returns.append(float(episode["reward"].sum()))
            lengths.append(len(episode["action"]))
            filmed += [episode] if len(filmed) < FILMED else []
        for name, stream in self.task.schema.items():
            if stream.kind == "image":
                caption = f"{name} in the first {len(filmed)} test episodes, under the mean action"
                save_video(out, caption, [episode[name] for episode in filmed], self.task.period)

        metrics = _named("success_rate", success) | {"episodes": self.episodes}
        metrics |= {"return": float(np.mean(returns)), "episode_steps": float(np.mean(lengths))}
        variants: dict[str, Behaviour] = {"sampled": partial(policy, sample=True)}
        variants |= {f"swapped_{name}": partial(swapped, name) for name in self.swap}
        for label, behaviour in variants.items():
            success.reset()
            success.update(torch.tensor([e.info["success"] for e in self._play(behaviour, label)]))
            metrics |= _named(f"{label}_success_rate", success)
        return metrics

    def _play(self, behaviour: Behaviour, label: str) -> Iterator[Episode]:
        torch.manual_seed(self.seed)
        self.task.reseed(self.seed, "test")
        episodes = islice(play(self.task, behaviour), self.episodes)
        return iter(
            tqdm(episodes, label, self.episodes, leave=False, unit=" episodes", mininterval=0.5)
        )


def _named(name: str, success: SuccessRate) -> dict[str, float]:
    rate, low, high = success.compute().tolist()
    return {name: rate, f"{name}_low": low, f"{name}_high": high}
