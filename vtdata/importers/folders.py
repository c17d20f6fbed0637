"""Decides what an episode is in a folder of logs, videos and folders of images."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from vtdata import stills, video
from vtdata.importers.delimited import headers
from vtdata.importers.sources import entries, pass_over, reading
from vtdata.importers.take import Notes

LOGS = {".csv", ".tsv", ".txt", ".dat", ".log"}
DIGITS = re.compile(r"[0-9]+")
NO_TABLE = "it holds no table of numbers"


@dataclass
class Recording:
    """An episode's files and image folders, by names that are the same in every episode."""

    origin: Path
    parts: dict[str, Path]


def recordings(source: Path, layout: str | None, notes: Notes) -> list[Recording]:
    if source.is_file():
        return [Recording(source, {source.stem: source})]
    found = list(_Finder(notes).recordings(source, layout))
    # `trial_7/force_7.csv` and `trial_8/force_8.csv` are one stream.
    uses = Counter(name for recording in found for name in recording.parts)
    for recording in found if len(found) > 1 else ():
        renamed = {
            _unnumbered(name, recording.origin.name) if uses[name] == 1 else name: path
            for name, path in recording.parts.items()
        }
        recording.parts = renamed if len(renamed) == len(recording.parts) else recording.parts
    return found


def _unnumbered(name: str, episode: str) -> str:
    """A file's name without its episode's name or number."""
    if episode in name.replace(Path(name).suffix, "") and not episode.isdigit():
        return name.replace(episode, "")
    numbers = set(map(int, DIGITS.findall(episode)))
    own = [found for found in DIGITS.finditer(Path(name).stem) if int(found[0]) in numbers]
    if not own:
        return name
    stem, number = Path(name).stem, max(own, key=lambda found: len(found[0]))
    return str(
        Path(name).with_name(f"{stem[: number.start()]}_{stem[number.end() :]}{Path(name).suffix}")
    )


def images_in(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.suffix.lower() in stills.SUFFIXES]


class _Finder:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._columns: dict[Path, frozenset[str]] = {}

    def recordings(self, folder: Path, layout: str | None) -> Iterator[Recording]:
        parts = self._parts(folder, folder)
        own = {name: path for name, path in parts.items() if path.parent == folder}
        inner: dict[Path, set[str]] = defaultdict(set)
        for name in parts.keys() - own.keys():
            top, _, rest = name.partition("/")
            inner[folder / top].add(DIGITS.sub("", rest))
        shared = Counter(name for names in inner.values() for name in names)
        logged = any(parts[name] in self._columns for name in parts.keys() - own.keys())
        alike = max(shared.values(), default=0) > 1 or (len(inner) == 1 and not own and logged)
        if layout == "folder" or (layout is None and inner and alike and (logged or not own)):
            for name in own:
                self._notes.leave_out(name, "it lies beside the episodes' folders, not in one")
            for entry in filter(inner.__contains__, entries(folder)):
                numbered = layout == "folder" or DIGITS.search(entry.name)
                deeper = not numbered or self._holds_only_numbered_folders(entry)
                yield from self.recordings(entry, None if deeper and not layout else "all")
        elif layout == "all" or not parts:
            yield from [Recording(folder, parts)] if parts else ()
        else:
            yield from self._side_by_side(folder, parts, layout)

    def _side_by_side(
        self, folder: Path, parts: dict[str, Path], layout: str | None
    ) -> Iterator[Recording]:
        """Logs with the same columns are episodes. Unlike logs are sensors of one episode."""
        logs = [path for path in parts.values() if path in self._columns]
        kinds = Counter(self._columns[path] for path in logs)
        by_stem: dict[str, dict[str, Path]] = defaultdict(dict)
        by_number: dict[str, dict[str, Path]] = defaultdict(dict)
        for name, path in parts.items():
            by_stem[Path(name).stem][path.suffix] = path
            number = DIGITS.search(name)
            by_number[number[0] if number else ""][name] = path
        each_logged = len(by_stem) == len(logs)
        patterns = {frozenset(DIGITS.sub("", name) for name in x) for x in by_number.values()}
        numbered = "" not in by_number and len(patterns) < len(by_number)
        if layout == "file" or (each_logged and len(kinds) == 1):
            groups = by_stem
        elif numbered:
            groups = by_number
        elif each_logged and len(kinds) < len(logs) and all(map(DIGITS.search, by_stem)):
            groups = by_stem
        else:
            yield Recording(folder, parts)
            return
        for group in groups.values():
            first = min(group.values(), key=lambda path: path not in self._columns)
            named = {"video" + key if key.startswith(".") else key: x for key, x in group.items()}
            yield Recording(first, named)

    def _holds_only_numbered_folders(self, folder: Path) -> bool:
        inside = [x for x in entries(folder) if x.is_dir() or x in self._columns]
        logged = (any(path.is_relative_to(x) for path in self._columns) for x in inside)
        return all(x.is_dir() and DIGITS.search(x.name) for x in inside) and all(logged)

    def _parts(self, folder: Path, root: Path) -> dict[str, Path]:
        """The logs, videos, arrays and image folders below a folder, by their paths from `root`."""
        parts = {}
        inside = entries(folder)
        pictures = sum(path.suffix.lower() in stills.SUFFIXES for path in inside)
        is_camera = folder != root and pictures > max(1, len(inside) / 2)
        if is_camera:
            parts[str(folder.relative_to(root))] = folder
        for path in inside:
            name, suffix = str(path.relative_to(root)), path.suffix.lower()
            if path.is_dir():
                parts |= self._parts(path, root)
            elif (
                suffix in video.SUFFIXES
                or suffix == ".npy"
                or (suffix in LOGS and self._is_log(path))
            ):
                parts[name] = path
            elif suffix in LOGS:
                self._notes.leave_out(name, NO_TABLE)
            elif not (is_camera and suffix in stills.SUFFIXES):
                pass_over(path.name, self._notes)
        return parts

    def _is_log(self, path: Path) -> bool:
        if path not in self._columns and path.stat().st_size:
            with reading(path):
                if names := headers(path):
                    self._columns[path] = frozenset(names)
        return path in self._columns
