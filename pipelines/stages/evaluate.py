"""Scores a policy on episodes that no other stage sees."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from jsonargparse import Namespace
from tensordict import TensorDictBase, stack
from tqdm import tqdm

from modules.acting import Acting, Runner
from modules.artifact import load
from modules.metrics.force import ForceInteraction
from pipelines.diagnosis import diagnose
from pipelines.film import save_films
from pipelines.pictures import save_figure
from pipelines.stages.attention import attention_figures
from pipelines.stages.embeddings import embedding_figures
from pipelines.stages.forces import force_figures
from pipelines.stages.perturbations import Fault, Impaired, dropped, noisy, normaliser_of, swapped
from pipelines.stages.scores import Scores, with_interval
from pipelines.stages.stage import Stage
from vtdata.episode import Episode
from vtdata.errors import require, require_positive
from vtdata.sim.rollout import play
from vtdata.sim.task import Task, TaskFactory
from vtdata.window import Window

if TYPE_CHECKING:  # artifacts load these, and these lines put their code into the stage's key
    from modules.imitation.policy import DiffusionPolicy  # noqa: F401
    from modules.imitation.reactive import ReactivePolicy  # noqa: F401
    from modules.resipolicy.policy import ResiPolicy  # noqa: F401
    from modules.rl.policy import Policy  # noqa: F401

FILMED, TRACED = 10, 4


class Evaluate(Stage):
    """Reports success, the task's findings and the force interaction, and draws what it saw.

    A finding that is true or false is reported as `<name>_rate`, and a number as its mean, each
    with its 95% interval. Each entry of `swap`, `drop`, `noise` and `shift` scores the policy again
    on the same episodes. Sensors that the policy does not read are passed over.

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
        require(isinstance(policy, Acting), f"{self.path} holds an encoder, not a policy")
        history = {
            name: n for name, n in policy.window.history.items() if name in policy.schema.sensors
        }
        for task in (self.task, *self.shifted.values()):
            task.configure(Window(history), policy.repeat)
            task.require_fits(policy.schema, policy.window, policy.provenance)
        metrics, first = self._study(policy, out)
        conditions = {"the task as it is": first}
        for label, task, runner in self._variants(policy):
            scores, first = Scores(), []
            for episode in self._play(task, runner, label):
                scores.update(episode.info)
                first += [episode] if len(first) < TRACED else []
            metrics |= scores.compute(f"{label}_")
            if task is not self.task:
                conditions[label.removeprefix("shifted_")] = first
        for caption, figure in force_figures(conditions, self.task.schema).items():
            save_figure(out, caption, figure)
        return metrics

    def _study(self, policy: Acting, out: Path) -> tuple[dict[str, Any], list[Episode]]:
        """The metrics and the first episodes of the task as it is, whose pictures it saves."""
        seen: list[TensorDictBase] = []  # by the simulations that run the first episodes

        def watch(observation: TensorDictBase) -> None:
            if len(seen) * self.task.repeat < self.task.max_steps:
                seen.append(observation.select(*policy.schema.sensors)[:TRACED].clone())

        scores, force, returns, lengths = Scores(), ForceInteraction(), [], []
        wrenches = self.task.schema.of_kind("wrench")
        filmed: list[Episode] = []
        for episode in self._play(self.task, policy.runner(self.task.num_envs), "scoring", watch):
            scores.update(episode.info)
            if wrenches:
                force.update(*(torch.tensor(episode[name]) for name in wrenches))
            returns.append(float(episode["reward"].sum()))
            lengths.append(len(episode["action"]))
            filmed += [episode] if len(filmed) < FILMED else []

        save_films(out, filmed, self.task.schema, self.task.period)
        traced = [x[:length] for x, length in zip(stack(seen, 1), lengths, strict=False)]
        figures = attention_figures(policy, traced[0]) | embedding_figures(policy, traced)
        for caption, figure in figures.items():
            save_figure(out, caption, figure)
        steps = float(np.mean(lengths)) * self.task.repeat
        metrics = scores.compute() | {"episodes": self.episodes}
        metrics |= {"return": float(np.mean(returns)), "episode_steps": steps}
        return metrics | (with_interval("force_interaction", force) if wrenches else {}), filmed

    def _variants(self, policy: Acting) -> Iterator[tuple[str, Task, Runner]]:
        """The other conditions to score, each with its label."""
        count = self.task.num_envs
        for label, runner in policy.other_runners(count).items():
            yield label, self.task, runner
        for kind, name, fault in self._faults(policy):
            yield f"{kind}_{name}", self.task, Impaired(policy.runner(count), name, fault)
        for label, task in self.shifted.items():
            yield f"shifted_{label}", task, policy.runner(count)

    def _faults(self, policy: Acting) -> Iterator[tuple[str, str, Fault]]:
        is_read, rngs = policy.schema.__contains__, self.task.rngs
        for name in filter(is_read, self.swap):
            yield "swapped", name, swapped
        for name in filter(is_read, self.drop):
            yield "dropped", name, partial(dropped, normaliser_of(policy, name), name)
        for name in filter(is_read, self.noise):
            normaliser = normaliser_of(policy, name)
            yield "noisy", name, partial(noisy, normaliser, name, self.noise[name], rngs)

    def _play(
        self,
        task: Task,
        runner: Runner,
        label: str,
        watch: Callable[[TensorDictBase], None] = lambda _: None,
    ) -> Iterator[Episode]:
        def behaviour(observation: TensorDictBase) -> torch.Tensor:
            watch(observation)
            if len(new := np.flatnonzero(task.steps == 0)):
                # Spawning leaves the episode's own draws as they are under any other policy.
                runner.reset(new, [task.rngs[i].spawn(1)[0] for i in new])
            return runner(observation)

        torch.manual_seed(self.seed)
        task.reseed(self.seed, "test")
        task.reflex = runner.reflex
        episodes = islice(play(task, behaviour), self.episodes)
        return iter(
            tqdm(episodes, label, self.episodes, leave=False, unit=" episodes", mininterval=0.5)
        )


def _changed(task: dict[str, Any], changes: Any) -> Any:
    """A task's config with other arguments, unless `changes` is a whole task already."""
    if not isinstance(changes, dict) or "class_path" in changes:
        return changes
    return task | {"init_args": (task.get("init_args") or {}) | changes}
