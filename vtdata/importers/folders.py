"""Decides what an episode is in a folder of logs, videos and folders of images."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from vtdata import stills, video
from vtdata.importers.delimited import headers
from vtdata.importers.naming import numbered
from vtdata.importers.options import Options
from vtdata.importers.sources import entries, pass_over, reading
from vtdata.importers.take import Notes

LOGS = {".csv", ".tsv", ".txt", ".dat", ".log", ".lvm"}
DIGITS = re.compile(r"[0-9]+")
EPISODE = re.compile(r"(?<![a-z])(episode|ep|trial|run|demo|traj|trajectory|take)[ _-]?\d", re.I)
CAMERA = re.compile(r"(?:cam|camera|view|sensor|finger|digit|gelsight)[_-]?\d(?!\d)", re.I)
FEW = 4  # more files than this that differ only by a number are no robot's sensors
NO_TABLE = "it holds no table of numbers"
BESIDE = "it lies beside the episodes, not in one; give layout=all if they are its sensors"
Parts = dict[str, Path]


@dataclass
class Recording:
    """An episode's files, by names that are the same in every episode.

    A camera's images are one part, whose path has `*` for the numbers in their names.
    """

    origin: Path
    parts: Parts


def recordings(source: Path, options: Options, notes: Notes) -> list[Recording]:
    if source.is_file():
        return [Recording(source, {source.stem: source})]
    finder = _Finder(source, options, notes)
    found = list(finder.recordings(source, finder.parts, options.layout))
    if not options.layout and (joined := [x for x in found if len(x.parts) > 1]):
        files = [str(path.relative_to(source)) for path in joined[0].parts.values()]
        listing = ", ".join(files[:6]) + (", ..." if files[6:] else "")
        notes.remark(
            "layout", f"{listing} make one episode; if not, give layout=file|prefix|folder|all"
        )
    # `trial_7/force_7.csv` and `trial_8/force_8.csv` are one stream, also with dates for numbers.
    for plainer in (_unnumbered, _without_numbers) if len(found) > 1 else ():
        uses = Counter(name for recording in found for name in recording.parts)
        for recording in found:
            renamed = {
                plainer(name, recording.origin.name) if uses[name] == 1 else name: path
                for name, path in recording.parts.items()
            }
            recording.parts = renamed if len(renamed) == len(recording.parts) else recording.parts
    return found


def _without_numbers(name: str, episode: str) -> str:
    return re.sub("[0-9]{2,}", "", _stem(name)) + name.removeprefix(_stem(name))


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


def images_of(camera: Path) -> list[Path]:
    return [path for path in entries(camera.parent) if _pattern(path.name) == camera.name]


def _pattern(name: str) -> str:
    """An image's name with `*` for its numbers, but for a camera's own, as in `cam0_17.png`."""
    stem = _stem(name)
    own = CAMERA.search(stem) if len(DIGITS.findall(stem)) > 1 else None
    rest = re.sub(r"-?\d[\d._:-]*", "*", stem.replace(own[0], "") if own else stem)
    return (own[0] if own else "") + rest + name.removeprefix(stem)


def _by_number(parts: Parts) -> dict[tuple[int, ...], Parts]:
    """Files by the numbers in their names, less those that never change, as that of `ur5`."""
    numbers = {name: list(map(int, DIGITS.findall(_stem(name)))) for name in parts}
    alike = defaultdict(list)
    for name, own in numbers.items():
        alike[DIGITS.sub("*", name)].append(own)
    changing = {
        pattern: [i for i, x in enumerate(zip(*rows, strict=True)) if len({*x}) > 1 or not rows[1:]]
        for pattern, rows in alike.items()
    }
    places = {name: changing[DIGITS.sub("*", name)] for name in parts}
    # Of the numbers in `trial1_cam0`, only as many as in `trial1_force` are the episode's.
    depth = min((len(x) for x in places.values() if x), default=0)
    groups: dict[tuple[int, ...], Parts] = defaultdict(dict)
    for name, path in parts.items():
        own, pieces = places[name][:depth], re.split("([0-9]+)", name)
        rest = "".join(x for i, x in enumerate(pieces) if not (i % 2 and i // 2 in own))
        groups[tuple(numbers[name][i] for i in own)][rest] = path
    # What all names begin with, as `mat1_` of `mat1_7_force`, does not tell sensors apart.
    names = [re.findall(r"[^_ -]*[_ -]", x) for key, group in groups.items() if key for x in group]
    common = "".join(x[0] for x in takewhile(lambda x: len({*x}) == 1, zip(*names, strict=False)))
    return {key: {x.removeprefix(common): y for x, y in z.items()} for key, z in groups.items()}


def _by_stem(parts: Parts, logs: set[str]) -> dict[object, Parts]:
    """Each log with what has its name, as `logs/cup.csv` with `wrist/cup.mp4`."""
    stems, homes = Counter(Path(x).stem for x in logs), {Path(x).parent for x in logs}
    groups: dict[object, Parts] = defaultdict(dict)
    for name, path in parts.items():
        stem, home = Path(_stem(name)).name, Path(name).parent
        group = groups[(home, stem) if stems[stem] > 1 else stem]
        called = ("video" if home in homes else str(home)) + name.removeprefix(_stem(name))
        group[numbered(called, group)] = path
    return groups


def _by_prefix(parts: Parts) -> dict[str, Parts]:
    groups: dict[str, Parts] = defaultdict(dict)
    for name, path in parts.items():
        prefix, _, rest = name.rpartition("_")
        groups[prefix][rest] = path
    return groups


def _are_named(parts: Parts, loose: Parts) -> bool:
    """Whether all but the loose files are called `trial_1` or the like."""
    others = set(loose.values())
    return all(EPISODE.search(name) for name, path in parts.items() if path not in others)


def _names_episode(folder: str) -> bool:
    return bool(EPISODE.search(folder) or not re.search("[a-zA-Z]", folder))


def _stem(name: str) -> str:
    """Without the suffix, in which `.mp4` has a number."""
    return re.sub(r"\.[a-zA-Z]\w*$", "", name)


class _Finder:
    def __init__(self, source: Path, options: Options, notes: Notes) -> None:
        self._options, self._notes = options, notes
        self._columns: dict[Path, frozenset[str]] = {}
        self.parts = self._parts(source)

    def recordings(self, folder: Path, parts: Parts, layout: str | None) -> Iterator[Recording]:
        own, inner = _split(parts)
        logged = any(path in self._columns for x in inner.values() for path in x.values())
        alike = self._are_alike(inner, logged) or (len(inner) == 1 and not own and logged)
        # Beside a log, `left/` with images and their times is a camera, and not an episode.
        cameras = all("" in x and not EPISODE.search(name) for name, x in inner.items())
        if layout == "folder" or (not layout and alike and (not own or (logged and not cameras))):
            for name in own:
                self._notes.leave_out(name, BESIDE)
            for name, inside in inner.items():
                if layout or (DIGITS.search(name) and not self._holds_episodes(name, inside)):
                    yield Recording(folder / name, inside)
                else:
                    yield from self.recordings(folder / name, inside, None)
        elif layout == "all" or not parts:
            yield from [Recording(folder, parts)] if parts else ()
        else:
            yield from self._side_by_side(folder, parts, layout)

    def _are_alike(self, folders: dict[str, Parts], logged: bool) -> bool:
        """Whether folders hold the same things. `force/1.csv` and `pose/1.csv` do not."""
        shared = Counter(
            kind
            for folder, parts in folders.items()
            for kind in {
                (DIGITS.sub("", name), DIGITS.search(folder) is None and self._columns.get(path))
                for name, path in parts.items()
                if path in self._columns or not logged
            }
        )
        return max(shared.values(), default=0) > 1

    def _holds_episodes(self, folder: str, parts: Parts) -> bool:
        """Whether a folder with a number is a day's or an object's, and not itself an episode."""
        groups = _by_number(parts)
        loose = groups.pop((), {})
        own, inner = _split(parts)
        is_one = _names_episode(folder)
        if not own and all(map(EPISODE.search if is_one else _names_episode, inner)):
            return True
        logged = all(any(x in self._columns for x in group.values()) for group in groups.values())
        if len(groups) < 2 or not logged:
            return False
        return _are_named(parts, loose) or (not is_one and (not loose or len(groups) > FEW))

    def _side_by_side(self, folder: Path, parts: Parts, layout: str | None) -> Iterator[Recording]:
        """Logs with the same columns are episodes. Unlike logs are sensors of one episode."""
        logs = [path for path in parts.values() if path in self._columns]
        kinds = {self._columns[path] for path in logs}
        by_stem = _by_stem(parts, {name for name, x in parts.items() if x in self._columns})
        by_number = _by_number(parts)
        loose = by_number.pop((), {})
        shared = Counter(name for group in by_number.values() for name in group)
        repeats = max(shared.values(), default=0) > 1
        each_logged = len(by_stem) == len(logs)
        groups: Iterable[Parts]
        if layout == "prefix":
            groups = _by_prefix(parts).values()
        elif layout == "file" or (each_logged and len(kinds) == 1):
            groups = by_stem.values()
        elif repeats and (not loose or _are_named(parts, loose) or len(by_number) > FEW):
            groups = by_number.values()
            for name in loose:
                self._notes.leave_out(name, BESIDE)
        elif each_logged and len(kinds) < len(logs) and not loose:
            groups = by_stem.values()
        else:
            yield Recording(folder, parts)
            return
        for group in groups:
            yield Recording(min(group.values(), key=lambda x: x not in self._columns), group)

    def _parts(self, folder: Path) -> Parts:
        """The logs, videos, arrays and cameras below a folder, by their paths from it."""
        parts, images = Parts(), Counter[str]()
        for path in entries(folder):
            name, suffix = path.name, path.suffix.lower()
            if path.is_dir():
                inside = self._parts(path)
                parts |= {
                    f"{name}/{x}" if x or len(inside) > 1 else name: y for x, y in inside.items()
                }
            elif suffix in stills.SUFFIXES:
                images[_pattern(name)] += 1
            elif suffix in (*video.SUFFIXES, ".npy") or (suffix in LOGS and self._is_log(path)):
                parts[name] = path
            elif suffix in LOGS:
                self._notes.leave_out(name, NO_TABLE)
            else:
                pass_over(name, self._notes)
        cameras = [pattern for pattern, count in images.items() if count > 1]
        for pattern in images:
            if pattern not in cameras:
                self._notes.leave_out(pattern, "it is a picture by itself")
            else:  # a folder that is one camera's gives it its name
                parts[pattern if cameras[1:] else ""] = folder / pattern
        return parts

    def _is_log(self, path: Path) -> bool:
        if path.stat().st_size:
            with reading(path):
                if names := headers(path, self._options):
                    self._columns[path] = frozenset(names)
        return path in self._columns


def _split(parts: Parts) -> tuple[Parts, dict[str, Parts]]:
    """A folder's own parts, and those of each folder in it."""
    own, inner = Parts(), defaultdict[str, Parts](dict)
    for name, path in parts.items():
        top, deeper, rest = name.partition("/")
        if deeper:
            inner[top][rest] = path
        else:
            own[name] = path
    return own, inner
