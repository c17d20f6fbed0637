"""Steps with a 64×64 camera on one core, beside panda-gym's PandaPush."""

from collections.abc import Callable, Iterator

import gymnasium
import panda_gym  # noqa: F401 (registers its tasks)
import torch

import vtdata.sim
from benchmarks.timing import Result, race_calls


def run() -> Iterator[Result]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    peer = _panda_gym()
    for num_envs in (32, 1, 320):
        ours, theirs = race_calls(_ours(num_envs), peer)
        yield Result(f"num_envs={num_envs}", "steps/s", num_envs * ours, "panda-gym", theirs)
    torch.set_num_threads(threads)


def _ours(num_envs: int) -> Callable[[], None]:
    task = vtdata.sim.make("peg", num_envs)
    observation = task.reset()

    def step() -> None:
        nonlocal observation
        _, observation = task.step_and_maybe_reset(task.rand_action(observation))

    return step


def _panda_gym() -> Callable[[], None]:
    env = gymnasium.make("PandaPush-v3", render_width=64, render_height=64)
    env.reset(seed=0)

    def step() -> None:
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        env.render()
        if terminated or truncated:
            env.reset()

    return step
