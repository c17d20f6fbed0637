"""LeRobot v3.0, with files of its own for each episode."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from vtdata.dataset import Dataset
from vtdata.episode import Episode
from vtdata.export.features import features_of
from vtdata.export.resampling import Resampled
from vtdata.files import new_folder
from vtdata.schema import Stream
from vtdata.statistics import Statistics, measure

FILES_A_CHUNK = 1000
PLACE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA_PATH, VIDEO_PATH = f"data/{PLACE}.parquet", f"videos/{{video_key}}/{PLACE}.mp4"
COUNTERS = {"timestamp": "float32"} | dict.fromkeys(
    ("frame_index", "episode_index", "index", "task_index"), "int64"
)
# LeRobot takes each task's text from pandas' index.
TASK_COLUMN = {"name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": None}
TASK_INDEX = {"pandas": json.dumps({"index_columns": ["task"], "columns": [TASK_COLUMN]})}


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
    with new_folder(Path(path), last="meta") as folder:
        export = _Export(dataset, folder, fps)
        for episode in tqdm(export.source, "exporting", len(dataset), leave=False, delay=2):
            said = episode.info.get("tasks") or episode.info.get("task") or task
            export.add(episode, list(map(str, said if isinstance(said, list) else [said])))
        return export.finish()


class _Export:
    def __init__(self, dataset: Dataset, folder: Path, fps: int | None) -> None:
        self._numbers, self._videos, self._report = features_of(dataset.schema)
        streams = [name for feature in self._numbers.values() for name in feature.parts]
        streams += [video.stream for video in self._videos.values()]
        self.source = Resampled(dataset, dataset.schema.select(streams), fps)
        self._folder, self._fps, self._frames = folder, self.source.fps, 0
        self._episodes: list[dict[str, Any]] = []
        self._tasks: dict[str, int] = {}

    def add(self, episode: Episode, tasks: list[str]) -> None:
        number, first = len(self._episodes), self._frames
        length = len(next(iter(episode.clocks.values())))
        task, *_ = [self._tasks.setdefault(text, len(self._tasks)) for text in tasks]
        place = dict(zip(("chunk_index", "file_index"), divmod(number, FILES_A_CHUNK), strict=True))
        entry = {"episode_index": number, "tasks": tasks, "length": length}
        entry |= {"dataset_from_index": first, "dataset_to_index": first + length}
        entry |= {f"data/{key}": x for key, x in place.items()}
        entry |= {f"meta/episodes/{key}": 0 for key in place}
        for key, video in self._videos.items():
            path = self._file(VIDEO_PATH.format(video_key=key, **place))
            video.write(path, episode.stored[video.stream], self._fps)
            span = {"from_timestamp": 0.0, "to_timestamp": length / self._fps}
            entry |= {f"videos/{key}/{name}": x for name, x in (place | span).items()}

        steps = np.arange(length)
        counters = (steps / self._fps, steps, number, first + steps, task)
        columns = {key: feature.values(episode) for key, feature in self._numbers.items()}
        for (key, dtype), values in zip(COUNTERS.items(), counters, strict=True):
            columns[key] = np.full(length, values, dtype)
        table = pa.table({key: _arrow(values) for key, values in columns.items()})
        pq.write_table(table, self._file(DATA_PATH.format(**place)))
        self._episodes.append(entry)
        self._frames += length

    def finish(self) -> list[str]:
        features = {key: video.described(self._fps) for key, video in self._videos.items()}
        features |= {key: feature.described() for key, feature in self._numbers.items()}
        features |= {key: {"dtype": x, "shape": (1,), "names": None} for key, x in COUNTERS.items()}
        about = self.source.dataset.provenance.get("about")
        info = {
            "codebase_version": "v3.0",
            "robot_type": about.get("robot_type") if isinstance(about, dict) else None,
            "total_episodes": len(self._episodes),
            "total_frames": self._frames,
            "total_tasks": len(self._tasks),
            "chunks_size": FILES_A_CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self._fps,
            "splits": {"train": f"0:{len(self._episodes)}"},
            "data_path": DATA_PATH,
            "video_path": VIDEO_PATH,
            "features": features,
        }
        statistics = {
            key: {name: x.tolist() for name, x in self._measure(key, feature)._asdict().items()}
            | {"count": [self._frames]}
            for key, feature in features.items()
        }
        listing = f"meta/episodes/{PLACE.format(chunk_index=0, file_index=0)}.parquet"
        pq.write_table(pa.Table.from_pylist(self._episodes), self._file(listing))
        tasks = {"task_index": list(self._tasks.values()), "task": list(self._tasks)}
        pq.write_table(pa.table(tasks, metadata=TASK_INDEX), self._file("meta/tasks.parquet"))
        self._file("meta/stats.json").write_text(json.dumps(statistics, indent=1))
        self._file("meta/info.json").write_text(json.dumps(info, indent=1))
        report = self._report + self.source.report
        lines = "".join(f"- {line}\n" for line in report)
        self._file("README.md").write_text(f"Exported from a vtdata dataset.\n\n{lines}", "utf-8")
        return report

    def _measure(self, key: str, feature: dict[str, Any]) -> Statistics:
        """Of the numbers that were written, or of a video's colours from 0 to 1."""
        if key in self._videos:
            colours = self.source.dataset.statistics(self._videos[key].stream)
            return Statistics(*(np.resize(x / 255, (3, 1, 1)) for x in colours))
        return measure(Stream("state", feature["shape"]), self._column(key))

    def _column(self, key: str) -> Iterator[np.ndarray]:
        for file in sorted(self._folder.glob("data/*/*.parquet")):
            column = pq.ParquetFile(file).read([key])[key].combine_chunks()
            while pa.types.is_nested(column.type):
                column = column.flatten()
            yield column.to_numpy(zero_copy_only=False)

    def _file(self, name: str) -> Path:
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self._folder / name


def _arrow(values: np.ndarray) -> pa.Array:
    """A vector has a fixed size, and more axes are plain lists, as `datasets` stores them."""
    array = pa.array(values.ravel())
    for size in reversed(values.shape[1:]):
        fixed = pa.FixedSizeListArray.from_arrays(array, size)
        array = fixed if values.ndim == 2 else fixed.cast(pa.list_(array.type))
    return array
