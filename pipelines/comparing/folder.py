"""The folder that holds a comparison."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from vtdata.errors import require

FILES = (
    *("table.md", "table.csv", "runs.csv"),
    *(f"curves.{format}" for format in ("csv", "png", "pdf", "svg")),
)
DIGESTS = ".digests"


class ComparisonFolder:
    """It notes the digest of each file it writes, and replaces only files that still have one."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def require_free(self) -> None:
        require(self.path.is_dir() or not self.path.exists(), f"{self.path} is not a folder")
        noted = self.path / DIGESTS
        own = noted.read_text().split() if noted.exists() else []
        for file in (self.path / name for name in FILES):
            require(
                not os.path.lexists(file) or (file.is_file() and _digest(file.read_bytes()) in own),
                f"{file} was not made by a comparison, or was edited since; move it away",
            )

    def replace(self, files: Mapping[str, bytes]) -> None:
        """Write these, and remove what is left of an earlier comparison."""
        self.require_free()
        self.path.mkdir(parents=True, exist_ok=True)
        for name in FILES:
            (self.path / name).unlink(missing_ok=True)
        (self.path / DIGESTS).write_text("\n".join(map(_digest, files.values())))
        for name, content in files.items():
            (self.path / name).write_bytes(content)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
