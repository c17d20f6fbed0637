"""Which reading of each stream belongs to each step."""

import warnings
from collections.abc import Collection, Mapping

import numpy as np

from vtdata.dataset import Dataset
from vtdata.errors import require
from vtdata.schema import Kind, Schema
from vtdata.window import Window

Clock = str | float
"""What sets the steps: the readings of a stream, or a rate in hertz."""


def usual_streams(schema: Schema, window: Window) -> Schema:
    return schema.select(
        name for name, x in schema.items() if x.kind != "other" or window.axis(name)
    )


def default_clock(schema: Schema, chosen: Schema) -> str:
    """The first action stream, or else the slowest of the chosen sensors."""
    require(len(chosen) > 0, f"there is no stream to read; name some of {', '.join(schema)}")
    candidates = chosen.sensors or chosen
    slowest = min(candidates, key=lambda name: candidates[name].rate or np.inf)
    return next(iter(schema.of_kind("action")), slowest)


def complete_episodes(dataset: Dataset, schema: Schema, clock: Clock) -> Dataset:
    """The episodes that have every stream."""
    require(len(dataset) > 0, f"there are no episodes to read from {dataset.path}")
    needed = dict.fromkeys([*schema, *([clock] if isinstance(clock, str) else [])])
    empty = {name: dataset.counts(name) == 0 for name in needed}
    lacking = np.any(list(empty.values()), axis=0)
    if lacking.any():
        names = ", ".join(name for name, where in empty.items() if where.any())
        fault = f"{lacking.sum()} of {len(dataset)} episodes of {dataset.path} lack one of {names}"
        require(not lacking.all(), f"{fault}; choose the `streams` to read")
        warnings.warn(f"{fault}, and are left out; choose `streams` to keep them", stacklevel=3)
    return dataset.subset(np.flatnonzero(~lacking))


def slowed(schema: Schema, clock: Clock, max_rate: float) -> tuple[int, Window]:
    """The lead that brings the steps' rate down to `max_rate`, and the window that spans one."""
    rate = schema[clock].rate if isinstance(clock, str) else clock
    if not rate:
        return 1, Window()
    lead = max(1, round(rate / max_rate))
    counts = {name: round((x.rate or 0) * lead / rate) for name, x in schema.items()}
    fast = schema.select(
        name for name, x in schema.items() if counts[name] > 1 and not x.is_picture
    )
    history, horizon = (
        {name: counts[name] for name in x} for x in (fast.sensors, fast.of_kind("action"))
    )
    return lead, Window(history, horizon)


def evenly(count: int, rate: float) -> np.ndarray:
    """Times from 0, in nanoseconds."""
    return (np.arange(count) * 1e9 / rate).round().astype(np.int64)


def ticks_of(rate: float, clocks: Collection[np.ndarray]) -> np.ndarray:
    """Even times, from when the last stream begins until the last one ends."""
    start, end = max(clock[0] for clock in clocks), max(clock[-1] for clock in clocks)
    count = int((end - start + 1) * rate / 1e9) + 1
    return start + evenly(count, rate)


def align(
    ticks: np.ndarray,
    clocks: Mapping[str, np.ndarray],
    sensors: Collection[str],
    window: Window,
    lead: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each stream's reading at each moment `(streams, T + 1)`, and which moments are steps.

    A step needs a reading of every stream, and an observation `lead` moments later.
    """
    times = np.append(ticks, max([ticks[-1], *(clocks[name][-1] for name in sensors)]))
    anchors = np.empty((len(clocks), len(times)), np.int64)
    for anchor, (name, clock) in zip(anchors, clocks.items(), strict=True):
        if name in window.horizon:
            anchor[:] = clock.searchsorted(times, "left")
        else:
            anchor[:] = clock.searchsorted(times, "right") - 1
        paired = name not in sensors or len(clock) <= len(times)
        if paired and np.array_equal(clock[: len(ticks)], ticks):
            anchor[:-1] = np.arange(len(ticks))  # one a step, even where times repeat
    usable = anchors.min(axis=0) >= 0
    moments = len(times) - (times[-1] == times[-2])  # the last may be nothing new
    usable[max(0, min(len(ticks), moments - lead)) :] = False
    return anchors, usable


def totals(
    values: np.ndarray, clock: np.ndarray, ticks: np.ndarray, lead: int, kind: Kind
) -> np.ndarray:
    """From each of T + 1 moments until `lead` later: a reward's sum, or whether a flag is set."""
    same = np.array_equal(clock, ticks)
    firsts = np.append(np.arange(len(ticks)) if same else clock.searchsorted(ticks), len(clock))
    ends = firsts[np.minimum(np.arange(len(firsts)) + lead, len(ticks))]
    sums = np.cumsum(values, axis=0, dtype=np.float64)
    sums = np.concatenate([np.zeros_like(sums[:1]), sums])
    within = sums[ends] - sums[firsts]
    return (within != 0 if kind == "flag" else within).astype(values.dtype)
