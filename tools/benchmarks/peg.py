"""Steps with a 64×64 camera on one core, beside panda-gym's PandaPush."""

from collections.abc import Iterator

import gymnasium
import panda_gym  # noqa: F401 (registers its tasks)

from benchmarks.stepping import gym_stepper, race_steps
from benchmarks.timing import Result


def run() -> Iterator[Result]:
    env = gymnasium.make("PandaPush-v3", render_width=64, render_height=64)
    yield from race_steps("peg", {"panda-gym": gym_stepper(env, env.render)}, sizes=(32, 1, 320))
