"""Random steps of a task on one core, resets included, beside public environments."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

import vtdata.sim
from benchmarks.timing import Result, race_calls

Step = Callable[[], Any]
SECONDS = 3.0  # for each side: there are many cases


def race_steps(
    name: str,
    peers: Mapping[str, Step],
    sizes: Sequence[int] = (1, 32),
    note: str = "",
    label: str = "",
    **options: Any,
) -> Iterator[Result]:
    """The task `name` at each `num_envs` in `sizes` against each peer.

    `label` starts the name of each case, and `options` go to the task.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for num_envs in sizes:
            step = task_stepper(vtdata.sim.make(name, num_envs, **options))
            case = f"{label} num_envs={num_envs}".lstrip()
            for peer, peer_step in peers.items():
                ours, theirs = race_calls(step, peer_step, seconds=SECONDS)
                yield Result(case, "steps/s", num_envs * ours, peer, theirs, note)
    finally:
        torch.set_num_threads(threads)


def task_stepper(task: vtdata.sim.Task) -> Step:
    """Each call takes one random step in every simulation, and resets those that end."""
    observation, shape = task.reset(), task.action_spec.shape

    def step() -> None:
        nonlocal observation
        action = torch.empty(shape).uniform_(-1, 1)  # `rand_action` would take a tenth of a step
        _, observation = task.step_and_maybe_reset(observation.set("action", action))

    return step


def gym_stepper(env: Any, observe: Step | None = None) -> Step:
    """The same for anything with Gymnasium's `reset`, `step` and `action_space`.

    `observe` is called after each step, for a peer whose step does not draw its image.
    """
    env.reset(seed=0)

    def step() -> None:
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if observe:
            observe()
        if terminated or truncated:
            env.reset()

    return step
