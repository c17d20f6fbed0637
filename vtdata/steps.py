"""A dataset as a table of steps, each seen through a window."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from tensordict import TensorDict

from vtdata.dataset import Dataset
from vtdata.errors import require
from vtdata.window import Window


class Steps:
    """Indexing with an array gives a batch laid out as a TorchRL collector's.

    Sensors and actions stand at the top. `next` holds rewards and flags and, with `transitions`,
    the sensors one step later. `pad` marks, for each windowed stream, the repeated readings.

    An episode of T steps has T + 1 *moments*: the time of each action, and that of its last
    reading. A step is left out if a stream has no reading yet, so nothing comes from the future.

    Args:
        dataset: The source.
        episodes: The episodes to use. By default, all.
        window: By default, the dataset's own.
        streams: The streams to read. By default, all.
        transitions: Whether to read each step's next observation too.
        clock: The stream whose readings are the steps. By default, the first action stream.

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
        clock: str | None = None,
    ) -> None:
        self.dataset, self.transitions = dataset, transitions
        self.window = window or dataset.window
        self.schema = dataset.schema if streams is None else dataset.schema.select(streams)
        self._sensors = list(self.schema.sensors)
        actions = [name for name, stream in dataset.schema.items() if stream.kind == "action"]
        require(bool(clock or actions), f"{dataset.path} has no actions; name a stream as `clock`")
        self._clock = clock or actions[0]
        dataset.schema.select([self._clock, *self.window.history, *self.window.horizon])

        chosen = np.arange(len(dataset)) if episodes is None else np.asarray(episodes, np.int64)
        require(len(chosen) > 0, f"there are no episodes to read from {dataset.path}")
        anchors, usable = zip(*map(self._align, chosen), strict=True)
        self._anchors = dict(zip(self.schema, np.hstack(anchors), strict=True))
        self._episodes = np.repeat(chosen, list(map(len, usable)))
        self.moments = np.flatnonzero(np.concatenate(usable))

    def __len__(self) -> int:
        return len(self.moments)

    def __getitem__(self, steps: np.ndarray | Sequence[int] | slice | int) -> TensorDict:
        if isinstance(steps, int | np.integer):
            return self[[int(steps)]][0]
        moments = self.moments[steps]
        batch = self.read(moments, self.schema)
        after = self.read(moments + 1, self._sensors if self.transitions else ())
        for name, stream in self.schema.items():
            if stream.kind in ("reward", "flag"):
                after[name] = batch.pop(name).unsqueeze(-1)
        return batch.set("next", after)

    def read(self, moments: np.ndarray, streams: Iterable[str]) -> TensorDict:
        """Some streams at some moments."""
        episodes, batch = self._episodes[moments], TensorDict({}, [len(moments)])
        for name in streams:
            axis = self.window.axis(name)
            count = axis[0] if axis else 1
            first = 0 if name in self.window.horizon else 1 - count
            wanted = self._anchors[name][moments, None] + np.arange(first, first + count)
            found = wanted.clip(0, self.dataset.counts(name)[episodes, None] - 1)
            values = self.dataset.gather(name, episodes, found)
            batch[name] = torch.from_numpy(values if axis else values[:, 0])
            if axis:
                batch["pad", name] = torch.from_numpy(wanted != found)
        return batch

    def _align(self, episode: int) -> tuple[np.ndarray, np.ndarray]:
        """Each stream's reading at each moment `(streams, T + 1)`, and which moments are steps."""
        ticks = self.dataset.times(episode, self._clock)
        clocks = {name: self.dataset.times(episode, name) for name in self.schema}
        if not len(ticks) or not all(map(len, clocks.values())):
            return np.zeros((len(clocks), 0), np.int64), np.zeros(0, bool)
        times = np.append(ticks, max([ticks[-1], *(clocks[name][-1] for name in self._sensors)]))
        anchors = np.empty((len(clocks), len(times)), np.int64)
        for anchor, (name, clock) in zip(anchors, clocks.items(), strict=True):
            if name in self.window.horizon:
                anchor[:] = clock.searchsorted(times, "left")
            else:
                anchor[:] = clock.searchsorted(times, "right") - 1
            if np.array_equal(clock[: len(ticks)], ticks) and name not in self._sensors:
                anchor[:-1] = np.arange(len(ticks))  # one a step, even where times repeat
        usable = anchors.min(axis=0) >= 0
        usable[-1] = False
        usable[-2] &= not self.transitions or times[-1] > times[-2]
        return anchors, usable
