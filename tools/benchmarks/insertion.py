"""Steps with a camera and two taxel maps on one core, beside tactile_envs' Insertion-v0."""

import os
import sys
from collections.abc import Iterator
from importlib import import_module
from itertools import cycle

from benchmarks.stepping import Step, gym_stepper, race_steps
from benchmarks.timing import Result
from vtdata.sim.tasks.insertion_scene import HOLDERS

NOTE = "(our resets are timed; theirs, of seconds each, are not)"
# MuJoCo has turned multiccd on since the peer was written, which quadruples its contacts.
LEAN = """<option><flag multiccd="disable"/></option>
<visual><quality shadowsize="0" offsamples="0"/></visual>"""


def run() -> Iterator[Result]:
    if "TACTILE_ENVS" not in os.environ:
        sys.exit("set TACTILE_ENVS to a clone of https://github.com/carlosferrazza/tactile_envs")
    sys.path.append(os.environ["TACTILE_ENVS"])
    peers = {
        "tactile_envs": _peer(""),
        "tactile_envs without shadows, MSAA or multiccd": _peer(LEAN),
    }
    yield from race_steps("insertion", peers, note=NOTE)


def _peer(settings: str) -> Step:
    """As M3L runs it, but with no time limit, so that it never resets.

    The holder sets the cost of a step, so there is an environment for each, and they take turns.
    """
    steppers = []
    for holder in HOLDERS:
        env = import_module("tactile_envs.envs").InsertionEnv(skip_frame=2, holders=[holder])
        scene = env.xml_content_reference  # which each reset compiles
        env.xml_content_reference = scene.replace("</mujoco>", f"{settings}</mujoco>")
        steppers.append(gym_stepper(env))
    turns = cycle(steppers)
    return lambda: next(turns)()
