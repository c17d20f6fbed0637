"""A dataset as a table of steps, each seen through a window."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict

from vtdata.alignment import (
    Clock,
    align,
    complete_episodes,
    default_clock,
    ticks_of,
    totals,
    usual_streams,
)
from vtdata.dataset import Dataset
from vtdata.errors import require, require_positive
from vtdata.gather import FromArrays, Gather, by_decoding
from vtdata.schema import Schema
from vtdata.window import Window

Size = int | tuple[int, int]
"""A square's side, or a height and a width."""
SOURCE_DETAILS = ("source", "about", "left_out", "remarks")
"""What an import records of the files that it read, which an artifact must not pass on."""
Indices = np.ndarray | Sequence[int] | slice | int


class StepTable:
    """What `Steps`, `Mix` and `StreamedSteps` share. Indexing with an array gives a batch."""

    schema: Schema
    window: Window
    transitions: bool
    provenance: dict[str, Any]

    def __len__(self) -> int:
        raise NotImplementedError

    def batch(self, steps: np.ndarray) -> TensorDict:
        raise NotImplementedError

    def epoch(self, rng: np.random.Generator) -> np.ndarray:
        """The steps of one epoch, in the order to read them."""
        return rng.permutation(len(self))

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Up to `count` steps that stand for all."""
        return rng.choice(len(self), min(count, len(self)), replace=False)

    def __getitem__(self, steps: Indices) -> TensorDict:
        if isinstance(steps, int | np.integer):
            return self[[int(steps)]][0]
        if isinstance(steps, slice):
            steps = np.arange(*steps.indices(len(self)))
        steps = np.asarray(steps)
        return self.batch(np.flatnonzero(steps) if steps.dtype == bool else steps.astype(np.int64))

    __getitems__ = __getitem__  # by which torch's DataLoader asks for a whole batch


class Steps(StepTable):
    """Indexing with an array gives a batch laid out as a TorchRL collector's.

    Sensors and actions stand at the top. `next` holds rewards and flags and, with `transitions`,
    the sensors one step later. `pad` marks, for each windowed stream, the repeated readings.

    An episode of T steps has T + 1 *moments*: the time of each action, and that of its last
    reading. A step is left out if a stream has no reading yet, so nothing comes from the future.

    Args:
        dataset: The source.
        episodes: The episodes to use. By default, all.
        window: By default, the dataset's own.
        streams: The streams to read. By default, all but those of the kind `other`.
        transitions: Whether to read each step's next observation too.
        clock: The stream whose readings are the steps, or a rate in hertz. By default the first
            action stream, or else the slowest sensor.
        image_size: The size at which to read pictures, for all or by stream.
        cache: Whether to decode and resize pictures once, into the cache folder.
        lead: How many steps later the next observation is. Under a longer lead, or a rate as the
            clock, a step has the sum of the rewards in its time, and any flag that is set in it.
        skip_nan: Whether to leave out the steps that would hold NaN or infinity.

    Attributes:
        moments: Each step's moment. The one after it is that number plus one.
    """

    def __init__(
        self,
        dataset: Dataset,
        episodes: Sequence[int] | None = None,
        window: Window | None = None,
        streams: Iterable[str] | None = None,
        transitions: bool = False,
        clock: Clock | None = None,
        image_size: Size | Mapping[str, Size] | None = None,
        cache: bool = True,
        lead: int = 1,
        skip_nan: bool = False,
    ) -> None:
        dataset = dataset if episodes is None else dataset.subset(episodes)
        shards = np.unique(dataset.shard_numbers)
        require(
            not dataset.streamed or len(dataset.shards.groups(shards.tolist())) < 2,
            f"{dataset.path} is too large to hold at once; stream it through a DataModule",
        )
        self.transitions, self._cache = transitions, cache
        self.provenance = {k: x for k, x in dataset.provenance.items() if k not in SOURCE_DETAILS}
        require_positive(lead=lead)
        self.window, self.lead = window or dataset.window, lead
        dataset.schema.select([*self.window.history, *self.window.horizon])
        chosen = usual_streams(dataset.schema, self.window) if streams is None else streams
        self.schema = _resized(dataset.schema.select(chosen), image_size)
        self.clock = default_clock(dataset.schema, self.schema) if clock is None else clock
        if not isinstance(self.clock, str):
            require_positive(clock=self.clock)
        self.dataset = complete_episodes(dataset, self.schema, self.clock)
        self._sensors = list(self.schema.sensors)
        self._results = list(self.schema.of_kind("reward", "flag"))

        aligned = map(self._align, range(len(self.dataset)))
        anchors, usable = zip(*aligned, strict=True)
        self._anchors = dict(zip(self.schema, np.hstack(anchors), strict=True))
        self._episodes = np.repeat(np.arange(len(usable)), list(map(len, usable)))
        self._last = {name: self.dataset.counts(name) - 1 for name in self.schema}
        self._totals = {
            name: np.concatenate([self._total(i, name) for i in range(len(self.dataset))])
            for name in self._results
            if (lead > 1 or not isinstance(self.clock, str)) and not self.window.axis(name)
        }
        self.moments = np.flatnonzero(np.concatenate(usable))
        if skip_nan and len(self.moments):
            self.moments = self._finite()

    def __len__(self) -> int:
        return len(self.moments)

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name != "_gathers"}

    def batch(self, steps: np.ndarray) -> TensorDict:
        moments = self.moments[steps]
        batch = self._tensors(moments, self.schema)
        after = self._tensors(moments + self.lead, self._sensors) if self.transitions else {}
        for name in self._results:
            own = batch.pop(name)
            summed = self._totals.get(name)
            after[name] = (own if summed is None else torch.from_numpy(summed[moments])).unsqueeze(
                -1
            )
        return _tensordict(batch | {"next": after}, len(moments))

    def read(self, moments: np.ndarray, streams: Iterable[str]) -> TensorDict:
        """Some streams at some moments."""
        return _tensordict(self._tensors(moments, streams), len(moments))

    def _tensors(self, moments: np.ndarray, streams: Iterable[str]) -> dict[str, Any]:
        episodes, tensors, pads = self._episodes[moments], dict[str, Any](), {}
        for name in streams:
            rows = self._anchors[name][moments, None]
            if axis := self.window.axis(name):
                if name in self.window.horizon:
                    wanted = rows + np.arange(*axis)
                    rows = np.minimum(wanted, self._last[name][episodes, None])
                else:
                    wanted = rows + np.arange(1 - axis[0], 1)
                    rows = np.maximum(wanted, 0)
                pads[name] = torch.from_numpy(wanted != rows)
            values = self._gathers[name](episodes, rows)
            tensors[name] = torch.from_numpy(values if axis else values[:, 0])
        return tensors | ({"pad": pads} if pads else {})

    @cached_property
    def _gathers(self) -> dict[str, Gather]:
        return {name: self._gather(name) for name in self.schema}

    def _gather(self, name: str) -> Gather:
        dataset, shape = self.dataset, self.schema[name].shape
        stored: Iterable[Any] = (dataset.stored(i, name) for i in range(len(dataset)))
        if name not in dataset.encodings and shape == dataset.schema[name].shape:
            return FromArrays(list(stored))
        from vtdata.decoded import decoded

        arrays = decoded(dataset, name, shape) if self._cache else None
        return FromArrays(arrays) if arrays else by_decoding(list(stored), shape)

    def _ticks(self, episode: int) -> np.ndarray:
        if isinstance(self.clock, str):
            return self.dataset.times(episode, self.clock)
        return ticks_of(self.clock, [self.dataset.times(episode, name) for name in self.schema])

    def _align(self, episode: int) -> tuple[np.ndarray, np.ndarray]:
        clocks = {name: self.dataset.times(episode, name) for name in self.schema}
        lead = self.lead * self.transitions
        return align(self._ticks(episode), clocks, self._sensors, self.window, lead)

    def _total(self, episode: int, name: str) -> np.ndarray:
        values, clock = (
            np.asarray(self.dataset.stored(episode, name)),
            self.dataset.times(episode, name),
        )
        return totals(values, clock, self._ticks(episode), self.lead, self.schema[name].kind)

    def _finite(self) -> np.ndarray:
        """The moments whose steps hold only finite numbers."""
        moments, dataset = self.moments, self.dataset
        for name, stream in self.schema.items():
            if np.dtype(stream.dtype).kind != "f" or stream.is_picture:
                continue
            if all(np.isfinite(dataset.stored(i, name)).all() for i in range(len(dataset))):
                continue
            for ahead in {0, self.lead * (self.transitions and name in self._sensors)}:
                parts = np.array_split(moments + ahead, len(moments) // 4096 + 1)
                windows = (self._tensors(part, [name])[name].unsqueeze(-1) for part in parts)
                moments = moments[
                    torch.cat([x.flatten(1).isfinite().all(1) for x in windows]).numpy()
                ]
            require(len(moments) > 0, f"every step of {name!r} holds NaN; choose other `streams`")
        return moments


def _tensordict(tensors: dict[str, Any], count: int) -> TensorDict:
    """Unchecked: checking the shapes would take longer than reading a batch of vectors."""
    nested: Any = {
        k: _tensordict(x, count) if isinstance(x, dict) else x for k, x in tensors.items()
    }
    return TensorDict._new_unsafe(nested, torch.Size([count]))


def _resized(schema: Schema, sizes: Size | Mapping[str, Size] | None) -> Schema:
    pictures = Schema({name: stream for name, stream in schema.items() if stream.is_picture})
    streams = dict(schema)
    by_name = sizes if isinstance(sizes, Mapping) else dict.fromkeys(pictures, sizes)
    for name, stream in pictures.select(by_name).items():
        if (size := by_name[name]) is not None:
            height, width = (size, size) if isinstance(size, int) else size
            require_positive(image_size=min(height, width))
            streams[name] = replace(stream, shape=(height, width, *stream.shape[2:]))
    return Schema(streams)
