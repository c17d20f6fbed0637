"""Writes a dataset as LeRobot v3.0, which has one frame rate for all streams."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from vtdata.alignment import align, complete_episodes, default_clock, ticks_of
from vtdata.dataset import Dataset
from vtdata.errors import require, require_positive
from vtdata.files import new_folder
from vtdata.schema import Schema, Stream
from vtdata.statistics import Statistics, measure
from vtdata.window import Window

FILES_A_CHUNK = 1000
PLACE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA_PATH, VIDEO_PATH = f"data/{PLACE}.parquet", f"videos/{{video_key}}/{PLACE}.mp4"
COUNTERS = ("timestamp", "frame_index", "episode_index", "index", "task_index")
QUALITY = 18  # H.264's constant rate factor


def export_lerobot(
    dataset: Dataset, path: str | os.PathLike[str], fps: int | None = None, task: str = ""
) -> list[str]:
    """Returns what was resampled, joined or left out, which the export's README says too.

    Args:
        dataset: The source.
        path: A new folder.
        fps: The frame rate. By default, each of the dataset's steps becomes a frame.
        task: The instruction of episodes that have none.
    """
    export = _Export(dataset, fps, task)
    with new_folder(Path(path), last="meta") as folder:
        export.write(folder)
    return export.report


class _Export:
    def __init__(self, dataset: Dataset, fps: int | None, task: str) -> None:
        self.report: list[str] = []
        self._features = self._name_features(dataset.schema)
        self._schema = dataset.schema.select(x for parts in self._features.values() for x in parts)
        self._clock, self._task = default_clock(dataset.schema, self._schema), task
        self._dataset = complete_episodes(dataset, self._schema, self._clock)
        if len(self._dataset) < len(dataset):
            self.report.append(
                f"{len(dataset) - len(self._dataset)} episodes that lack a stream are left out."
            )

        clocks = [self._dataset.times(i, self._clock) for i in range(len(self._dataset))]
        intervals = np.concatenate([np.diff(clock) for clock in clocks])
        rate = dataset.schema[self._clock].rate or 1e9 / (
            intervals.mean() if intervals.any() else 1e9
        )
        self._fps = max(1, round(rate)) if fps is None else fps
        require_positive(fps=self._fps)
        self._by_step = bool((np.abs(intervals * self._fps / 1e9 - 1) < 0.25).all())
        self.report.append(
            f"Each reading of `{self._clock}` is a frame, retimed to {self._fps} a second."
            if self._by_step
            else f"Frames are taken evenly, {self._fps} a second."
        )
        self.report.append("A frame holds each stream's latest reading at or before its time.")

    def write(self, folder: Path) -> None:
        episodes, tasks, frames = list[dict[str, Any]](), dict[str, int](), 0
        kept = dict.fromkeys(self._schema, 0)
        for number in tqdm(range(len(self._dataset)), "exporting", leave=False, delay=2):
            rows, episode = self._rows(number), self._dataset[number]
            if not (length := len(next(iter(rows.values())))):
                self.report.append(f"Episode {number} is left out: its streams do not overlap.")
                continue
            kept = {name: count + len(np.unique(rows[name])) for name, count in kept.items()}
            said = episode.info.get("tasks") or episode.info.get("task") or self._task
            own = [str(x) for x in said] if isinstance(said, list) else [str(said)]
            for text in own:
                tasks.setdefault(text, len(tasks))
            chunk, file = divmod(len(episodes), FILES_A_CHUNK)
            place = {"chunk_index": chunk, "file_index": file}
            entry = {"episode_index": len(episodes), "tasks": own, "length": length}
            entry |= {"dataset_from_index": frames, "dataset_to_index": frames + length}
            entry |= {f"data/{key}": x for key, x in place.items()}
            entry |= {f"meta/episodes/{key}": 0 for key in place}

            columns = {}
            for key, parts in self._features.items():
                readings = [episode.stored[name][rows[name]] for name in parts]
                if self._schema[parts[0]].is_picture:
                    video = _made(folder, VIDEO_PATH.format(video_key=key, **place))
                    _write_video(video, readings[0], self._schema[parts[0]].shape, self._fps)
                    span = {"from_timestamp": 0.0, "to_timestamp": length / self._fps}
                    entry |= {f"videos/{key}/{name}": x for name, x in (place | span).items()}
                else:
                    columns[key] = self._joined(key, readings)
            steps = np.arange(length)
            times = (steps / self._fps).astype(np.float32)
            counters = (
                times,
                steps,
                np.full(length, len(episodes)),
                frames + steps,
                np.full(length, tasks[own[0]]),
            )
            columns |= dict(zip(COUNTERS, counters, strict=True))
            table = pa.table({key: _arrow(values) for key, values in columns.items()})
            pq.write_table(table, _made(folder, DATA_PATH.format(**place)))
            episodes.append(entry)
            frames += length

        require(bool(episodes), f"in no episode of {self._dataset.path} do the streams overlap")
        for name, count in kept.items():
            if count < (total := self._dataset.counts(name).sum()):
                self.report.append(f"`{name}` keeps {count} of its {total} readings.")
        self._write_meta(folder, episodes, list(tasks), frames)

    def _name_features(self, schema: Schema) -> dict[str, list[str]]:
        """The streams in each feature. LeRobot's policies read one state and one action."""
        features: dict[str, list[str]] = {}
        for name, stream in schema.items():
            short = name.removeprefix("observation_").removeprefix("images_").removeprefix("next_")
            if stream.kind == "other":
                continue
            if not stream.is_picture:
                prefix = "next" if stream.kind in ("reward", "flag") else "observation"
                key = {"action": "action", "state": "observation.state"}.get(
                    stream.kind, f"{prefix}.{short}"
                )
            elif stream.dtype == "uint8" and stream.shape[-1] in (1, 3):
                key = f"observation.images.{short}"
            else:
                self.report.append(
                    f"`{name}` is left out: a video holds only 8-bit grey or colour."
                )
                continue
            joins = stream.kind in ("action", "state")
            taken = key in features or key == "observation.state"
            features.setdefault(f"{key}_{name}" if taken and not joins else key, []).append(name)
        require(bool(features), "there is no stream that LeRobot can hold")
        if others := list(schema.of_kind("other")):
            self.report.append(
                f"Streams of the kind `other` are left out: `{'`, `'.join(others)}`."
            )
        for key, parts in features.items():
            lossy = f", as H.264 of CRF {QUALITY}, which is lossy" * schema[parts[0]].is_picture
            self.report.append(f"`{key}` is `{'`, then `'.join(parts)}`{lossy}.")
        return features

    def _rows(self, episode: int) -> dict[str, np.ndarray]:
        """Each stream's reading in each frame."""
        clocks = {name: self._dataset.times(episode, name) for name in self._schema}
        steps = clocks[self._clock]
        ticks = steps if self._by_step else ticks_of(self._fps, clocks.values())
        anchors, usable = align(ticks, clocks, self._schema.sensors, Window(), lead=0)
        return dict(zip(clocks, anchors[:, usable], strict=True))

    def _joined(self, key: str, readings: list[Any]) -> np.ndarray:
        if key in ("action", "observation.state"):
            readings = [np.hstack([x.reshape(len(x), -1) for x in readings])]
        return readings[0][:, 0] if readings[0].shape[1:] == (1,) else readings[0]

    def _write_meta(
        self, folder: Path, episodes: list[dict[str, Any]], tasks: list[str], frames: int
    ) -> None:
        files = sorted(folder.glob("data/*/*.parquet"))
        features, statistics = {}, {}
        for key in [*self._features, *COUNTERS]:
            parts = self._features.get(key, [])
            if parts and (stream := self._schema[parts[0]]).is_picture:
                features[key] = _video_feature(stream, self._fps)
                colours = self._dataset.statistics(parts[0])
                measured = Statistics(*(np.resize(x / 255, (3, 1, 1)) for x in colours))
            else:
                first = next(_column(files, key))
                shape = first.shape[1:]
                features[key] = {
                    "dtype": first.dtype.name,
                    "shape": shape or (1,),
                    "names": self._names(parts, shape),
                }
                measured = measure(Stream("state", shape), _column(files, key))
            statistics[key] = {n: np.atleast_1d(x).tolist() for n, x in measured._asdict().items()}
            statistics[key]["count"] = [frames]
        info = {
            "codebase_version": "v3.0",
            "robot_type": self._dataset.provenance.get("about", {}).get("robot_type"),
            "total_episodes": len(episodes),
            "total_frames": frames,
            "total_tasks": len(tasks),
            "chunks_size": FILES_A_CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self._fps,
            "splits": {"train": f"0:{len(episodes)}"},
            "data_path": DATA_PATH,
            "video_path": VIDEO_PATH,
            "features": features,
        }
        first_file = PLACE.format(chunk_index=0, file_index=0)
        pq.write_table(
            pa.Table.from_pylist(episodes), _made(folder, f"meta/episodes/{first_file}.parquet")
        )
        # LeRobot takes each task's text from pandas' index.
        indexed = {
            "pandas": json.dumps(
                {"index_columns": ["task"], "column_indexes": [], "columns": [_PANDAS_TEXT]}
            )
        }
        table = pa.table({"task_index": range(len(tasks)), "task": tasks}, metadata=indexed)
        pq.write_table(table, folder / "meta/tasks.parquet")
        (folder / "meta/stats.json").write_text(json.dumps(statistics, indent=1))
        (folder / "meta/info.json").write_text(json.dumps(info, indent=1))
        lines = "".join(f"- {line}\n" for line in self.report)
        (folder / "README.md").write_text(f"Exported from a vtdata dataset.\n\n{lines}", "utf-8")

    def _names(self, parts: list[str], shape: tuple[int, ...]) -> list[str] | None:
        names = [
            own
            for name, stream in self._schema.select(parts).items()
            for own in stream.names or (f"{name}.{i}" for i in range(int(np.prod(stream.shape))))
        ]
        return names if shape == (len(names),) else None


