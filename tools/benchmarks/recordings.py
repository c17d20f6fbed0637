"""Made-up recordings for the benchmarks of datasets."""

from collections.abc import Callable, Iterator
from itertools import chain, repeat
from pathlib import Path

import av
import numpy as np
from PIL import Image
from tensordict import TensorDict

from vtdata import DataModule, Window

SECONDS, SIDE, BATCH = 10, 224, 64


def write_lab(folder: Path, episodes: int, cameras: tuple[str, ...] = ()) -> Path:
    """A folder an episode: a wrench at 500 Hz, joints and actions at 10 Hz, H.264 at 30 Hz."""
    rng = np.random.default_rng(0)
    logs = {"force": (500, ["fx", "fy", "fz", "tx", "ty", "tz"])}
    logs["robot"] = (10, [f"{name}{i}" for name in ("q", "action") for i in range(7)])
    for number in range(episodes):
        (episode := folder / f"episode_{number}").mkdir(parents=True)
        for name, (rate, columns) in logs.items():
            times = np.arange(SECONDS * rate) / rate
            rows = np.column_stack([times, rng.normal(size=(len(times), len(columns)))])
            header = ",".join(["time", *columns])
            np.savetxt(episode / f"{name}.csv", rows, "%.4f", ",", header=header, comments="")
        for camera in cameras:
            with av.open(episode / f"{camera}.mp4", "w") as container:
                stream = container.add_stream("libx264", 30, {"preset": "veryfast"})
                stream.height = stream.width = SIDE
                for frame in panning(rng, SECONDS * 30):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
                container.mux(stream.encode())
    return folder


def panning(rng: np.random.Generator, count: int) -> Iterator[np.ndarray]:
    """A camera that pans over a smooth pattern, with a little sensor noise."""
    coarse = Image.fromarray(rng.integers(0, 250, (24, 48, 3), np.uint8))
    scene = np.asarray(coarse.resize((2 * SIDE, SIDE), Image.Resampling.BILINEAR))
    for left in np.linspace(0, SIDE, count).astype(int):
        yield scene[:, left : left + SIDE] + rng.integers(0, 4, (SIDE, SIDE, 1), np.uint8)


def batches(dataset: Path, window: Window, size: int = BATCH) -> Callable[[], TensorDict]:
    """The next shuffled batch of the default loader, epoch after epoch."""
    data = DataModule(dataset, size, validation=0, window=window, transitions=False)
    data.setup()
    return chain.from_iterable(repeat(data.train_dataloader())).__next__


def megabytes(folder: Path) -> str:
    files = (path for path in folder.rglob("*") if path.is_file())
    return f"{sum(path.stat().st_size for path in files) / 1e6:,.1f} MB"
