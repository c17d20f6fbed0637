"""Keeps each stage's result under its key."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

from filelock import BaseFileLock, FileLock, Timeout

from pipelines.key import Key, content_digest, files_in

RECORD = "stage.json"
PATIENCE_SECONDS = 5  # about what it costs a run to give way and start again


class Busy(Exception):
    """Another process is making the result that this names."""

    STATUS = 75  # EX_TEMPFAIL: the exit status that asks to be started again later


@dataclass(frozen=True)
class Result:
    """A finished stage's folder, and what its record says."""

    path: Path
    key: Key
    digest: str
    sizes: dict[str, int]
    metrics: dict[str, Any]

    @classmethod
    def at(cls, path: Path) -> Self | None:
        """The result in a folder, unless it is unfinished or has lost or cut files since."""
        try:
            record = json.loads((path / RECORD).read_bytes())
            result = cls(path.resolve(), Key(**record.pop("key")), **record)
            whole = all((path / name).stat().st_size >= size for name, size in result.sizes.items())
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            return None
        return result if whole else None

    def made_since(self, time: float) -> bool:
        return (self.path / RECORD).stat().st_mtime >= time


class Store:
    """A folder of results, each of which appears whole or not at all, and is never overwritten."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def find(self, key: Key) -> Result | None:
        return Result.at(self.root / key.name)

    def results(self, kind: str) -> list[Result]:
        folders = (path for path in self.root.glob(f"{kind}-*") if not path.suffix)
        return [result for folder in sorted(folders) if (result := Result.at(folder))]

    def partial(self, key: Key) -> Path:
        """Where the work on a key goes on, and resumes after an interruption."""
        return self.root / f"{key.name}.partial"

    @contextmanager
    def lock(self, key: Key, wait: bool = True) -> Iterator[None]:
        """Lets one process at a time work on a key. The others wait, or raise `Busy`."""
        lock = self._lock(key.name)
        try:
            lock.acquire(timeout=PATIENCE_SECONDS)
        except Timeout:
            if not wait:
                raise Busy(key.name) from None
            print(f"waiting for another run that is making {key.name}", flush=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def is_busy(self, name: str) -> bool:
        """Whether a process is working on the key of this name."""
        try:
            with self._lock(name).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def commit(self, key: Key, metrics: dict[str, Any]) -> Result:
        """Turn the partial folder into the key's result."""
        folder = self.partial(key)
        (folder / RECORD).unlink(missing_ok=True)
        own = {name: file for name, file in files_in(folder).items() if file.resolve() == file}
        sizes = {name: file.stat().st_size for name, file in own.items()}
        record = {"metrics": metrics, "digest": content_digest(folder), "sizes": sizes}
        (folder / RECORD).write_text(json.dumps(record | {"key": asdict(key)}, indent=1))
        return self._install(folder, key)

    def adopt(self, result: Result) -> Result:
        """Bring in a result from elsewhere, by hard links where the file system allows."""
        own = self.find(result.key)
        if own and own.digest == result.digest:
            return own
        self.root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.root, prefix=".") as scratch:
            copy = Path(scratch, "result")
            shutil.copytree(result.path, copy, symlinks=True, copy_function=link_or_copy)
            return self._install(copy, result.key)

    def set_aside(self, folder: Path) -> None:
        """Keep a folder that has to make way."""
        spares = (self.root / f"{folder.name}.earlier{n}" for n in count(1))
        shutil.move(folder, next(spare for spare in spares if not spare.exists()))

    def _lock(self, name: str) -> BaseFileLock:
        return FileLock(self.root / ".locks" / name)

    def _install(self, folder: Path, key: Key) -> Result:
        target = self.root / key.name
        if target.exists():
            self.set_aside(target)
        result = Result.at(folder.rename(target))
        assert result is not None
        return result


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
