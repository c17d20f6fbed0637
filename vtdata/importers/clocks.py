"""Reads times as nanoseconds, and gives every signal a clock."""

import re
from collections import Counter

import numpy as np

from vtdata.alignment import evenly
from vtdata.errors import InputError, require
from vtdata.frames import Frames
from vtdata.importers.naming import terms, words
from vtdata.importers.options import TimeUnit
from vtdata.importers.take import Notes, Signal, Take

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
SPELLINGS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis milliseconds",
    "us": "us usec micros microseconds u3bc",  # the last is how `words` spells µ
    "ns": "ns nsec nanos nanoseconds",
}
UNITS = {word: unit for unit, spellings in SPELLINGS.items() for word in spellings.split()}
TIME = re.compile(r"(time_?stamps?|stamps?|times?|date_?time|elapsed|t|ts)")
CAMERA = re.compile(r"cam|im(?:a?g)|rgb|color|depth|video", re.IGNORECASE)
JITTER = 0.25 * 10**9  # how late a reading may be logged, and still be sorted into place


def time_rank(name: str) -> int:
    """2 for a name that means time and nothing else, 1 for one that begins or ends so, or 0."""
    parts, last = terms(name), re.split(r"[./]", name)[-1]
    bare = [word for word in parts if word not in UNITS]
    if TIME.fullmatch("_".join(bare)) or (not bare and len("".join(parts)) > 2):
        return 1 if name == "T" else 2  # which may be a temperature or a torque
    outer = (word for word in bare[:1] + bare[-1:] if len(word) > 1 or last == "t")
    return int(any(map(TIME.fullmatch, outer)))


def rises(values: np.ndarray) -> bool:
    """Whether values go up as a clock does, which may stand still, jitter or begin again."""
    steps = np.sign(np.diff(values[np.isfinite(values)].astype(np.float64)))
    return bool((steps > 0).sum() > 2 * (steps < 0).sum())


def is_counter(values: np.ndarray, name: str, unit: TimeUnit | None) -> bool:
    """Whether what is called time only numbers the readings."""
    if unit or _named_unit(name) or values.dtype.kind not in "iuf" or len(values) < 2:
        return False
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def nanoseconds(values: np.ndarray, name: str, unit: TimeUnit | None = None) -> np.ndarray:
    """Numbers or their text as int64, to the last digit that they were written with."""
    rough = values.astype(np.float64)
    if not np.isfinite(rough).all():
        raise InputError(f"{name} has no time in row {np.isfinite(rough).argmin() + 1} of the data")
    scale = NANOSECONDS[_named_unit(name) or _apparent_unit(rough, name, unit)]
    largest = np.abs(rough).max(initial=0) * scale
    require(
        largest < 2**63, f"{name} reaches {rough.max():g}, too much for its unit; set time_unit"
    )
    if values.dtype.kind in "iu":
        return values.astype(np.int64) * scale
    if largest < 2**50 and values.dtype != np.float32:
        return (rough * scale).round().astype(np.int64)
    # Seconds since 1970 need more digits than a double has.
    return (values.astype(str).astype(np.longdouble) * scale).round().astype(np.int64)


def runs_backwards(times: np.ndarray) -> int | None:
    """The first reading that comes later than jitter explains, if any does."""
    lateness = np.maximum.accumulate(times) - times
    late = lateness > min(JITTER, np.ptp(times) / 2) if len(times) else lateness
    return int(late.argmax()) if late.any() else None


def give_clocks(take: Take, given: float | None, notes: Notes) -> bool:
    """Time the signals that are not. Returns whether the times are real, or only count steps."""
    untimed = {name: signal for name, signal in take.signals.items() if signal.times is None}
    if not untimed:
        return True
    clocks, start, rate = dict(take.clocks), start_of(take), given or take.rate
    steps = _step_count(list(untimed.values()))
    if not clocks and not rate:
        videos = (x for x in untimed.values() if x.elapsed is not None and len(x.values) == steps)
        clocks = {x.source: start + x.elapsed for x in videos if x.elapsed is not None}
    alone = len(untimed) == len(take.signals) and all(x.elapsed is None for x in untimed.values())
    real = bool(clocks or rate or not alone)
    if not real:
        notes.remark(
            "time", "there is none, so steps are a second apart; give rate=HZ or time=NAME"
        )
    if not clocks and (rate or alone):
        clocks = {"": start + evenly(steps, rate or 1)}

    for name, signal in untimed.items():
        count = len(signal.values)
        if (clock := _nearest(signal, clocks, count, notes)) is not None:
            signal.times = clock
        elif signal.elapsed is not None:
            signal.times = start + signal.elapsed
            notes.remark(name, "the video's own clock is used, from the episode's first reading")
        elif (clock := _nearest(signal, clocks, count - 1, notes)) is not None and len(clock) > 1:
            signal.times = np.append(clock, clock[-1] + int(np.median(np.diff(clock))))  # T + 1
        elif count > 1 and "" in clocks and count == steps - 1:
            signal.times = clocks[""][:-1]
            notes.remark(name, "it is one reading short, which is taken to be the last")
        elif given and "" not in clocks:
            signal.times = start + evenly(count, given)
            notes.remark(name, f"no times go with it, so it is taken to be read at {given:g} Hz")
        else:
            fault = f"no times go with the {count} readings of {name}; give rates.{name}=HZ"
            require(isinstance(signal.values, np.ndarray), fault)
            signal.times, signal.kind = np.full(count, start), "other"
            if count > 1:
                notes.remark(name, f"it has no times, so it is no sensor; give rates.{name}=HZ")
    return real


