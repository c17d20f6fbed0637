"""Shuffled windows with images, beside LeRobot's loader."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.recordings import BATCH, batches, megabytes, write_lab
from benchmarks.timing import Result, race_calls
from vtdata import Window
from vtdata.export import export_lerobot
from vtdata.importers import convert

PUSHT = Path(__file__).parents[3] / "shared/data/lerobot_v30_pusht"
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
            batch[name].movedim(-1, -3).float().div_(255)

    for workers, label, read in ((0, "", ours), (2, "", ours), (2, ", as floats", as_floats)):
        settings = json.dumps([str(theirs), offsets, BATCH, workers])
        command = [
            os.environ["LEROBOT_PYTHON"],
            "-P",
            str(Path(__file__).with_name("lerobot_peer.py")),
            settings,
        ]
        quiet = os.environ | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_CACHE": str(cache / "peer")}
        with subprocess.Popen(
            command, stdin=-1, stdout=-1, env=quiet, text=True, bufsize=1
        ) as peer:

            def their_batch(peer: subprocess.Popen[str] = peer) -> str:
                assert peer.stdin and peer.stdout
                peer.stdin.write("\n")
                return peer.stdout.readline().strip()

            name = f"LeRobot ({their_batch()}, {workers} workers)"
            rate, peer_rate = race_calls(read, their_batch)
        yield Result(case + label, "windows/s", BATCH * rate, name, BATCH * peer_rate, sizes)
