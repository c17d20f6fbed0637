"""robosuite's tasks with a 64×64 camera and touch on one core, beside robosuite as it comes."""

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


def _public(name: str, arms: int, plain: bool) -> Any:
    env = import_robosuite().make(
        name,
        robots=["Panda"] * arms,
        gripper_types="Robotiq85Gripper",
        camera_heights=64,
        camera_widths=64,
        reward_shaping=True,
        ignore_done=True,
    )
    if plain:
        visual = '<visual><quality shadowsize="0" offsamples="0"/></visual>'
        env.set_xml_processor(lambda xml: xml.replace("</mujoco>", f"{visual}</mujoco>"))
    env.reset()
    # Without this its gripper cannot hold anything, and its steps cost more.
    env.sim.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MULTICCD)
    return env


def _stepper(env: Any) -> Step:
    rng, (low, high) = np.random.default_rng(0), env.action_spec
    return lambda: env.step(rng.uniform(low, high))
