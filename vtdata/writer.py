"""Writes episodes into a new dataset."""

import hashlib
import io
import json
import os
import tarfile
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np

from vtdata import layout
from vtdata.card import dataset_card
from vtdata.episode import Episode
from vtdata.errors import require
from vtdata.schema import Schema
from vtdata.window import Window


class Writer:
    """A context manager. The folder becomes a dataset when the block ends without an error.

    The same episodes always give the same bytes.

    Args:
        path: A folder that is empty or does not exist.
        schema: The streams of every episode.
        window: The window that readers use unless they ask for another.
        provenance: Where the data came from, as JSON.
        shard_bytes: A shard is closed once it holds this much.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: Schema,
        window: Window | None = None,
        provenance: Mapping[str, Any] | None = None,
        shard_bytes: int = 2**29,
    ) -> None:
        self.path, self.schema, self._shard_bytes = Path(path), schema, shard_bytes
        window = window or Window()
        schema.select([*window.history, *window.horizon])
        self._header = {
            "schema": schema.to_json(),
            "window": asdict(window),
            "provenance": json.loads(json.dumps(dict(provenance or {}))),
        }
        require(not any(self.path.glob("*")), f"{self.path} is not empty; write to a new folder")
        (self.path / "data").mkdir(parents=True)
        self._index: list[np.ndarray] = []
        self._shards: list[dict[str, Any]] = []
        self._tar: tarfile.TarFile | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._close_shard()
        if error is None:
            index = np.array(self._index, np.int64).reshape(-1, len(self.schema) + 1, 3)
            np.save(self.path / layout.INDEX, index)
            card = dataset_card(self.schema, len(index))
            (self.path / "README.md").write_text(card, encoding="utf-8")
            totals = {"episodes": len(index), "index_sha256": _sha256(self.path / layout.INDEX)}
            layout.DATASET.write(self.path, self._header | totals | {"shards": self._shards})

    def add(self, episode: Episode) -> None:
        """Append an episode. One that does not fit the schema is refused and leaves no trace."""
        require(
            episode.keys() == self.schema.keys(),
            f"episode {len(self._index)} has the streams {sorted(episode)}, "
            f"but the schema has {sorted(self.schema)}",
        )
        streams = {name: self._checked(episode, name) for name in self.schema}
        info = json.dumps(episode.info).encode()
        rows = []
        for name, (data, clock) in streams.items():
            stream = self.schema[name]
            content = data.tobytes() if layout.is_frames(stream) else _npy(data)
            data_end = self._append(layout.data_field(name, stream), content)
            clock_end = self._append(layout.clock_field(name), _npy(clock))
            rows.append((data_end - data.nbytes, clock_end - clock.nbytes, len(data)))
        rows.append((self._append("json", info) - len(info), 0, len(info)))
        self._index.append(np.array(rows))
        self._shards[-1]["episodes"] += 1
        if self._tar and self._tar.offset >= self._shard_bytes:
            self._close_shard()

    def _checked(self, episode: Episode, name: str) -> tuple[np.ndarray, np.ndarray]:
        stream, where = self.schema[name], f"{name!r} of episode {len(self._index)}"
        require(name in episode.clocks, f"{where} has no clock")
        data, clock = np.asarray(episode[name]), np.asarray(episode.times(name))
        require(
            data.ndim > 0 and data.shape[1:] == stream.shape,
            f"{where} has shape {data.shape}, but should be time first, then {stream.shape}",
        )
        require(
            np.can_cast(data.dtype, stream.dtype),
            f"{where} is {data.dtype}, which {stream.dtype} cannot hold; convert it first",
        )
        require(clock.dtype.kind in "iu", f"the clock of {where} must be integer nanoseconds")
        require(
            clock.shape == (len(data),), f"{where} has {len(data)} readings but {clock.size} times"
        )
        require(bool((clock[1:] >= clock[:-1]).all()), f"the clock of {where} runs backwards")
        return np.ascontiguousarray(data, stream.dtype), clock.astype(np.int64)

    def _append(self, field: str, content: bytes) -> int:
        """Add a member to the current episode; return the offset at which its content ends."""
        if self._tar is None:
            self._shards.append({"path": layout.shard_name(len(self._shards)), "episodes": 0})
            self._tar = tarfile.TarFile(self.path / self._shards[-1]["path"], "w")
        member = tarfile.TarInfo(f"ep{len(self._index):06d}.{field}")
        member.size = len(content)
        self._tar.addfile(member, io.BytesIO(content))
        return self._tar.offset - -len(content) % tarfile.BLOCKSIZE

    def _close_shard(self) -> None:
        if self._tar is not None:
            self._tar.close()
            self._tar = None
            path = self.path / self._shards[-1]["path"]
            self._shards[-1] |= {"bytes": path.stat().st_size, "sha256": _sha256(path)}


def _npy(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
