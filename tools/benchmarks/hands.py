"""The Shadow hand with a 64×64 camera and touch on one core, beside gymnasium-robotics'."""

import os
from collections.abc import Iterator

import gymnasium
import gymnasium_robotics  # noqa: F401 (registers its tasks)

from benchmarks.stepping import gym_stepper, race_steps
from benchmarks.timing import Result
from vtdata.sim.adapters.compatibility import bridge_joint_types

PUBLIC = {"pen": "PenRotate", "block": "BlockRotateZ", "egg": "EggRotate"}


def run() -> Iterator[Result]:
    os.environ.setdefault("MUJOCO_GL", "egl")
    os.environ.setdefault("LP_NUM_THREADS", "0")  # software OpenGL would take every core
    bridge_joint_types()

    for name, public in PUBLIC.items():
        for plain in (False, True):
            with _public(public, plain) as env:
                peer = "gymnasium-robotics" + (" without shadows or MSAA" if plain else "")
                yield from race_steps(name, {peer: gym_stepper(env, env.render)}, label=name)


def _public(name: str, plain: bool) -> gymnasium.Env:
    env = gymnasium.make(
        f"HandManipulate{name}_ContinuousTouchSensors-v1",
        render_mode="rgb_array",
        width=64,
        height=64,
    )
    if plain:
        quality = env.get_wrapper_attr("model").vis.quality
        quality.shadowsize = quality.offsamples = 0
    return env