_PANDAS_TEXT = {
    "name": "task",
    "field_name": "task",
    "pandas_type": "unicode",
    "numpy_type": "object",
    "metadata": None,
}


def _made(folder: Path, name: str) -> Path:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return folder / name


def _arrow(values: np.ndarray) -> pa.Array:
    """A vector has a fixed size, and more axes are plain lists, as `datasets` stores them."""
    array = pa.array(values.ravel())
    for size in reversed(values.shape[1:]):
        fixed = pa.FixedSizeListArray.from_arrays(array, size)
        array = fixed if values.ndim == 2 else fixed.cast(pa.list_(array.type))
    return array


def _column(files: list[Path], key: str) -> Iterator[np.ndarray]:
    for file in files:
        column = pq.ParquetFile(file).read([key])[key].combine_chunks()
        shape = np.shape(column[0].as_py())
        for _ in shape:
            column = column.flatten()
        yield column.to_numpy(zero_copy_only=False).reshape(-1, *shape)


def _video_feature(stream: Stream, fps: int) -> dict[str, Any]:
    height, width, _ = stream.shape
    about = {"height": height, "width": width, "channels": 3, "codec": "h264", "fps": fps}
    about |= {"pix_fmt": _pixel_format(stream.shape), "is_depth_map": False}
    return {
        "dtype": "video",
        "shape": (height, width, 3),
        "names": ["height", "width", "channels"],
        "info": {f"video.{key}": x for key, x in about.items()} | {"has_audio": False},
    }


def _pixel_format(shape: tuple[int, ...]) -> str:
    return "yuv444p" if shape[0] % 2 or shape[1] % 2 else "yuv420p"


def _write_video(
    path: Path, frames: Iterable[np.ndarray], shape: tuple[int, ...], fps: int
) -> None:
    with av.open(path, "w") as container:
        # Every other frame is a key frame, as in LeRobot's own videos, so that seeking is quick.
        options = {"crf": str(QUALITY), "g": "2", "preset": "veryfast"}
        stream = container.add_stream("libx264", fps, options)
        stream.height, stream.width, stream.pix_fmt = shape[0], shape[1], _pixel_format(shape)
        for frame in frames:
            pixels = np.ascontiguousarray(np.broadcast_to(frame, (*shape[:2], 3)))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
