"""robosuite's tasks with a 64×64 camera and touch on one core, beside robosuite as it comes."""

import gc
import os
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from benchmarks.stepping import Step, race_steps
from benchmarks.timing import Result
from vtdata.sim.adapters.compatibility import import_robosuite

PUBLIC = {"door": ("Door", 1), "lift": ("Lift", 1), "two_arm_lift": ("TwoArmLift", 2)}
NOTE = "(our resets are timed; theirs are not, and they have no touch)"


def run() -> Iterator[Result]:
    os.environ.setdefault("LP_NUM_THREADS", "0")  # software OpenGL would take every core
    for name, (public, arms) in PUBLIC.items():
        for plain in (False, True):
            env = _public(public, arms, plain)
            peer = "robosuite" + (" without shadows or MSAA" if plain else "")
            yield from race_steps(name, {peer: _stepper(env)}, (1, 8), NOTE, label=name)
            env.close()
            gc.collect()


def _public(name: str, arms: int, plain: bool) -> Any:
    env = import_robosuite().make(
        name,
        robots=["Panda"] * arms,
        gripper_types="Robotiq85Gripper",
        camera_heights=64,
        camera_widths=64,
        reward_shaping=True,
        ignore_done=True,
        hard_reset=False,
    )
    if plain:
        quality, context = env.sim.model.vis.quality, env.sim._render_context_offscreen
        quality.shadowsize = quality.offsamples = 0
        context.con.free()
        context._set_mujoco_context_and_buffers()
    env.reset()
    # Without this its gripper cannot hold anything.
    env.sim.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MULTICCD)
    return env


def _stepper(env: Any) -> Step:
    rng, (low, high) = np.random.default_rng(0), env.action_spec

    def step() -> None:
        image = env.step(rng.uniform(low, high))[0]["agentview_image"]
        # Once its GL context is lost, as when an older one is freed, it silently draws nothing.
        if mujoco.mjr_getError() or not image.any():
            raise RuntimeError("robosuite's camera has stopped drawing")

    return step
