"""One tar file of a dataset, as it is written and as it is read."""

import hashlib
import os
import resource
import tarfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vtdata import layout
from vtdata.cache import cache_folder, known_sha256
from vtdata.errors import InputError, require
from vtdata.manifest import ShardRecord
from vtdata.span import Span


class ShardWriter:
    """Writes a tar that depends on its members alone, and gets its name once it is whole."""

    def __init__(self, path: Path) -> None:
        self._path, self._draft = path, path.with_name("shard.partial")
        self._file, self._hash = self._draft.open("wb"), hashlib.sha256()
        self.size = self.episodes = 0

    def add(self, name: str, size: int, pieces: Iterable[bytes | memoryview]) -> int:
        """Add a member, and return the offset at which its content ends."""
        member = tarfile.TarInfo(name)
        member.size = size
        self._write(member.tobuf())
        end = self.size + size
        for piece in pieces:
            self._write(piece)
        require(self.size == end, f"the source of {name} changed while it was copied")
        self._write(bytes(-size % tarfile.BLOCKSIZE))
        return end

    def finish(self) -> ShardRecord:
        self._write(bytes(2 * tarfile.BLOCKSIZE))
        self._write(bytes(-self.size % tarfile.RECORDSIZE))
        with self._file:
            self._file.flush()
            os.fsync(self._file.fileno())
        self._draft.replace(self._path)
        return ShardRecord(self.episodes, self.size, self._hash.hexdigest())

    def abandon(self) -> None:
        self._draft.unlink(missing_ok=True)
        self._file.close()

    def _write(self, content: bytes | memoryview) -> None:
        self._hash.update(content)
        self.size += self._file.write(content)


class Shard:
    """A memory-mapped tar that has been checked against its record.

    Attributes:
        cache: Where its decoded frames may be kept.
    """

    def __init__(self, path: Path, record: ShardRecord, cache: Path, owner: object = None) -> None:
        require_size(path, record)
        require(known_sha256(path) == record.sha256, f"{path} has changed since it was written")
        self.path, self.sha256, self.cache, self._owner = path, record.sha256, cache, owner
        self._bytes = np.asarray(np.memmap(path, mode="r"))

    def array(self, offset: int, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        """A read-only view."""
        try:
            return np.ndarray(shape, dtype, self._bytes, offset)
        except (TypeError, ValueError) as error:
            fault = f"{self.path}, which does not match the index, cannot be read: {error}"
            raise InputError(fault) from error

    def span(self, offset: int, size: int) -> Span:
        return Span(self.path, offset, size, self._owner)


class Shards:
    """The shards in a folder. Their sizes are checked at once, and their hashes on first use."""

    def __init__(self, folder: Path, records: Sequence[ShardRecord]) -> None:
        self.folder, self.records = folder, records
        self._open: dict[int, Shard] = {}
        for number, record in enumerate(records):
            require_size(folder / layout.shard_name(number), record)

    def __getitem__(self, number: int) -> Shard:
        if number not in self._open:
            allow_another_file(len(self._open))
            path = self.folder / layout.shard_name(number)
            self._open[number] = Shard(path, self.records[number], cache_folder())
        return self._open[number]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_open": {}}  # or pickling would copy the shards

    def groups(self, numbers: Iterable[int]) -> list[list[int]]:
        """The shards in order, with small ones together up to the usual size of one."""
        groups, size = list[list[int]](), 0
        for number in numbers:
            size += self.records[number].bytes
            if not groups or size > layout.SHARD_BYTES:
                groups.append([])
                size = self.records[number].bytes
            groups[-1].append(number)
        return groups

    def expect(self, number: int) -> None:
        """Say that a shard will be read soon."""


def require_size(path: Path, record: ShardRecord) -> None:
    require(path.is_file(), f"{path} is missing")
    size = path.stat().st_size
    require(size == record.bytes, f"{path} has {size} bytes instead of {record.bytes}")


def allow_another_file(mapped: int) -> None:
    """Each map holds a descriptor, and a recording has a shard for each episode."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < 16 * mapped and soft != hard:
        wanted = 4 * soft if hard == resource.RLIM_INFINITY else min(4 * soft, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
