"""Scores a policy on episodes that no other stage sees."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jsonargparse import Namespace
from tensordict import TensorDictBase, stack
from torchmetrics import Metric
from tqdm import tqdm

from modules.artifact import load
from modules.metrics.force import ForceInteraction
from modules.metrics.success import SuccessRate
from modules.rl.policy import Policy
from pipelines.diagnosis import diagnose
from pipelines.film import save_touch_film
from pipelines.pictures import save_figure, save_video
from pipelines.stages.attention import attention_figures
from pipelines.stages.embeddings import embedding_figures
from pipelines.stages.perturbations import Fault, dropped, noisy, swapped
from pipelines.stages.stage import Stage
from vtdata.episode import Episode
from vtdata.errors import require, require_positive
from vtdata.sim.rollout import Behaviour, play
from vtdata.sim.task import Task, TaskFactory
from vtdata.window import Window

FILMED, TRACED = 10, 4


class Evaluate(Stage):
    """Reports success and the force interaction with 95% intervals, and draws what it saw.

    Each entry of `swap`, `drop`, `noise` and `shift` scores the mean action again on the same
    episodes. Sensors that the policy does not read are passed over.

    Args:
        policy: The folder of a frozen policy.
        task: The task to run.
        episodes: How many to score.
        swap: Sensors that show another episode, one at a time.
        drop: Sensors that give only their mean reading, one at a time.
        noise: By sensor, Gaussian noise to add, in standard deviations of its pretraining data.
        shift: Other tasks, by a label. In a recipe, each may be just the arguments in which it
            differs from `task`: `{rough: {friction: 1}}`.
        seed: Chooses the episodes, among those set apart for testing.
        num_envs: How many simulations step together.
    """

    def __init__(
        self,
        policy: Path,
        task: TaskFactory,
        episodes: int = 200,
        swap: list[str] | None = None,
        drop: list[str] | None = None,
        noise: dict[str, float] | None = None,
        shift: dict[str, TaskFactory] | None = None,
        seed: int = 0,
        num_envs: int = 25,
    ) -> None:
        require_positive(episodes=episodes)
        require(not swap or num_envs > 1, "swap needs num_envs of 2 or more")
        self.path, self.task, self.episodes, self.seed = policy, task(num_envs), episodes, seed
        self.swap, self.drop, self.noise = swap or [], drop or [], noise or {}
        self.task.schema.sensors.select([*self.swap, *self.drop, *self.noise])
        require_positive(**{f"the noise of {name}": x for name, x in self.noise.items()})
        self.shifted = {label: make(num_envs) for label, make in (shift or {}).items()}

    @classmethod
    def complete(cls, body: dict[str, Any], seed: int, trainer: dict[str, Any]) -> dict[str, Any]:
        task, shift = body.get("task"), body.get("shift")
        if isinstance(task, dict) and isinstance(shift, dict):
            body = body | {"shift": {label: _changed(task, x) for label, x in shift.items()}}
        return super().complete(body, seed, trainer)

    @classmethod
    def parse(cls, body: dict[str, Any], where: str) -> Namespace:
        if isinstance(shift := body.get("shift"), dict):  # so that a fault is named in its task
            diagnose(shift, dict.fromkeys(shift, TaskFactory), f"{where}.shift")
        return super().parse(body, where)

    @torch.no_grad()
    def run(self, out: Path) -> dict[str, Any]:
        policy = load(self.path)
        require("action" in policy.schema, f"{self.path} holds an encoder, not a policy")
        history = {
            name: n for name, n in policy.window.history.items() if name in policy.schema.sensors
        }
        for task in (self.task, *self.shifted.values()):
            task.configure(Window(history), policy.repeat)
            task.require_fits(policy.schema, policy.window, policy.provenance)
        metrics = self._study(policy, out)
        for label, task, behaviour in self._variants(policy):
            success = SuccessRate()
            for episode in self._play(task, behaviour, label):
                success.update(torch.tensor(episode.info["success"]))
            metrics |= _named(f"{label}_success_rate", success)
        return metrics

    def _study(self, policy: Policy, out: Path) -> dict[str, Any]:
        """The metrics and pictures of the mean action in the task as it is."""
        seen: list[TensorDictBase] = []  # by the simulations that run the first episodes

        def watched(observation: TensorDictBase) -> torch.Tensor:
            if len(seen) * self.task.repeat < self.task.max_steps:
                seen.append(observation.select(*policy.schema.sensors)[:TRACED].clone())
            return policy(observation)

        success, force, returns, lengths = SuccessRate(), ForceInteraction(), [], []
        wrenches = self.task.schema.of_kind("wrench")
        filmed: list[Episode] = []
        for episode in self._play(self.task, watched, "mean action"):
            success.update(torch.tensor(episode.info["success"]))
            if wrenches:
                force.update(*(torch.tensor(episode[name]) for name in wrenches))
            returns.append(float(episode["reward"].sum()))
            lengths.append(len(episode["action"]))
            filmed += [episode] if len(filmed) < FILMED else []

        self._film(filmed, out)
        traced = [x[:length] for x, length in zip(stack(seen, 1), lengths, strict=False)]
        figures = attention_figures(policy, traced[0]) | embedding_figures(policy, traced)
        for caption, figure in figures.items():
            save_figure(out, caption, figure)
        steps = float(np.mean(lengths)) * self.task.repeat
        metrics = _named("success_rate", success) | {"episodes": self.episodes}
        metrics |= {"return": float(np.mean(returns)), "episode_steps": steps}
        return metrics | (_named("force_interaction", force) if wrenches else {})

    def _film(self, episodes: list[Episode], out: Path) -> None:
        schema = self.task.schema
        cameras = list(schema.of_kind("image"))
        if any(stream.is_taxel_map for stream in schema.values()):
            for camera in [*cameras] or (None,):
                save_touch_film(out, episodes, schema, camera)
            return
        for name in cameras:
            caption = f"{name} in the first {len(episodes)} test episodes, under the mean action"
            save_video(out, caption, [episode[name] for episode in episodes], self.task.period)

    def _variants(self, policy: Policy) -> Iterator[tuple[str, Task, Behaviour]]:
        """The other conditions to score, each with its label."""
        normaliser = policy.encoder.normaliser
        faults: list[tuple[str, str, Fault]] = [
            *(("swapped", name, swapped) for name in self.swap),
            *(("dropped", name, partial(dropped, normaliser, name)) for name in self.drop),
            *(
                ("noisy", name, partial(noisy, normaliser, name, sigma, self.task.rngs))
                for name, sigma in self.noise.items()
            ),
        ]

        def impaired(name: str, fault: Fault, observation: TensorDictBase) -> torch.Tensor:
            return policy(observation.copy().set(name, fault(observation[name])))

        yield "sampled", self.task, partial(policy, sample=True)
        for kind, name, fault in faults:
            if name in policy.schema:
                yield f"{kind}_{name}", self.task, partial(impaired, name, fault)
        for label, task in self.shifted.items():
            yield f"shifted_{label}", task, policy

    def _play(self, task: Task, behaviour: Behaviour, label: str) -> Iterator[Episode]:
        torch.manual_seed(self.seed)
        task.reseed(self.seed, "test")
        episodes = islice(play(task, behaviour), self.episodes)
        return iter(
            tqdm(episodes, label, self.episodes, leave=False, unit=" episodes", mininterval=0.5)
        )


def _changed(task: dict[str, Any], changes: Any) -> Any:
    """A task's config with other arguments, unless `changes` is a whole task already."""
    if not isinstance(changes, dict) or "class_path" in changes:
        return changes
    return task | {"init_args": (task.get("init_args") or {}) | changes}


def _named(name: str, metric: Metric) -> dict[str, float]:
    value, low, high = metric.compute().tolist()
    return {name: value, f"{name}_low": low, f"{name}_high": high}
