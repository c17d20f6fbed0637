"""Logs as text: a file for each episode, or a folder of logs, videos and folders of images."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vtdata import video
from vtdata.errors import blaming, require
from vtdata.importers.arrays import Rows, add_rows, find_clocks
from vtdata.importers.clocks import nanoseconds
from vtdata.importers.delimited import read_table
from vtdata.importers.folders import NO_TABLE, Recording, images_in, recordings
from vtdata.importers.logs import log_takes
from vtdata.importers.naming import guess_kind
from vtdata.importers.options import Options
from vtdata.importers.sources import PICKLED, reading
from vtdata.importers.take import Notes, Pictures, Signal, Take
from vtdata.importers.videos import video_signal

STAMP = re.compile(r"\d+\.\d+|\d{10,}")


def read(source: Path, options: Options, notes: Notes) -> Iterator[Take]:
    found = recordings(source, options.layout, notes)
    several_logs = any(sum(map(_is_log, x.parts.values())) > 1 for x in found)
    for recording in found:
        if len(recording.parts) == 1 and not several_logs and _is_log(recording.origin):
            yield from _log(recording.origin, options, notes, alone=True)
        else:
            yield _episode(recording, several_logs, options, notes)


def _is_log(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() not in {*video.SUFFIXES, ".npy"}


def _log(path: Path, options: Options, notes: Notes, alone: bool) -> Iterator[Take]:
    with reading(path):
        table = read_table(path, options.decimal)
        if table is None:
            return notes.leave_out(path.name, NO_TABLE)
        if table.skipped:
            notes.leave_out(f"{table.skipped[0]!r} in {path.name}", "it is not a whole row")
        for take in log_takes(str(path), table, options, alone):
            for name in take.info.get("text", ()):
                notes.remark(name, "it is text, and is kept in each episode's info")
            take.info |= {"preamble": table.dialect.preamble} if table.dialect.preamble else {}
            yield take
    return None


def _episode(recording: Recording, several_logs: bool, options: Options, notes: Notes) -> Take:
    take, arrays = Take(str(recording.origin)), Take("")
    for file, path in recording.parts.items():
        name = file if path.is_dir() else file.removesuffix(path.suffix)
        if path.is_dir():
            take.signals[name] = _images(path, options)
        elif path.suffix.lower() in video.SUFFIXES:
            take.signals[name] = video_signal(path)
        elif path.suffix.lower() == ".npy":
            _add_array(arrays, name, path, notes)
        else:
            for log in _log(path, options, notes, alone=False):
                _merge(take, log, name if several_logs else "")
    find_clocks(arrays, options)
    take.signals |= arrays.signals
    take.clocks |= arrays.clocks
    return take


def _merge(take: Take, log: Take, name: str) -> None:
    """A log's streams are called after it. One that has only a list of times is a clock."""
    untitled = log.signals.get("column_0")
    if untitled and len(log.signals) == 1 and re.search("time|stamp", name, re.IGNORECASE):
        assert isinstance(untitled.values, np.ndarray)
        with blaming(log.origin):
            log.clocks, log.signals = {"": nanoseconds(untitled.values, name)}, {}
    take.clocks |= dict.fromkeys([name], *log.clocks.values()) if log.clocks else {}
    for own, signal in log.signals.items():
        assert isinstance(signal.values, np.ndarray)
        by_column, by_file = (guess_kind(x, signal.values.shape[1:]) for x in (own, name))
        alone = len(log.signals) == 1
        # `force.csv` may hold a temperature too, but all of `actions.csv` is actions.
        file_says = by_column == "state" and (alone or by_file in ("action", "touch"))
        signal.kind = signal.kind or (by_file if file_says else by_column)
        take.signals[name if name and alone else f"{name}/{own}".lstrip("/")] = signal
    for own, text in log.info.pop("text", {}).items():
        take.info.setdefault("text", {})[f"{name}/{own}".lstrip("/")] = text
    take.info |= {f"{name}/{key}".lstrip("/"): x for key, x in log.info.items()}


def _images(folder: Path, options: Options) -> Signal:
    """Frames in the order of their names, which may be their times."""
    files = images_in(folder)
    stamps = [STAMP.findall(path.stem) for path in files]
    if not all(stamps):
        return Signal(Pictures(len(files), lambda: files))
    written = np.array([found[-1] for found in stamps])
    if all(x.isdigit() for x in written) and max(map(int, written)) < 10**9:  # padded numbers
        return Signal(Pictures(len(files), lambda: files))
    with blaming(folder):
        times = nanoseconds(written, "the number in the files' names", options.time_unit)
    order = times.argsort(kind="stable")
    return Signal(Pictures(len(files), lambda: [files[i] for i in order]), times[order])


def _add_array(take: Take, name: str, path: Path, notes: Notes) -> None:
    with reading(path, ValueError, EOFError):
        try:
            array = np.atleast_1d(np.lib.format.open_memmap(path, "r"))
        except ValueError as error:
            require("objects" in str(error), str(error))
            return notes.leave_out(name, PICKLED)
        return add_rows(take, name, Rows(array), (0, len(array)), notes)
