"""Runs a policy in a task and gives back whole episodes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase

from vtdata.episode import Episode
from vtdata.sim.task import Task

Behaviour = Callable[[TensorDictBase], np.ndarray | torch.Tensor]
"""Maps a batch of observations to actions."""


class RandomWalk:
    """Uniform actions, of which a share carries into the next step so that the robot travels.

    They are drawn from each episode's own generator.
    """

    def __init__(self, task: Task, momentum: float = 0.5) -> None:
        self._task, self._momentum = task, momentum
        self._last = np.zeros((task.num_envs, *task.schema["action"].shape))

    def __call__(self, observation: TensorDictBase) -> np.ndarray:
        self._last[self._task.steps == 0] = 0
        fresh = np.array([rng.uniform(-1, 1, self._last.shape[1:]) for rng in self._task.rngs])
        self._last = (self._momentum * self._last + fresh).clip(-1, 1)
        return self._last


def play(task: Task, behaviour: Behaviour) -> Iterator[Episode]:
    """Episodes without end, in the order of their numbers and not of their finishing.

    So the first n are the same for any `num_envs`, and short episodes are not favoured.
    """
    first = task.next_episode
    finished: dict[int, Episode] = {}
    running: list[dict[str, list[np.ndarray]]] = [defaultdict(list) for _ in range(task.num_envs)]

    def record(ids: np.ndarray, readings: dict[str, np.ndarray]) -> None:
        for name, values in readings.items():
            for i, value in zip(ids, values, strict=True):
                running[i][name].append(value.copy())  # a view would keep the whole batch alive

    everyone = np.arange(task.num_envs)
    observation = task.reset()
    record(everyone, task.readings)
    for number in count(first):
        while number not in finished:
            action = torch.as_tensor(behaviour(observation)).to("cpu", torch.float32)
            step = task.step(observation.set("action", action))
            results = {name: step["next", name] for name in ("reward", "terminated", "truncated")}
            record(everyone, task.readings | {"action": action.numpy()[:, None]})
            record(everyone, {name: values.numpy() for name, values in results.items()})

            ended = np.flatnonzero(step["next", "done"].numpy())
            for i in ended:
                info = {"success": bool(task.success[i]), **task.findings(int(i))}
                finished[task.episodes[i]] = _episode(task, running[i], info)
                running[i].clear()
            observation = task.maybe_reset(task.step_mdp(step))
            if len(ended):
                record(ended, task.readings)
        yield finished.pop(number)


def _episode(task: Task, chunks: dict[str, list[np.ndarray]], info: dict[str, Any]) -> Episode:
    """Sensors span T + 1 moments evenly. An action and its results bear the time it was chosen."""
    readings = {name: np.concatenate(chunks[name]) for name in task.schema}
    steps, sensors = len(readings["action"]), task.schema.sensors
    duration = steps * round(1e9 * task.period)
    clocks = {
        name: np.arange(len(values)) * duration // (len(values) - 1 if name in sensors else steps)
        for name, values in readings.items()
    }
    return Episode(readings, clocks, info)
