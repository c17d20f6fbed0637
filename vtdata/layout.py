"""Where things lie in a dataset's folder. `docs/datasets.md` describes the format."""

from vtdata.schema import Stream
from vtdata.versioned import Format

DATASET = Format("vtdata dataset", "manifest.json", version=1)

INDEX = "index.npy"
"""int64 `(episodes, streams + 1, 3)`. The last row locates the episode's JSON, counted in bytes."""
DATA, CLOCK, COUNT = range(3)
"""The index's columns: the byte offsets of readings and times in their shard, and their number."""


def shard_name(number: int) -> str:
    return f"data/train-{number:05d}.tar"


def is_frames(stream: Stream) -> bool:
    """Whether a stream is stored as bare bytes, which `datasets` loads far faster than arrays."""
    return stream.kind == "image"


def data_field(name: str, stream: Stream) -> str:
    return f"{name}.frames" if is_frames(stream) else f"{name}.npy"


def clock_field(name: str) -> str:
    return f"{name}.t.npy"
