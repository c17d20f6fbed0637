"""Applies a user's options to the signals of each episode."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeVar

import numpy as np

from vtdata.alignment import evenly
from vtdata.errors import InputError, require, unknown
from vtdata.importers.clocks import start_of
from vtdata.importers.naming import guess_kind, stream_name
from vtdata.importers.options import Options, listed
from vtdata.importers.take import Notes, Signal, Take
from vtdata.schema import Kind

T = TypeVar("T")
SLICE = re.compile(r"(.+)\[(-?\d+)?(:)?(-?\d+)?\]")
Piece = tuple[str, list[int] | None]
"""A signal's name, and which of its components. None is the whole of it."""


class Shaper:
    """Renames, groups, slices and selects. It remembers which options have ever matched."""

    def __init__(self, options: Options, notes: Notes) -> None:
        self._options, self._notes = options, notes
        self._matched: set[tuple[str, str]] = set()
        self._seen: set[str] = set()
        self._names: dict[str, str] = {}  # so that a clash is settled alike in every episode

    def apply(self, take: Take) -> None:
        options, signals = self._options, {}
        for source, signal in take.signals.items():
            if source not in self._names:
                self._names[source] = stream_name(source, set(self._names.values()))
            values = signal.values
            shape = values.shape[1:] if isinstance(values, np.ndarray) else None
            kind = signal.kind or guess_kind(source, shape)
            signals[self._names[source]] = replace(signal, source=source, kind=kind)
        self._seen |= {*signals, *(name for x in signals.values() for name in x.names or ())}
        take.signals = self._compose(signals) if options.streams else signals
        self._seen |= take.signals.keys()

        for name, signal in take.signals.items():
            if self.setting("meanings", options.meanings, name, signal):
                signal.kind = "action"
            signal.kind = self.setting("kinds", options.kinds, name, signal) or signal.kind
            if ends := self.setting("ranges", options.ranges, name, signal):
                signal.values, signal.unit = _rescaled(name, signal, *ends), None
            signal.unit = self.setting("units", options.units, name, signal) or signal.unit
            if rate := self.setting("rates", options.rates, name, signal):
                signal.times = start_of(take) + evenly(len(signal.values), rate)
        take.signals = {name: x for name, x in take.signals.items() if self._wanted(name, x)}

    def setting(self, option: str, given: Mapping[str, T], name: str, signal: Signal) -> T | None:
        """What the last pattern that matches a signal says."""
        names = [name] if name in self._options.streams else [name, signal.source]
        found = [pattern for pattern in given if _matches(pattern, names)]
        self._matched |= {(option, pattern) for pattern in found}
        return given[found[-1]] if found else None

    def require_all_matched(self) -> None:
        options = self._options
        given: dict[str, Iterable[str]] = {
            "streams": [part for parts in options.streams.values() for part in listed(parts)],
            "select": listed(options.select),
            "drop": listed(options.drop),
        }
        by_stream = ("kinds", "units", "ranges", "meanings", "rates")
        given |= {name: getattr(options, name) for name in by_stream}
        for option, patterns in given.items():
            for pattern in patterns:
                if self._seen and (option, pattern) not in self._matched:
                    raise unknown(f"name in {option}:", pattern, self._seen)

    def _wanted(self, name: str, signal: Signal) -> bool:
        options = self._options
        dropped = self.setting("drop", dict.fromkeys(listed(options.drop), True), name, signal)
        chosen = self.setting("select", dict.fromkeys(listed(options.select), True), name, signal)
        if dropped or not (chosen or options.select is None or name in options.streams):
            self._notes.leave_out(name, "it is dropped" if dropped else "it is not selected")
            return False
        return True

    def _compose(self, signals: dict[str, Signal]) -> dict[str, Signal]:
        """The new streams, then those of the old that they have not used up."""
        made, used = {}, {name: set[int]() for name in signals}
        for name, parts in self._options.streams.items():
            found = {part: _pieces(part, signals) for part in listed(parts)}
            self._matched |= {("streams", part) for part, pieces in found.items() if pieces}
            if found and all(found.values()):
                pieces = [piece for pieces in found.values() for piece in pieces]
                made[name] = _join(name, pieces, signals)
                for source, components in pieces:
                    used[source].update(components or range(_width(signals[source])))
        for name, signal in signals.items():
            if len(used[name]) < _width(signal):
                made[stream_name(f"{name}_whole" if name in made else name, made)] = signal
        return made


