"""Files and folders that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vtdata.errors import require


def replace_file(path: Path, content: bytes) -> None:
    """After a crash, even of the machine, the file holds the old content or the new."""
    draft = path.with_name(f"{path.name}.partial")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


@contextmanager
def new_folder(path: Path, last: str) -> Iterator[Path]:
    """A draft whose entries move into `path`, the one called `last` last, if the block succeeds."""
    from filelock import FileLock

    draft, lock, existed = path / ".partial", path / ".lock", path.exists()
    require(path.is_dir() or not existed, f"{path} is not a folder")
    with FileLock(lock):
        try:
            used = set(path.iterdir()) - {draft, lock}
            require(not used, f"{path} is not empty; write to a new folder")
            shutil.rmtree(draft, ignore_errors=True)  # what a killed process left
            yield draft
            for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == last):
                entry.rename(path / entry.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            lock.unlink()
            if not existed and not any(path.iterdir()):
                path.rmdir()