def start_of(take: Take) -> int:
    known = [*take.clocks.values(), *(signal.times for signal in take.signals.values())]
    return int(min((x.min() for x in known if x is not None and len(x)), default=0))


def put_in_order(name: str, signal: Signal, notes: Notes) -> None:
    """Sort readings that jitter has swapped. A clock that jumps back is an error."""
    times = signal.times
    assert times is not None and isinstance(signal.values, np.ndarray | Frames)
    if (times[1:] < times[:-1]).any():
        if (row := runs_backwards(times)) is not None:
            back = (times[:row].max() - times[row]) / 1e9
            raise InputError(
                f"the time of {name} jumps back by {back:g} s at reading {row + 1}; "
                "if that begins another trial, make it an episode of its own"
            )
        order = times.argsort(kind="stable")
        signal.values, signal.times = signal.values[order], times[order]
        notes.remark(name, "readings that were slightly out of order are sorted by time")


def question_clocks(take: Take, notes: Notes) -> None:
    """Remark on times that cannot be what they seem."""
    spans = {}
    for name, signal in take.signals.items():
        times = signal.times
        if times is not None and len(times) > 2 and signal.kind != "other":
            spans[name] = times[0], times[-1]
            if (times[1:] == times[:-1]).mean() > 0.5:
                notes.remark(name, f"most readings share their time; give rates.{name}=HZ")
    early = min(spans, key=lambda name: spans[name][1], default="")
    late = max(spans, key=lambda name: spans[name][0], default="")
    if spans and spans[early][1] < spans[late][0]:
        text = f"in {take.info['source']}, {early} ends before {late} begins"
        notes.remarks.setdefault("clocks", f"{text}; they may be of different clocks or trials")


def _named_unit(name: str) -> str | None:
    parts = terms(name)
    return next((UNITS[word] for word in parts[-2:] if word in UNITS), None)


def _apparent_unit(values: np.ndarray, name: str, given: TimeUnit | None) -> str:
    """Times since 1970 show their unit by their size. Others are seconds, if that is credible."""
    first, gaps = values[0] if len(values) else 0, np.diff(values)
    step = np.median(gaps[gaps > 0]) if (gaps > 0).any() else 0
    for unit, scale in NANOSECONDS.items():
        # Microseconds since a boot can be as large as seconds since 1970, but take larger steps.
        if 0.9e18 < first * scale < 4e18 and step * scale < 100e9:
            return unit
    if given:
        return given
    require(
        step < 0.9,
        f"{name} goes up by about {step:g} a reading, and does not say of what; "
        "give time_unit=s, ms, us or ns",
    )
    return "s"


def _step_count(signals: list[Signal]) -> int:
    """As many as there are actions, or else the commonest number of readings."""
    actions = [len(x.values) for x in signals if x.kind == "action"]
    counts = Counter(actions[:1] or [len(x.values) for x in signals])
    return max(counts, key=lambda count: (count > 1, counts[count]))


def _nearest(
    signal: Signal, clocks: dict[str, np.ndarray], count: int, notes: Notes
) -> np.ndarray | None:
    """Of the clocks with that many readings, the one whose name is most like the signal's."""
    own, pictured = set(words(signal.source)), not isinstance(signal.values, np.ndarray)
    fitting = [name for name, x in clocks.items() if len(x) == count]

    def likeness(name: str) -> tuple[int, bool]:
        theirs = {word for word in words(name) if not time_rank(word)}
        return len(own & theirs) - len(theirs - own), pictured == bool(CAMERA.search(name))

    if not fitting:
        return None
    best = max(fitting, key=likeness)
    if likeness(best)[0] < 0 and any((clocks[x] != clocks[best]).any() for x in fitting):
        notes.remark(signal.source, f"several clocks fit it, of which {best} is used")
    return clocks[best]
