"""What a dataset says of itself: its manifest and its index."""

import hashlib
import io
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from vtdata import layout
from vtdata.errors import blaming, require
from vtdata.files import replace_file
from vtdata.frames import Encoding
from vtdata.schema import Schema
from vtdata.window import Window


class ShardRecord(NamedTuple):
    episodes: int
    bytes: int
    sha256: str


@dataclass
class Manifest:
    """`encodings` names the streams that hold `Frames`. `index` is described in `layout`."""

    schema: Schema
    window: Window
    provenance: dict[str, Any]
    encodings: dict[str, Encoding]
    shards: list[ShardRecord]
    index: np.ndarray

    def write(self, folder: Path) -> None:
        """The index goes first. Until the manifest follows, readers ignore its new rows."""
        replace_file(folder / layout.INDEX, npy_bytes(self.index))
        content = {
            "schema": self.schema.to_json(),
            "window": asdict(self.window),
            "provenance": self.provenance,
            "encodings": self.encodings,
            "episodes": len(self.index),
            "index_sha256": hashlib.sha256(self.index.tobytes()).hexdigest(),
            "shards": [
                {"path": layout.shard_name(i)} | shard._asdict()
                for i, shard in enumerate(self.shards)
            ],
        }
        layout.DATASET.write(folder, content)

    @classmethod
    def read(cls, folder: Path) -> Self:
        content = layout.DATASET.read(folder)
        with blaming(
            folder / layout.DATASET.header, KeyError, TypeError, ValueError, AttributeError
        ):
            manifest = cls(
                Schema.from_json(content["schema"]),
                Window(**content["window"]),
                dict(content["provenance"]),
                dict(content.get("encodings", {})),
                [ShardRecord(x["episodes"], x["bytes"], x["sha256"]) for x in content["shards"]],
                _read_index(folder / layout.INDEX, content),
            )
            listed = sum(shard.episodes for shard in manifest.shards)
            require(
                manifest.index.shape == (listed, len(manifest.schema) + 1, len(layout.COLUMNS)),
                f"its {len(manifest.schema)} streams and {listed} episodes are not the index's",
            )
            require(bool((manifest.index >= 0).all()), "its index holds a negative number")
            known = set(manifest.encodings.values()) <= set(get_args(Encoding))
            require(known, "it names an unknown encoding")
        return manifest


def npy_bytes(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def _read_index(path: Path, content: dict[str, Any]) -> np.ndarray:
    require(path.is_file(), f"{path} is missing")
    with blaming(path, ValueError, EOFError, IndexError):
        stored = path.read_bytes()
        rows = np.load(io.BytesIO(stored))[: content["episodes"]]
    # Version 1 hashed the whole file, and had no columns for encoded frames.
    hashed = stored if content["version"] == 1 else rows.tobytes()
    intact = hashlib.sha256(hashed).hexdigest() == content["index_sha256"]
    require(intact, f"{path} has changed since it was written")
    return np.pad(rows, [(0, 0), (0, 0), (0, len(layout.COLUMNS) - rows.shape[-1])])
