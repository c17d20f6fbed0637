"""Reads a dataset's episodes from memory-mapped shards."""

import copy
import json
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from vtdata import hub, layout
from vtdata.episode import Episode
from vtdata.errors import require, unknown
from vtdata.frames import Frames
from vtdata.layout import CLOCK, COUNT, DATA, PLACES, SIZE
from vtdata.manifest import Manifest
from vtdata.shard import Shard, Shards
from vtdata.statistics import Statistics, measure


class Dataset:
    """A sequence of episodes. Their arrays are read-only views of the shards.

    Args:
        path: A folder, or `hf://datasets/user/name`, with `@revision` if you like.
        stream: For an address, keep only the shards in use on disk.

    Attributes:
        path: The folder, or the address at the commit that was opened.
        schema: The streams of every episode.
        window: The window that the data was written for.
        provenance: Where the data came from.
        encodings: How the streams that are stored as `Frames` are encoded.
        numbers: Each episode's number in the folder, which a subset keeps.
    """

    def __init__(self, path: str | os.PathLike[str], stream: bool = False) -> None:
        self.path = hub.pin(path) if hub.is_address(path) else Path(path)
        self.streamed = stream and hub.is_address(path)
        wanted = [layout.DATASET.header, layout.INDEX, *([] if stream else ["data/train-*.tar"])]
        folder = hub.local_folder(self.path, wanted)
        manifest = Manifest.read(folder)
        self.schema, self.window = manifest.schema, manifest.window
        self.provenance, self.encodings = manifest.provenance, manifest.encodings
        self.numbers = np.arange(len(manifest.index))

        records = manifest.shards
        self.shards = (
            hub.StreamedShards(str(self.path), records)
            if self.streamed
            else Shards(folder, records)
        )
        self._shard_of = np.repeat(np.arange(len(records)), [shard.episodes for shard in records])
        self._index, self._row = manifest.index, {name: i for i, name in enumerate(self.schema)}

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Episode]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, episode: int) -> Episode:
        if not -len(self) <= episode < len(self):
            raise IndexError(f"no episode {episode} among the {len(self)} of {self.path}")
        readings = {name: self.stored(episode, name) for name in self.schema}
        clocks = {name: self.times(episode, name) for name in self.schema}
        shard, row = self._locate(episode, -1)
        info = shard.array(row[DATA], (row[COUNT],), np.uint8).tobytes()
        return Episode(readings, clocks, json.loads(info))

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r}: {len(self)} episodes of {', '.join(self.schema)})"

    @property
    def shard_numbers(self) -> np.ndarray:
        """The shard of each episode."""
        return self._shard_of[self.numbers]

    def subset(self, episodes: Sequence[int] | np.ndarray | slice) -> Self:
        """Some of the episodes, in the order given. Nothing is copied."""
        part = copy.copy(self)
        try:
            part.numbers = self.numbers[episodes if isinstance(episodes, slice) else list(episodes)]
        except IndexError as error:
            require(False, f"{self.path} has {len(self)} episodes: {error}")
        return part

    def split(self, held_out: float, seed: int = 0) -> tuple[Self, Self]:
        """The episodes to train on, of which there is at least one, and a random share of others.

        A streamed dataset holds out its last episodes, which lie in few shards.
        """
        require(0 <= held_out < 1, f"the share to hold out must be below 1, not {held_out}")
        require(len(set(self.numbers)) == len(self), "an episode is named twice")
        order = np.random.default_rng(seed).permutation(len(self))
        order = np.arange(len(self))[::-1] if self.streamed else order
        held = min(math.ceil(round(held_out * len(self), 9)), len(self) - 1)
        return self.subset(np.sort(order[held:])), self.subset(np.sort(order[:held]))

    def statistics(self, name: str) -> Statistics:
        """Of one stream in these episodes, so that a training split's know nothing of the rest."""
        episodes = (self.stored(i, name) for i in range(len(self)))
        return measure(self.schema.select([name])[name], episodes)

    def counts(self, name: str) -> np.ndarray:
        """How many readings of a stream each episode has."""
        return self._index[self.numbers, self._row_of(name), COUNT]

    def whole_shard(self, number: int) -> Self:
        """All the episodes of a shard, whether or not they are in this subset."""
        whole = copy.copy(self)
        whole.numbers = np.arange(*self._shard_of.searchsorted([number, number + 1]))
        return whole

    def times(self, episode: int, name: str) -> np.ndarray:
        """One stream's clock in one episode."""
        shard, row = self._locate(episode, self._row_of(name))
        return shard.array(row[CLOCK], (row[COUNT],), np.int64)

    def stored(self, episode: int, name: str) -> np.ndarray | Frames:
        """One stream's readings in one episode, with frames still encoded."""
        shard, row = self._locate(episode, self._row_of(name))
        stream = self.schema[name]
        if name not in self.encodings:
            return shard.array(row[DATA], (row[COUNT], *stream.shape), stream.dtype)
        content = shard.span(row[DATA], row[SIZE])
        places = shard.array(row[PLACES], (row[COUNT], 2), np.int64)
        return Frames(self.encodings[name], stream.shape, np.dtype(stream.dtype), content, places)

    def _row_of(self, name: str) -> int:
        if name not in self._row:
            raise unknown("stream", name, self.schema)
        return self._row[name]

    def _locate(self, episode: int, row: int) -> tuple[Shard, list[int]]:
        number = self.numbers[episode]
        return self.shards[int(self._shard_of[number])], self._index[number, row].tolist()


def open(path: str | os.PathLike[str], stream: bool = False) -> Dataset:
    """Open the dataset in a folder or on the Hugging Face Hub. See `Dataset`."""
    return Dataset(path, stream)
