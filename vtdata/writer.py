"""Writes episodes into a dataset."""

import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from vtdata import layout
from vtdata.card import dataset_card
from vtdata.episode import Episode
from vtdata.errors import require
from vtdata.files import LOCK, claim, replace_file
from vtdata.frames import Encoding, Frames
from vtdata.manifest import Manifest, npy_bytes
from vtdata.schema import Schema
from vtdata.shard import ShardWriter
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
        encodings: The streams that are stored as `Frames`. For `zstd`, arrays will do.
        append: Add to the dataset in the folder, if it has one, whose streams must be the same.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: Schema,
        window: Window | None = None,
        provenance: Mapping[str, Any] | None = None,
        shard_bytes: int = layout.SHARD_BYTES,
        encodings: Mapping[str, Encoding] | None = None,
        append: bool = False,
    ) -> None:
        self.path, self.schema, self._shard_bytes = Path(path), schema, shard_bytes
        window, encodings = window or Window(), dict(encodings or {})
        schema.select([*window.history, *window.horizon, *encodings])
        about = json.loads(json.dumps(dict(provenance or {})))
        index = np.zeros((0, len(schema) + 1, len(layout.COLUMNS)), np.int64)
        self.manifest = Manifest(schema, window, about, encodings, [], index)
        if not (append and (self.path / layout.DATASET.header).exists()):
            self._require_empty(append)
        with ExitStack() as stack:
            if append:
                stack.callback(claim(self.path).release)
            if (self.path / layout.DATASET.header).exists():
                self.manifest = Manifest.read(self.path)
                self._require_same(encodings)
            (self.path / "data").mkdir(parents=True, exist_ok=True)
            self._held = stack.pop_all()
        self._committed = len(self.manifest.shards)
        self._rows: list[np.ndarray] = []
        self._shard: ShardWriter | None = None

    def __len__(self) -> int:
        return len(self.manifest.index) + len(self._rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._held:
            if error is None:
                self.commit()
            else:
                self.abandon()

    def abandon(self) -> None:
        """Delete what was added since the last commit, and let others write."""
        with self._held:
            if self._shard:
                self._shard.abandon()
            for number in range(self._committed, len(self.manifest.shards)):
                (self.path / layout.shard_name(number)).unlink()

    def add(self, episode: Episode) -> None:
        """Append an episode. One that does not fit the schema is refused and leaves no trace."""
        require(
            episode.keys() == self.schema.keys(),
            f"episode {len(self)} has the streams {sorted(episode)}, "
            f"but the schema has {sorted(self.schema)}",
        )
        streams = {name: self._checked(episode, name) for name in self.manifest.schema}
        info = json.dumps(episode.info).encode()
        shard = self._shard = self._shard or ShardWriter(
            self.path / layout.shard_name(len(self.manifest.shards))
        )
        rows = [self._add_stream(shard, name, *stream) for name, stream in streams.items()]
        end = shard.add(f"{layout.sample_key(len(self))}.json", len(info), [info])
        self._rows.append(np.array([*rows, (end - len(info), 0, len(info), 0, 0)]))
        shard.episodes += 1
        if shard.size >= self._shard_bytes:
            self._finish_shard()

    def commit(self) -> None:
        """Make the folder a dataset of the episodes so far, which survives a crash."""
        self._finish_shard()
        manifest = self.manifest
        manifest.index = np.concatenate([manifest.index, *(rows[None] for rows in self._rows)])
        self._rows.clear()
        if not (self.path / layout.CARD).exists():
            card = dataset_card(manifest.schema, manifest.encodings)
            replace_file(self.path / layout.CARD, card.encode())
        self._committed = len(manifest.shards)  # from here on, a manifest may name them
        manifest.write(self.path)

    def _require_empty(self, append: bool) -> None:
        entries = [*self.path.glob("*"), *self.path.glob("data/*")]
        used = {entry.name.removesuffix(".partial") for entry in entries}
        if append:  # a first commit may have been cut short
            begun = (layout.CARD, layout.INDEX, layout.DATASET.header) if "data" in used else ()
            used -= {LOCK, "data", *begun}
        require(not used, f"{self.path} is not empty; write to a new folder")

    def _require_same(self, encodings: dict[str, Encoding]) -> None:
        stored = self.manifest
        for name in {*stored.schema, *self.schema}:
            old, new = stored.schema.get(name), self.schema.get(name)
            require(
                old is not None and new is not None and replace(new, rate=old.rate) == old,
                f"cannot add to {self.path}: its {name!r} is {old}, not {new}",
            )
        require(
            stored.encodings == encodings,
            f"cannot add to {self.path}: its encodings are {stored.encodings}, not {encodings}",
        )

    def _checked(self, episode: Episode, name: str) -> tuple[np.ndarray | Frames, np.ndarray]:
        stream, where = self.schema[name], f"{name!r} of episode {len(self)}"
        require(name in episode.clocks, f"{where} has no clock")
        data, clock = episode.stored[name], np.asarray(episode.times(name))
        encoding = self.manifest.encodings.get(name)
        if not (
            isinstance(data, Frames) and (data.encoding, data.dtype) == (encoding, stream.dtype)
        ):
            data = episode[name]
        require(
            len(data.shape) > 0 and data.shape[1:] == stream.shape,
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
        if isinstance(data, np.ndarray):
            data = np.ascontiguousarray(data, stream.dtype)
            if encoding and len(data):
                from vtdata.stills import Spool

                require(encoding == "zstd", f"{where} must be Frames, encoded as {encoding}")
                data = Spool().extend(data).frames()
        elif data.encoding == "video" and data.trimmed and len(data):
            from vtdata.video import cut_video

            data = cut_video(data)
        return data, clock.astype(np.int64)

    def _add_stream(
        self, shard: ShardWriter, name: str, data: np.ndarray | Frames, clock: np.ndarray
    ) -> tuple[int, ...]:
        """Write a stream's members, and return its row of the index."""
        key, encoding = layout.sample_key(len(self)), self.manifest.encodings.get(name)

        def add_array(field: str, array: np.ndarray) -> int:
            content = npy_bytes(array) if field.endswith(".npy") else array.tobytes()
            return shard.add(f"{key}.{field}", len(content), [content]) - array.nbytes

        field = layout.data_field(name, self.schema[name], encoding)
        places, size = np.zeros((0, 2), np.int64), 0
        if isinstance(data, Frames) and len(data):
            places, size, pieces = data.packed()
            start = shard.add(f"{key}.{field}", size, pieces) - size
        else:
            start = add_array(field, np.asarray(data))
        places_start = add_array(layout.places_field(name), places) if encoding else 0
        return start, add_array(layout.clock_field(name), clock), len(data), places_start, size

    def _finish_shard(self) -> None:
        if self._shard:
            self.manifest.shards.append(self._shard.finish())
            self._shard = None
