"""Signals from arrays that are read in blocks, as those of HDF5 and Zarr are."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from vtdata.errors import blaming
from vtdata.importers.clocks import is_counter, nanoseconds, rises, time_rank
from vtdata.importers.options import Options
from vtdata.importers.sources import PICKLED
from vtdata.importers.take import Notes, Pictures, Signal, Take
from vtdata.stills import is_image_file

BLOCK = 2**22  # bytes


class Rows:
    """Reads an array in whole chunks and keeps the latest, so that none is unpacked twice."""

    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.dtype = array, tuple(array.shape), np.dtype(array.dtype)
        chunk = (getattr(array, "chunks", None) or (1,))[0]
        row = 2**16 if self.dtype.hasobject else math.prod(self.shape[1:]) * self.dtype.itemsize
        self._length = chunk * max(1, BLOCK // max(1, chunk * row))
        self._latest: tuple[int, Any] = (-1, None)

    def blocks(self, start: int, stop: int) -> Iterator[np.ndarray]:
        for first in range(start - start % self._length, stop, self._length):
            if self._latest[0] != first:
                with blaming("a chunk", Exception):  # every codec has an error of its own
                    self._latest = first, np.asarray(self._array[first : first + self._length])
            yield self._latest[1][max(0, start - first) : stop - first]

    def read(self, start: int, stop: int) -> np.ndarray:
        return np.concatenate(list(self.blocks(start, stop)))

    def each(self, start: int, stop: int) -> Iterator[Any]:
        return (row for block in self.blocks(start, stop) for row in block)


def add_rows(
    take: Take, name: str, rows: Rows, span: tuple[int, int], notes: Notes, bgr: bool = False
) -> None:
    """Add some rows as a signal or as text, or say why they are left out."""
    count, shape, kind = span[1] - span[0], rows.shape[1:], rows.dtype.kind
    if not count or 0 in shape:
        return None if not count else notes.leave_out(name, "it is empty")
    if kind in "biuf" and (arrange := _as_picture(shape)):
        take.signals[name] = Signal(Pictures(count, lambda: map(arrange, rows.each(*span))))
        return None
    if rows.dtype.names:
        table = rows.read(*span)
        for column in rows.dtype.names:
            add_rows(take, f"{name}.{column}", Rows(table[column]), (0, count), notes)
        return None

    first = next(rows.each(*span))
    packed = isinstance(first, np.ndarray) and first.dtype == np.uint8 and first.ndim == 1
    start = _file_bytes(first)[:16] if packed or isinstance(first, bytes | np.void) else b""
    if is_image_file(start):
        files = partial(map, _file_bytes)
        take.signals[name] = Signal(Pictures(count, lambda: files(rows.each(*span)), bgr))
    elif kind in "biuf":
        values = rows.read(*span)
        take.signals[name] = Signal(values.astype(values.dtype.name, copy=False))
    elif is_pickle(start):
        notes.leave_out(name, PICKLED)
    elif isinstance(np.ravel(first).tolist()[0] if np.size(first) else None, str | bytes):
        take.add_text(name, [str(as_json(row)) for row in rows.each(*span)])
    elif kind == "O" and len({np.shape(row) for row in rows.each(*span)}) == 1 and np.ndim(first):
        add_rows(take, name, Rows(np.stack(list(rows.each(*span)))), (0, count), notes)
    else:
        cause = "differ in length" if kind == "O" else f"are {rows.dtype}, not real numbers"
        notes.leave_out(name, f"its readings {cause}")
    return None


def find_clocks(take: Take, options: Options) -> None:
    """Make clocks of the signals that hold times."""
    for name, signal in list(take.signals.items()):
        values = signal.values
        if not isinstance(values, np.ndarray) or values.size != len(values):
            continue
        values, last = values.ravel(), name.rpartition("/")[2]
        rank = time_rank(last) or time_rank(name.rpartition("/")[0].rpartition("/")[2])
        if options.time not in (name, last):
            clock = rank and values.dtype.kind != "b" and rises(values)
            if options.time or not clock or is_counter(values, name, options.time_unit):
                continue
        take.clocks[name] = nanoseconds(values, name, options.time_unit)
        if any(len(x.values) == len(values) for x in take.signals.values() if x is not signal):
            del take.signals[name]


def is_pickle(content: bytes) -> bool:
    return len(content) > 1 and content[0] == 0x80 and 2 <= content[1] <= 5


def as_json(value: Any) -> Any:
    """An attribute or a scalar as JSON holds it. Bytes that are not text are escaped."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, dict):
        return {str(key): as_json(x) for key, x in value.items()}
    return value if isinstance(value, str | int | float | None) else str(value)


def _as_picture(shape: tuple[int, ...]) -> Any:
    """If readings of this shape are pictures, what makes `(H, W, C)` of one."""
    if len(shape) == 3 and shape[2] in (1, 3, 4) and min(shape[:2]) >= 16:
        return np.asarray
    if len(shape) == 3 and shape[0] in (1, 3) and min(shape[1:]) >= 48:
        return partial(np.moveaxis, source=0, destination=2)
    return np.atleast_3d if len(shape) == 2 and min(shape) >= 48 else None


def _file_bytes(row: Any) -> bytes:
    """Without the zeros that pad a JPEG or PNG file to the length of the longest."""
    content = bytes(row) if isinstance(row, bytes) else row.tobytes()
    return content if content[8:12] == b"WEBP" else content.rstrip(b"\0")
