"""Records a user's own control loop into a dataset."""

import atexit
import json
import os
import shutil
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from vtdata.episode import Episode
from vtdata.errors import InputError, require, unknown
from vtdata.frames import Encoding, Frames
from vtdata.schema import Schema
from vtdata.stills import Spool, is_lossy
from vtdata.window import Window
from vtdata.writer import Writer

SCRATCH = ".recording"


class Recorder:
    """Any thread may `push`, which only copies. A thread of its own compresses and writes.

    The folder is a dataset at all times, which holds every finished episode. A new recorder on the
    same folder carries on after them.

    Args:
        path: A new folder, or one that was recorded into with the same streams.
        schema: The streams.
        window: The window that readers use unless they ask for another.
        provenance: Where the data comes from, as JSON.
        jpeg: Store 8-bit pictures as JPEG of this quality. By default, nothing is lost.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: Schema,
        window: Window | None = None,
        provenance: Mapping[str, Any] | None = None,
        jpeg: int | None = None,
    ) -> None:
        self.path, self.schema, self._jpeg = Path(path), schema, jpeg
        encodings: dict[str, Encoding] = {
            name: "image" if is_lossy(jpeg, stream.shape, stream.dtype) else "zstd"
            for name, stream in schema.items()
            if stream.is_picture
        }
        self._writer = Writer(path, schema, window, provenance, encodings=encodings, append=True)
        self._writer.commit()
        shutil.rmtree(self.path / SCRATCH, ignore_errors=True)
        (self.path / SCRATCH).mkdir()

        self._origin = time.time_ns() - time.monotonic_ns()
        self._guard = threading.Lock()
        self._running: _Take | None = None
        self._failure: BaseException | None = None
        self._queue: SimpleQueue[tuple[Any, ...] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="recorder", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def __len__(self) -> int:
        """The episodes on disk."""
        return len(self._writer.manifest.index)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def now(self) -> int:
        """Nanoseconds since 1970, on a clock that never jumps."""
        return self._origin + time.monotonic_ns()

    def start(self) -> None:
        """Begin an episode. Readings that are pushed between episodes are dropped."""
        self._raise_failure()
        require(self._thread.is_alive(), "this recorder is closed")
        with self._guard:
            require(self._running is None, "an episode is running; finish or discard it first")
            self._running = _Take(self.schema, self._jpeg, self.path / SCRATCH)

    def push(self, name: str, reading: ArrayLike, time: int | None = None) -> None:
        """Add one reading, taken at `time` in integer nanoseconds. By default, now."""
        moment = self.now() if time is None else time
        if not isinstance(moment, int | np.integer):
            raise InputError(f"the time of {name!r} must be integer nanoseconds, not {moment!r}")
        values = self._checked(name, reading)
        self._raise_failure()
        with self._guard:
            if self._running:
                self._queue.put((self._running.add, name, values, moment))

    def finish(self, info: Mapping[str, Any] | None = None, wait: bool = True) -> Future[int]:
        """End the episode, and return once it is safely on disk. Other threads go on meanwhile.

        With `wait=False` it returns at once, and the future gives the episode's number when it is.
        """
        kept = json.loads(json.dumps(dict(info or {}), default=_plain))
        saved: Future[int] = Future()
        with self._guard:
            require(self._running is not None, "no episode is running; call start first")
            self._queue.put((self._save, self._running, kept, saved))
            self._running = None
        if wait:
            saved.result()
        return saved

    def discard(self) -> None:
        """Drop the running episode, if there is one."""
        with self._guard:
            self._running = None

    def close(self) -> None:
        """Wait for the finished episodes. One that is still running is dropped."""
        self.discard()
        if self._thread.is_alive():
            self._queue.put(None)
            self._thread.join()
            shutil.rmtree(self.path / SCRATCH, ignore_errors=True)
            self._writer.abandon()
            atexit.unregister(self.close)
            self._raise_failure()

    def _checked(self, name: str, reading: ArrayLike) -> np.ndarray:
        """A copy, so that the caller may use its buffer again."""
        if (stream := self.schema.get(name)) is None:
            raise unknown("stream", name, self.schema)
        given = np.asarray(reading)
        if given.shape != stream.shape:
            raise InputError(f"a reading of {name!r} has shape {stream.shape}, not {given.shape}")
        values = given.astype(stream.dtype)
        if values.dtype.kind != "f" and values.dtype != given.dtype and (values != given).any():
            raise InputError(f"{name!r} is {stream.dtype}, which cannot hold this {given.dtype}")
        return values

    def _work(self) -> None:
        while job := self._queue.get():
            call, *arguments = job
            try:
                call(*arguments)
            except Exception as error:
                self._failure = self._failure or error

    def _save(self, take: "_Take", info: dict[str, Any], saved: Future[int]) -> None:
        try:
            self._raise_failure()  # a reading may have been lost
            self._writer.add(take.episode(info))
            self._writer.commit()
        except Exception as error:
            saved.set_exception(error)
            raise
        saved.set_result(len(self) - 1)

    def _raise_failure(self) -> None:
        if self._failure:
            raise OSError(f"recording into {self.path} failed: {self._failure}") from self._failure


class _Take:
    """The readings of an episode that is not yet written."""

    def __init__(self, schema: Schema, jpeg: int | None, scratch: Path) -> None:
        self._schema, self._jpeg, self._scratch = schema, jpeg, scratch
        self._times: dict[str, list[int]] = {name: [] for name in schema}
        self._numbers = {name: bytearray() for name in schema}
        self._spools: dict[str, Spool] = {}

    def add(self, name: str, values: np.ndarray, time: int) -> None:
        if not self._schema[name].is_picture:
            self._numbers[name] += values.tobytes()
        else:
            if name not in self._spools:
                self._spools[name] = Spool(self._jpeg, folder=self._scratch)
            self._spools[name].add(values)
        self._times[name].append(time)

    def episode(self, info: dict[str, Any]) -> Episode:
        """Threads may push a stream's readings out of order, so they are sorted by time."""
        readings: dict[str, np.ndarray | Frames] = {}
        clocks = {}
        for name, stream in self._schema.items():
            times = np.array(self._times[name], np.int64)
            order = times.argsort(kind="stable")
            numbers = np.frombuffer(self._numbers[name], stream.dtype).reshape(-1, *stream.shape)
            stored = self._spools[name].frames() if name in self._spools else numbers
            readings[name], clocks[name] = stored[order], times[order]
        return Episode(readings, clocks, info)


def _plain(value: object) -> Any:
    require(isinstance(value, np.generic | np.ndarray), f"JSON cannot hold {value!r} of the info")
    return np.asarray(value).tolist()
