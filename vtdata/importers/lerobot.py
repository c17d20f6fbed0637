"""LeRobot datasets. Versions 2.0 and 2.1 have files for each episode; in 3.0 episodes share them.

The data files say what there is. The totals in `meta/` are often stale, and are only compared.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vtdata.errors import InputError, blaming, require
from vtdata.frames import Frames
from vtdata.importers.clocks import nanoseconds
from vtdata.importers.options import Options
from vtdata.importers.parquet import add_column
from vtdata.importers.sources import entries, reading, walk, within
from vtdata.importers.take import Notes, Signal, Take
from vtdata.importers.videos import video_signal
from vtdata.video import cut_video

FAULTS = (KeyError, ValueError, TypeError, IndexError, AttributeError, pa.ArrowException, OSError)
Row = dict[str, Any]


def read(source: Path, options: Options, notes: Notes) -> Iterator[Take]:
    header = source / "meta/info.json"
    require(header.is_file(), f"{source} is not a LeRobot dataset: it has no meta/info.json")
    with reading(header, *FAULTS):
        info = json.loads(header.read_bytes())
        version, features = str(info["codebase_version"]), dict(info["features"])
        known = version.lstrip("v").startswith(("2.", "3."))
        require(known, f"its version is {version}, but only v2.0, v2.1 and v3.0 are read")
    described = {row.get("episode_index"): row for row in _meta(source, "episodes")}
    tasks = {
        row.get("task_index"): next((x for x in row.values() if isinstance(x, str)), "")
        for row in _meta(source, "tasks")
    }
    notes.about |= {key: info.get(key) for key in ("codebase_version", "robot_type", "fps")}
    notes.about["tasks"] = tasks
    cameras = _Cameras(source, info, notes)

    found: dict[int, int] = {}
    for (path, number), pieces in groupby(_pieces(source), key=lambda piece: piece[:2]):
        require(number not in found, f"{path}: episode {number} occurs in more than one place")
        with blaming(path, *FAULTS):
            rows = pa.Table.from_batches([batch for *_, batch in pieces])
            take = _episode(f"{path}:{number}", rows, source, features, options, notes)
        found[number], own = len(rows), described.get(number, {})
        used: Any = take.signals["task_index"].values if "task_index" in take.signals else []
        named = [tasks[i] for i in dict.fromkeys(np.ravel(used).tolist()) if i in tasks]
        extra = {key: x for key, x in own.items() if "/" not in key and "_index" not in key}
        take.info |= extra | {"length": len(rows), "tasks": own.get("tasks") or named}
        take.rate = info.get("fps")
        for key, signal in cameras.of(number, own).items():
            take.signals[key] = signal
            if len(signal.values) != len(rows):
                counts = f"{len(signal.values)} frames for {len(rows)} rows"
                notes.remark(key, f"episode {number} has {counts}")
        yield take

    cameras.report(len(found))
    for path in entries(source / "videos") if (source / "videos").is_dir() else ():
        for folder in entries(path) if path.name.startswith("chunk-") else [path]:
            if folder.name not in features:
                notes.leave_out(folder.name, "it is in videos/, but not in meta/info.json")
    for number in described.keys() - found.keys():
        notes.leave_out(f"episode {number}", "it is listed, but has no rows in data/")
    for total, actual in (("total_episodes", len(found)), ("total_frames", sum(found.values()))):
        if info.get(total, actual) != actual:
            notes.remark("meta/info.json", f"{total} is {info[total]}, but there are {actual}")


def _episode(
    origin: str, rows: pa.Table, source: Path, features: Row, options: Options, notes: Notes
) -> Take:
    take = Take(origin)
    for name in rows.column_names:
        if features.get(name, {}).get("dtype") != "video":
            add_column(take, name, rows[name].combine_chunks(), source, notes)
    for name, feature in features.items():
        if name not in rows.column_names and feature.get("dtype") != "video":
            notes.leave_out(name, f"it is declared, but is no column of {Path(origin).name}")
    require(options.time in (None, *take.signals), f"it has no column {options.time}")
    for name, signal in take.signals.items():
        names = features.get(name, {}).get("names")
        while isinstance(names, dict | list) and len(names) == 1:  # such as {"motors": [...]}
            inner = next(iter(names.values() if isinstance(names, dict) else names))
            if not isinstance(inner, dict | list):
                break
            names = inner
        if isinstance(names, list) and np.shape(signal.values)[1:] == (len(names),):  # type: ignore[arg-type]
            signal.names = tuple(map(str, names))
    if clock := take.signals.pop(options.time or "timestamp", None):
        assert isinstance(clock.values, np.ndarray)
        unit = options.time_unit or (None if options.time else "s")
        take.clocks["timestamp"] = nanoseconds(clock.values.ravel(), "timestamp", unit)
    return take


def _pieces(source: Path) -> Iterator[tuple[Path, int, pa.RecordBatch]]:
    """Runs of rows of one episode, with their file and the episode's number."""
    files = [x for x in walk(source / "data") if x.suffix == ".parquet"]
    require(bool(files), f"{source / 'data'} holds no parquet file")
    for path in files:
        with reading(path, *FAULTS), pq.ParquetFile(path, buffer_size=2**20) as file:
            for batch in file.iter_batches(512, use_threads=False):
                if "episode_index" in batch.column_names:
                    numbers = np.ravel(batch["episode_index"].to_pylist())
                else:
                    numbers = np.full(len(batch), int(path.stem.rpartition("_")[2]))
                cuts = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(batch)]
                for start, stop in pairwise(cuts):
                    yield path, int(numbers[start]), batch.slice(start, stop - start)