def _matches(pattern: str, names: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern.replace("[", "[[]")) for name in names)


def _rescaled(name: str, signal: Signal, low: float, high: float) -> np.ndarray:
    if not isinstance(signal.values, np.ndarray):
        raise InputError(f"ranges: the pictures of {name} cannot be rescaled")
    return ((signal.values.astype(float) - low) * (2 / (high - low)) - 1).astype(np.float32)


def _width(signal: Signal) -> int:
    values = signal.values
    return values.shape[1] if isinstance(values, np.ndarray) and values.ndim > 1 else 1


def _pieces(part: str, signals: Mapping[str, Signal]) -> list[Piece]:
    """What a name stands for: whole streams, or else columns, or else a slice of a stream."""
    if whole := [name for name, x in signals.items() if _matches(part, (name, x.source))]:
        return [(name, None) for name in whole]
    columns = {
        name: [i for i, column in enumerate(x.names or ()) if _matches(part, [column])]
        for name, x in signals.items()
    }
    if any(columns.values()) or not (cut := SLICE.fullmatch(part)):
        return [(name, found) for name, found in columns.items() if found]
    pieces: list[Piece] = []
    start, stop = (int(x) if x else None for x in (cut[2], cut[4]))
    for name, _ in _pieces(cut[1], signals):
        width = _width(signals[name])
        components = range(width)[slice(start, stop) if cut[3] else slice(start, None)]
        inside = components and all(abs(x or 0) <= width for x in (start, stop))
        require(bool(inside), f"{part} does not lie within the {width} components of {name}")
        pieces.append((name, list(components if cut[3] else components[:1])))
    return pieces


def _join(name: str, pieces: list[Piece], signals: Mapping[str, Signal]) -> Signal:
    first = signals[pieces[0][0]]
    arrays, names, units = [], list[str](), []
    for source, components in pieces:
        signal, values = signals[source], signals[source].values
        if len(pieces) == 1 and components is None:
            return replace(first, kind=_new_kind(name, first))
        if not isinstance(values, np.ndarray):
            raise InputError(f"streams.{name}: the pictures of {source} cannot be cut or joined")
        same = np.array_equal(signal.times, first.times) and len(values) == len(first.values)  # type: ignore[arg-type]
        require(same, f"streams.{name}: {source} and {pieces[0][0]} are read at different times")
        values = values[:, None] if values.ndim == 1 else values
        chosen = components or list(range(values.shape[1]))
        labels = signal.names or [f"{source}[{i}]" for i in range(values.shape[1])]
        arrays.append(values[:, chosen])
        names += [labels[i] for i in chosen]
        units.append(signal.unit)
    if len({array.shape[2:] for array in arrays}) > 1:
        raise InputError(f"streams.{name}: its parts have shapes that do not fit together")
    joined = np.concatenate(arrays, axis=1)
    unit = ", ".join(dict.fromkeys(filter(None, units))) or None
    made = replace(
        first, values=joined, names=tuple(names) if joined.ndim == 2 else None, unit=unit
    )
    return replace(made, kind=_new_kind(name, made))


def _new_kind(name: str, signal: Signal) -> Kind | None:
    """What the new name suggests, if it suggests anything, or else what the first part was."""
    values = signal.values
    guess = guess_kind(name, values.shape[1:] if isinstance(values, np.ndarray) else None)
    return signal.kind if guess in ("state", "image") and signal.kind != "other" else guess
