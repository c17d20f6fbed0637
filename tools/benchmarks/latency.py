"""M²-ResiPolicy's three loops on the CPU for one robot: the 99th percentile beside the period."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

import modules
import vtdata
from benchmarks.timing import Result
from pipelines.__main__ import main
from vtdata.robot.impedance import Impedance, Pose
from vtdata.robot.rotations import to_matrix

WARM_UP, CALLS = 20, 1000


def run() -> Iterator[Result]:
    policy, task = _policy(), vtdata.sim.make("plug", 1)
    observation = {name: x.numpy() for name, x in task.reset().items()}
    runner, impedance = policy.runner(), Impedance()
    reference, pose = (Pose(np.full(3, x), to_matrix(np.full(3, x))) for x in (0.1, 0.101))
    wrench, velocity = np.ones(6), np.full(6, 0.01)

    def chunk() -> None:
        runner.cursor[:] = -1  # so that every step draws a chunk, and corrects its first action
        runner(observation)

    def control() -> None:
        impedance.command(reference, pose, velocity, impedance.smooth(wrench, wrench))

    yield _share("a chunk", chunk, 10, 0.5)
    yield _share("a residual step", lambda: runner.reflex(observation["wrench"][:, -1]), 60, 0.1)
    yield _share("a PBIC step", control, 125, 0.1)


def _policy() -> Any:
    """The default recipe's networks. How long they were trained does not change their speed."""
    with tempfile.TemporaryDirectory() as out, redirect_stdout(StringIO()):
        main(["run", "resipolicy_plug", "scale=smoke", f"out={out}", "--until", "policy"])
        return modules.load(Path(out) / "policy")


def _share(case: str, call: Callable[[], Any], rate: float, target: float) -> Result:
    seconds = []
    for _ in range(WARM_UP + CALLS):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    slow = float(np.percentile(seconds[WARM_UP:], 99))
    note = f"({slow * 1e3:.2f} ms is {slow * rate:.1%} of the period; the target is {target:.0%})"
    return Result(f"{case}, 99th percentile", "calls/s", 1 / slow, "its loop", rate, note)
