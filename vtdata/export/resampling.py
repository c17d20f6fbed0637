"""Puts streams on one frame rate, and says what that did to them."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from vtdata.alignment import align, complete_episodes, default_clock, ticks_of, totals
from vtdata.dataset import Dataset
from vtdata.episode import Episode
from vtdata.errors import require, require_positive
from vtdata.frames import Frames
from vtdata.schema import Schema
from vtdata.window import Window


class Resampled:
    """Episodes in which every stream has one reading a frame.

    Args:
        dataset: The source.
        schema: The streams to keep.
        fps: The frame rate. By default, each of the dataset's steps becomes a frame.

    Attributes:
        report: Sentences for the user, which are complete once all episodes have been read.
    """

    def __init__(self, dataset: Dataset, schema: Schema, fps: int | None) -> None:
        self._schema, self._clock = schema, default_clock(dataset.schema, schema)
        self.dataset = complete_episodes(dataset, schema, self._clock)
        clocks = (self.dataset.times(i, self._clock) for i in range(len(self.dataset)))
        seconds = np.concatenate([np.diff(clock) for clock in clocks]) / 1e9
        rate = dataset.schema[self._clock].rate or 1 / (seconds.mean() if seconds.any() else 1)
        self.fps = max(1, round(rate)) if fps is None else fps
        require_positive(fps=self.fps)
        self._by_step = fps is None or abs(fps / rate - 1) < 0.02

        self.report = ["A frame holds each stream's latest reading at or before its time."]
        if self._by_step:
            self._say(
                f"Each reading of `{self._clock}` is a frame, retimed to {self.fps} a second."
            )
            if uneven := (np.abs(seconds * self.fps - 1) > 0.25).sum():
                self._say(f"That changes {uneven} intervals by more than a quarter.")
        else:
            self._say(f"Frames are taken evenly, {self.fps} a second.")
            self._say("A frame has the sum of the rewards in its time, and any flag set in it.")
        if lacking := len(dataset) - len(self.dataset):
            self._say(f"{lacking} episodes that lack a stream are left out.")

    def __iter__(self) -> Iterator[Episode]:
        kept = Counter[str]()
        for number, episode in zip(self.dataset.numbers, self.dataset, strict=True):
            clocks = {name: episode.times(name) for name in self._schema}
            ticks = clocks[self._clock] if self._by_step else ticks_of(self.fps, clocks.values())
            anchors, usable = align(ticks, clocks, self._schema.sensors, Window(), lead=0)
            if not usable.any():
                self._say(f"Episode {number} is left out: its streams do not overlap.")
                continue
            readings: dict[str, np.ndarray | Frames] = {}
            for (name, stream), rows in zip(self._schema.items(), anchors[:, usable], strict=True):
                if stream.kind in ("reward", "flag") and not self._by_step:
                    readings[name] = totals(episode[name], clocks[name], ticks, 1, stream.kind)[
                        usable
                    ]
                else:
                    readings[name] = episode.stored[name][rows]
                    kept[name] += len(np.unique(rows))
            yield Episode(readings, dict.fromkeys(readings, ticks[usable[:-1]]), episode.info)
        require(bool(kept), f"in no episode of {self.dataset.path} do the streams overlap")
        for name, count in kept.items():
            if count < (total := self.dataset.counts(name).sum()):
                self._say(f"`{name}` keeps {count} of its {total} readings.")

    def _say(self, sentence: str) -> None:
        self.report.append(sentence)
