"""Ten times the data, beside the usual amount."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from benchmarks.recordings import batches, panning, write_lab
from benchmarks.timing import Result, race_calls
from vtdata import Window

USUAL = 8  # episodes
PEAK = """
import re, sys, time
from pipelines.__main__ import main
start = time.perf_counter()
assert main(["import", *sys.argv[1:]]) == 0
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(peak, time.perf_counter() - start)
"""


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["VTDATA_CACHE"] = str(folder / "cache")
        usual = write_lab(folder / "table1", USUAL, ("scene",))
        for number in range(10 * USUAL):
            (folder / "table10").mkdir(exist_ok=True)
            (folder / f"table10/episode_{number}").symlink_to(usual / f"episode_{number % USUAL}")
        for times in (1, 10):
            with h5py.File(folder / f"hdf5{times}", "w") as file:
                frames = np.stack(list(panning(np.random.default_rng(0), 300)))
                stored = file.create_dataset("camera", (300 * times, *frames.shape[1:]), "u1")
                for start in range(0, len(stored), 300):
                    stored[start : start + 300] = frames

        for format, case in (
            ("table", "ten times the episodes"),
            ("hdf5", "an episode ten times as long"),
        ):
            (small, short), (large, long) = (
                _import(format, folder / f"{format}{x}") for x in (1, 10)
            )
            note = f"({long:.1f} s and {short:.1f} s)"
            yield Result(f"importing {case}", "MB at the peak", large, "the usual", small, note)

        window = Window({"scene": 2, "force": 12}, {"robot_action": 16})
        many, few = race_calls(*(batches(folder / f"table{x}.set", window) for x in (10, 1)))
        yield Result("reading ten times the episodes", "batches/s", many, "the usual", few)


def _import(format: str, source: Path) -> tuple[float, float]:
    """The peak of memory in MB, and the seconds, of the command in a process of its own."""
    command = [sys.executable, "-c", PEAK, format, str(source), f"{source}.set"]
    peak, seconds = subprocess.check_output(command, text=True).split()[-2:]
    return int(peak) / 1e3, float(seconds)
