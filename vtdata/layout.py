"""Where things lie in a dataset's folder. `docs/datasets.md` describes the format."""

from vtdata.frames import Encoding
from vtdata.schema import Stream
from vtdata.versioned import Format

DATASET = Format("vtdata dataset", "manifest.json", version=2)
CARD = "README.md"
SHARD_BYTES = 2**29

INDEX = "index.npy"
"""int64 `(episodes, streams + 1, 5)`. The last row locates the episode's JSON, counted in bytes."""
DATA, CLOCK, COUNT, PLACES, SIZE = COLUMNS = range(5)
"""The index's columns: the byte offsets of readings and times in their shard, and their number.

Encoded frames also have the offset of their `places`, and the size of their content.
"""


def shard_name(number: int) -> str:
    return f"data/train-{number:05d}.tar"


def sample_key(episode: int) -> str:
    return f"ep{episode:06d}"


def data_field(name: str, stream: Stream, encoding: Encoding | None) -> str:
    """Raw images are bare bytes too, which `datasets` loads far faster than arrays."""
    if encoding == "video":
        return f"{name}.video"
    return f"{name}.frames" if encoding or stream.kind == "image" else f"{name}.npy"


def clock_field(name: str) -> str:
    return f"{name}.t.npy"


def places_field(name: str) -> str:
    return f"{name}.off.npy"
