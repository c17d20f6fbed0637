"""Logs as text: a file for each episode, or a folder of logs, videos and folders of images."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError

import numpy as np

from vtdata import stills, video
from vtdata.errors import blaming, require
from vtdata.importers.arrays import Rows, add_rows, find_clocks
from vtdata.importers.clocks import nanoseconds
from vtdata.importers.delimited import read_table
from vtdata.importers.folders import NO_TABLE, Recording, images_of, recordings
from vtdata.importers.logs import log_takes
from vtdata.importers.naming import guess_kind
from vtdata.importers.options import Options
from vtdata.importers.sources import PICKLED, reading
from vtdata.importers.take import Notes, Pictures, Signal, Take
from vtdata.importers.videos import video_signal

STAMP = re.compile(r"\d+\.\d+|\d{10,}")
MOST_FILES = 64  # of an episode


def read(source: Path, options: Options, notes: Notes) -> Iterator[Take]:
    found = recordings(source, options, notes)
    several_logs = any(sum(map(_is_log, x.parts.values())) > 1 for x in found)
    for recording in found:
        first, *others = recording.parts.values()
        if not (others or several_logs) and _is_log(first):
            yield from _log(first, options, notes, alone=True)
        else:
            yield _episode(recording, several_logs, options, notes)


def _is_log(path: Path) -> bool:
    return path.suffix.lower() not in {*video.SUFFIXES, *stills.SUFFIXES, ".npy"}


def _log(path: Path, options: Options, notes: Notes, alone: bool) -> Iterator[Take]:
    with reading(path):
        table = read_table(path, options)
        if table is None:
            return notes.leave_out(path.name, NO_TABLE)
        if table.skipped:
            notes.leave_out(f"{table.skipped[0]!r} in {path.name}", "it is not a whole row")
        read = {*table.numbers, *table.text}
        for name in (*table.dialect.names, *table.dialect.spare):
            if name not in read and not name.startswith("column_"):
                notes.leave_out(name, f"it has no values in {path.name}")
        for take in log_takes(str(path), table, options, notes, alone):
            for name in take.info.get("text", ()):
                example = next(filter(None, table.text[name]))[:30]
                notes.remarks.setdefault(
                    name, f"it is text, as {example!r}, kept in episodes' info"
                )
            take.info |= {"preamble": table.dialect.preamble} if table.dialect.preamble else {}
            yield take
    return None


def _episode(recording: Recording, several_logs: bool, options: Options, notes: Notes) -> Take:
    take, arrays = Take(str(recording.origin)), Take("")
    require(
        len(recording.parts) <= MOST_FILES,
        f"{take.origin} has {len(recording.parts)} files, too many for a stream each; "
        "if they are episodes, give layout=file, and if they are readings, join them into one",
    )
    stems = {file: file.removesuffix(path.suffix) for file, path in recording.parts.items()}
    uses = Counter(stems.values())
    for file, path in recording.parts.items():
        name = stems[file].rstrip("/")
        if path.suffix.lower() in stills.SUFFIXES:
            take.add(name or "images", _images(path, options))
        elif path.suffix.lower() in video.SUFFIXES:
            take.add(name or "video", video_signal(path))
        elif path.suffix.lower() == ".npy":
            _add_array(arrays, name or "array", path, notes)
        else:
            for log in _log(path, options, notes, alone=False):
                called = file if uses[name] > 1 else name  # as `wrist.csv` beside `wrist.mp4`
                _merge(take, log, called if several_logs else "", name, options)
    find_clocks(arrays, options)
    for name, signal in arrays.signals.items():
        take.add(name, signal)
    take.clocks |= arrays.clocks
    return take


def _merge(take: Take, log: Take, name: str, stem: str, options: Options) -> None:
    """A log's streams are called after it. One that has only a list of times is a clock."""
    untitled = log.signals.get("column_0")
    if untitled and len(log.signals) == 1 and re.search("time|stamp", stem, re.IGNORECASE):
        assert isinstance(untitled.values, np.ndarray)
        with blaming(log.origin):
            times = nanoseconds(untitled.values, stem, options.time_unit)
        log.clocks, log.signals = {"": times}, {}
    take.clocks |= dict.fromkeys([name], *log.clocks.values()) if log.clocks else {}
    for own, signal in log.signals.items():
        assert isinstance(signal.values, np.ndarray)
        by_column, by_file = (guess_kind(x, signal.values.shape[1:]) for x in (own, stem))
        alone = len(log.signals) == 1
        # `force.csv` may hold a temperature too, but all of `actions.csv` is actions.
        file_says = by_column == "state" and (alone or by_file in ("action", "touch"))
        signal.kind = signal.kind or (by_file if file_says else by_column)
        take.add(name if name and alone else f"{name}/{own}".lstrip("/"), signal)
    for own, text in log.info.pop("text", {}).items():
        take.info.setdefault("text", {})[f"{name}/{own}".lstrip("/")] = text
    take.info |= {f"{name}/{key}".lstrip("/"): x for key, x in log.info.items()}


def _images(camera: Path, options: Options) -> Signal:
    """Frames in the order of their names, which may be their times."""
    files = images_of(camera)
    stamps = [STAMP.findall(path.stem) for path in files]
    if not all(stamps):
        return Signal(Pictures(len(files), lambda: files))
    written = np.array([found[-1] for found in stamps])
    if all(x.isdigit() for x in written) and max(map(int, written)) < 10**9:  # padded numbers
        return Signal(Pictures(len(files), lambda: files))
    with blaming(camera.parent):
        times = nanoseconds(written, "the number in the files' names", options.time_unit)
    order = times.argsort(kind="stable")
    return Signal(Pictures(len(files), lambda: [files[i] for i in order]), times[order])


def _add_array(take: Take, name: str, path: Path, notes: Notes) -> None:
    with reading(path, ValueError, EOFError, SyntaxError, TokenError):
        try:
            array = np.atleast_1d(np.lib.format.open_memmap(path, "r"))
        except ValueError as error:
            require("objects" in str(error), str(error))
            return notes.leave_out(name, PICKLED)
        return add_rows(take, name, Rows(array), (0, len(array)), notes)
