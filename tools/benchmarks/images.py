"""Shuffled windows with images, beside LeRobot's loader."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np

from benchmarks.recordings import BATCH, batches, megabytes, write_lab
from benchmarks.timing import Result
from vtdata import Window
from vtdata.export import export_lerobot
from vtdata.importers import convert

PUSHT = Path(__file__).parents[3] / "shared/data/lerobot_v30_pusht"
TURNS, TURN = 3, 2.0  # longer than other benchmarks', so that the peer's reading ahead evens out
PAST, AHEAD = [-0.1, 0], [i / 10 for i in range(16)]


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if (pusht := Path(os.environ.get("LEROBOT_PUSHT", PUSHT))).is_dir():
            ours = convert("lerobot", pusht, folder / "pusht")
            window = Window({"observation_image": 2, "observation_state": 2}, {"action": 16})
            offsets = {"observation.image": PAST, "observation.state": PAST, "action": AHEAD}
            yield from _race("Push-T, 96 px", Path(ours.path), window, pusht, offsets)

        source = write_lab(folder / "lab", 12, ("scene", "gelsight"))
        ours = convert("table", source, folder / "imported")
        export_lerobot(ours, folder / "exported")
        window = Window({"scene": 2, "gelsight": 2, "force": 12}, {"robot_action": 16})
        offsets = {f"observation.images.{name}": PAST for name in ("scene", "gelsight")}
        offsets |= {"observation.force": AHEAD[:12], "action": AHEAD}
        yield from _race(
            "two cameras, 224 px", Path(ours.path), window, folder / "exported", offsets
        )


def _race(
    case: str, dataset: Path, window: Window, theirs: Path, offsets: dict[str, list[float]]
) -> Iterator[Result]:
    cache = dataset.with_suffix(".cache")
    os.environ["VTDATA_CACHE"] = str(cache)
    start, ours = time.perf_counter(), batches(dataset, window)
    cameras = [name for name, x in ours().items() if name in window.history and x.ndim == 5]
    built = f"its cache {megabytes(cache)}, built in {time.perf_counter() - start:.1f} s"
    sizes = f"(ours {megabytes(dataset)}, {built}; LeRobot's {megabytes(theirs)})"

    def as_floats() -> None:
        batch = ours()
        for name in cameras:
            batch[name].movedim(-1, -3).div(255)

    script = str(Path(__file__).with_name("lerobot_peer.py"))
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_CACHE": str(cache / "peer")}
    for workers in (0, 2):
        settings = json.dumps([str(theirs), offsets, BATCH, workers, TURN])
        command = [os.environ["LEROBOT_PYTHON"], "-P", script, settings]
        turns = []
        with Popen(command, stdin=PIPE, stdout=PIPE, env=offline, text=True) as peer:
            assert peer.stdin and peer.stdout
            for _ in range(TURNS):
                print(file=peer.stdin, flush=True)
                decoder, rate = peer.stdout.readline().split()
                turns.append((float(rate), _rate(ours), _rate(as_floats)))
        peer_rate, *rates = BATCH * np.mean(turns, axis=0)
        name = f"LeRobot ({decoder}, {workers} workers)"
        for label, own in zip(("", ", as floats"), rates, strict=True):
            yield Result(case + label, "windows/s", own, name, peer_rate, sizes)


def _rate(read: Callable[[], object]) -> float:
    start, count = time.perf_counter(), 0
    while time.perf_counter() < start + TURN / 2:
        read()
        count += 1
    return count / (time.perf_counter() - start)
