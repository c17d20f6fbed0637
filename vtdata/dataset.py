"""Reads a dataset's episodes from memory-mapped shards."""

import hashlib
import io
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vtdata import layout
from vtdata.episode import Episode
from vtdata.errors import require
from vtdata.layout import CLOCK, COUNT, DATA
from vtdata.schema import Schema
from vtdata.window import Window


class Dataset:
    """A sequence of episodes. Their arrays are read-only views of the shards.

    Attributes:
        schema: The streams of every episode.
        window: The window that the data was written for.
        provenance: Where the data came from.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        manifest = layout.DATASET.read(self.path)
        self.schema = Schema.from_json(manifest["schema"])
        self.window = Window(**manifest["window"])
        self.provenance: dict[str, Any] = manifest["provenance"]

        shards = manifest["shards"]
        self._files = [self._existing(layout.shard_name(i)) for i in range(len(shards))]
        for file, shard in zip(self._files, shards, strict=True):
            size = file.stat().st_size
            require(size == shard["bytes"], f"{file} has {size} bytes instead of {shard['bytes']}")
        index = self._existing(layout.INDEX).read_bytes()
        intact = hashlib.sha256(index).hexdigest() == manifest["index_sha256"]
        require(intact, f"{self.path / layout.INDEX} has changed since it was written")
        rows = np.load(io.BytesIO(index))
        self._index, self._info = (
            dict(zip(self.schema, rows.swapaxes(0, 1), strict=False)),
            rows[:, -1],
        )
        self._shard_of = np.repeat(np.arange(len(shards)), [s["episodes"] for s in shards])
        self._maps: dict[int, np.memmap] = {}

    def __len__(self) -> int:
        return len(self._shard_of)

    def __iter__(self) -> Iterator[Episode]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, episode: int) -> Episode:
        if not -len(self) <= episode < len(self):
            raise IndexError(f"no episode {episode} among the {len(self)} of {self.path}")
        shard = self._map(self._shard_of[episode])
        readings = {}
        for name, stream in self.schema.items():
            offset, count = self._index[name][episode, [DATA, COUNT]]
            readings[name] = np.ndarray((count, *stream.shape), stream.dtype, shard, offset)
        clocks = {name: self.times(episode, name) for name in self.schema}
        offset, size = self._info[episode, [DATA, COUNT]]
        return Episode(readings, clocks, json.loads(shard[offset : offset + size].tobytes()))

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r}: {len(self)} episodes of {', '.join(self.schema)})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_maps": {}}  # or pickling would copy the shards

    def counts(self, name: str) -> np.ndarray:
        """How many readings of a stream each episode has."""
        return self._index[name][:, COUNT]

    def times(self, episode: int, name: str) -> np.ndarray:
        """One stream's clock in one episode."""
        row = self._index[name][episode]
        return np.ndarray(row[COUNT], np.int64, self._map(self._shard_of[episode]), row[CLOCK])

    def gather(self, name: str, episodes: np.ndarray, readings: np.ndarray) -> np.ndarray:
        """Copy out readings `(B, n)` of episodes `(B,)`, with one indexing call for each shard."""
        stream = self.schema[name]
        size = math.prod(stream.shape) * np.dtype(stream.dtype).itemsize
        offsets = self._index[name][episodes, DATA][:, None] + size * readings

        def read(shard: int, at: np.ndarray) -> np.ndarray:
            raw = self._map(shard)
            # Item i of this view is the reading that would start at byte i.
            return np.ndarray(len(raw) - size + 1, f"V{size}", raw, strides=(1,))[at]

        if len(self._files) == 1:
            out = read(0, offsets)
        else:
            out, shards = np.empty(offsets.shape, f"V{size}"), self._shard_of[episodes]
            for shard in np.unique(shards):
                out[shards == shard] = read(shard, offsets[shards == shard])
        return out.view(stream.dtype).reshape(*offsets.shape, *stream.shape)

    def _existing(self, name: str) -> Path:
        require((self.path / name).is_file(), f"{self.path / name} is missing")
        return self.path / name

    def _map(self, shard: int) -> np.memmap:
        if shard not in self._maps:
            self._maps[shard] = np.memmap(self._files[shard], mode="r")
        return self._maps[shard]


def open(path: str | os.PathLike[str]) -> Dataset:
    """Open the dataset in a folder."""
    return Dataset(path)
