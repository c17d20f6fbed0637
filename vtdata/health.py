"""What is in a dataset, and what looks wrong with it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from vtdata.dataset import Dataset
from vtdata.episode import Episode
from vtdata.schema import SENSOR_KINDS, Stream
from vtdata.statistics import spread_out

GAP = 3  # times the usual interval
FRAMES_COMPARED = 4
Finding = tuple[str, str]
"""A fault's name, and what it is in one episode."""


def typical_rate(times: np.ndarray) -> float | None:
    """Readings a second between the gaps."""
    intervals = np.diff(times)
    usual = intervals[~_are_gaps(intervals)]
    return 1e9 / usual.mean() if usual.any() else None


def describe(dataset: Dataset) -> dict[str, Any]:
    """JSON with each stream's size and range, and each finding with the episodes that show it."""
    seconds = 0.0
    found: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for number, episode in enumerate(dataset):
        spans = {
            name: (int(times[0]), int(times[-1]))
            for name, times in episode.clocks.items()
            if len(times) and dataset.schema[name].kind != "other"
        }
        starts, ends = zip(*spans.values(), strict=True) if spans else ((0,), (0,))
        seconds += (max(ends) - min(starts)) / 1e9
        for name, stream in dataset.schema.items():
            for fault, detail in (
                *_clock_faults(episode, name, spans),
                *_faults(episode, name, stream),
            ):
                found[name, fault][number] = detail

    streams = {}
    for name, stream in dataset.schema.items():
        stored = {
            "encoding": dataset.encodings.get(name),
            "readings": int(dataset.counts(name).sum()),
        }
        measured = {} if stream.is_picture else dataset.statistics(name)._asdict()
        numbers = {key: np.ma.masked_invalid(x).tolist() for key, x in measured.items()}
        streams[name] = asdict(stream) | stored | numbers
    return {
        "path": str(dataset.path),
        "episodes": len(dataset),
        "seconds": seconds,
        "bytes": sum(shard.bytes for shard in dataset.shards.records),
        "streams": streams,
        "findings": [
            {
                "stream": name,
                "fault": fault,
                "episodes": list(where),
                "detail": next(iter(where.values())),
            }
            for (name, fault), where in found.items()
        ],
        "provenance": dataset.provenance,
    }


def _are_gaps(intervals: np.ndarray) -> np.ndarray:
    """The mean stands in for the median where readings come in bursts."""
    if not len(intervals):
        return np.zeros(0, bool)
    ordinary = np.minimum(intervals, np.quantile(intervals, 0.9, method="lower"))
    return intervals > GAP * max(np.median(intervals), ordinary.mean(), 1)


def _clock_faults(
    episode: Episode, name: str, spans: dict[str, tuple[int, int]]
) -> Iterator[Finding]:
    times = episode.times(name)
    if not len(times):
        yield "missing", "it has no readings"
    if name not in spans:
        return
    intervals = np.diff(times)
    if (gaps := _are_gaps(intervals)).any():
        at = (times[intervals.argmax()] - times[0]) / 1e9
        yield (
            "clock gap",
            f"{gaps.sum()}, the longest of {intervals.max() / 1e9:.3g} s at {at:.3g} s",
        )
    if repeats := (intervals == 0).sum():
        yield "repeated times", f"{repeats} readings bear the time of the one before"
    first_end = min((end for start, end in spans.values() if end > start), default=times[0])
    if times[0] > first_end:
        yield (
            "no overlap",
            f"it begins {(times[0] - first_end) / 1e9:.3g} s after another stream ends",
        )


def _faults(episode: Episode, name: str, stream: Stream) -> Iterator[Finding]:
    stored = episode.stored[name]
    rows = spread_out(len(stored), FRAMES_COMPARED) if stream.is_picture else slice(None)
    values = np.asarray(stored[rows]) if stream.kind != "other" else np.zeros(0)
    if values.dtype.kind == "f" and (bad := values.size - np.isfinite(values).sum()):
        yield "NaN", f"{bad} values are NaN or infinite"
    if stream.kind not in SENSOR_KINDS or len(values) < 2:
        return
    still = (values == values[0]).all(axis=0)
    if still.all():
        yield "dead", "it is always zero" if not values[0].any() else "it never changes"
    elif stream.kind == "wrench" and still.ndim == 1 and still.any():
        names = np.array(stream.names or [f"component {i}" for i in range(len(still))])
        yield "dead", f"no change in {', '.join(names[still])}"
    elif stream.kind == "wrench":
        moving = np.flatnonzero(
            (values[1:] != values[:-1]).reshape(len(values) - 1, -1).any(axis=1)
        )
        if (stuck := len(values) - 1 - moving[-1]) > max(10, len(values) / 4) and values[-1].any():
            yield "frozen", f"its last {stuck} readings are the same"