def _meta(source: Path, name: str) -> Iterator[Row]:
    """The rows of `meta/episodes` or `meta/tasks`, in either version's form, less statistics."""
    paths = [source / "meta" / f"{name}{suffix}" for suffix in (".parquet", "", ".jsonl")]
    for path in walk(next((x for x in paths if x.exists()), paths[0])):
        with blaming(path, *FAULTS):
            if path.suffix == ".jsonl":
                yield from map(json.loads, filter(bytes.strip, path.read_bytes().splitlines()))
            elif path.suffix == ".parquet" and path.exists():
                columns = [x for x in pq.read_schema(path).names if not x.startswith("stats/")]
                yield from pq.ParquetFile(path).read(columns).to_pylist()


class _Cameras:
    """Finds each episode's frames in the video files."""

    def __init__(self, source: Path, info: Row, notes: Notes) -> None:
        self._source, self._info, self._notes = source, info, notes
        features = info["features"].items()
        self._lacking: dict[str, list[int]] = {
            k: [] for k, x in features if x.get("dtype") == "video"
        }
        self._video = lru_cache(len(self._lacking))(video_signal)

    def of(self, number: int, described: Row) -> dict[str, Signal]:
        signals = {}
        for key, lacking in self._lacking.items():
            prefix = f"videos/{key}/"
            own = {name.removeprefix(prefix): x for name, x in described.items() if prefix in name}
            path = self._path(key, number, own)
            signal = self._video(path) if path and path.is_file() else None
            if signal and "from_timestamp" in own:
                signal = self._part(signal, own["from_timestamp"], own["to_timestamp"])
            if signal:
                signals[key] = signal
            else:
                lacking.append(number)
        return signals

    def report(self, episodes: int) -> None:
        for key, lacking in self._lacking.items():
            if len(lacking) == episodes:
                self._notes.leave_out(key, "it is declared, but has no video files")
            elif lacking:
                self._notes.remark(key, f"it has no video in episodes {str(lacking[:20])[1:-1]}")

    def _path(self, key: str, number: int, own: Row) -> Path | None:
        chunk = number // (self._info.get("chunks_size") or 1000)
        fields = {"video_key": key, "episode_index": number, "episode_chunk": chunk} | own
        try:
            return within(self._source, (self._info.get("video_path") or "").format(**fields))
        except KeyError:  # `meta/episodes` does not say which file has this episode
            return None
        except (ValueError, IndexError, AttributeError) as error:
            raise InputError(f"{self._source}/meta/info.json: video_path: {error}") from None

    def _part(self, video: Signal, start: float, stop: float) -> Signal | None:
        assert isinstance(video.values, Frames) and video.elapsed is not None
        slack = 0.5 / self._info["fps"]
        rows = slice(*video.elapsed.searchsorted([1e9 * (start - slack), 1e9 * (stop - slack)]))
        elapsed = video.elapsed[rows]
        if len(elapsed) == len(video.elapsed):
            return video
        return (
            Signal(cut_video(video.values[rows]), elapsed=elapsed - elapsed[0])
            if len(elapsed)
            else None
        )
