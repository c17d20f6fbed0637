"""Bytes that stay on disk until they are read."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class Span:
    """A part of a file. `owner` is whatever keeps a temporary file from being deleted."""

    path: Path
    start: int
    size: int
    owner: object = None

    @classmethod
    def whole(cls, path: Path, owner: object = None) -> Self:
        return cls(path, 0, path.stat().st_size, owner)

    def open(self) -> io.BufferedReader:
        """The bytes as a file of their own."""
        return io.BufferedReader(_Part(self))


class _Part(io.RawIOBase):
    def __init__(self, span: Span) -> None:
        self._span, self._file = span, span.path.open("rb", buffering=0)
        self._file.seek(span.start)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell() - self._span.start

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = (0, self.tell(), self._span.size)[whence]
        self._file.seek(self._span.start + max(0, origin + offset))
        return self.tell()

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(memoryview(buffer)[: max(0, self._span.size - self.tell())])

    def close(self) -> None:
        self._file.close()
        super().close()
