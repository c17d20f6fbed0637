"""Shuffled windows of numbers, beside a WebDataset with a sample for each window."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import webdataset

from benchmarks.recordings import batches, write_lab
from benchmarks.timing import Result, race_calls
from vtdata import Steps, Window
from vtdata.importers import convert

WINDOW = Window({"force": 12, "robot_q": 2}, {"robot_action": 16})
FIELDS = [f"{name}.npy" for name in ("force", "robot_q", "robot_action")]


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        dataset = convert("table", write_lab(folder / "lab", 50), folder / "set")
        windows = Steps(dataset, window=WINDOW)[:]
        with webdataset.TarWriter(str(folder / "windows.tar")) as tar:
            for i in range(len(windows)):
                arrays = {field: np.array(windows[field[:-4]][i].numpy()) for field in FIELDS}
                tar.write({"__key__": f"{i:06d}"} | arrays)
        for size in (64, 256):
            samples = webdataset.WebDataset([str(folder / "windows.tar")], shardshuffle=False)
            peer = iter(
                samples.shuffle(1000)
                .decode()
                .to_tuple(*FIELDS)
                .batched(size, partial=False)
                .repeat()
            )
            ours, theirs = race_calls(batches(folder / "set", WINDOW, size), peer.__next__)
            yield Result(
                f"batches of {size}", "windows/s", size * ours, "webdataset", size * theirs
            )
