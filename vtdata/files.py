"""Files and folders that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from vtdata.errors import InputError, require

if TYPE_CHECKING:
    from filelock import BaseFileLock

LOCK = ".lock"


def replace_file(path: Path, content: bytes) -> None:
    """After a crash, even of the machine, the file holds the old content or the new."""
    draft = path.with_name(f"{path.name}.partial")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def claim(folder: Path) -> "BaseFileLock":
    """Take the lock that lets one process at a time write into a folder."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"something else is writing to {folder}") from None
    return lock


@contextmanager
def new_folder(path: Path, last: str) -> Iterator[Path]:
    """A draft whose entries move into `path`, the one called `last` last, if the block succeeds."""
    draft, existed = path / ".vtdata-draft", path.exists()
    require(path.is_dir() or not existed, f"{path} is not a folder")
    used = {entry.name for entry in path.glob("*")} - {draft.name, LOCK}
    require(not used, f"{path} is not empty; write to a new folder")
    lock = claim(path)
    try:
        shutil.rmtree(draft, ignore_errors=True)  # what a killed process left
        yield draft
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == last):
            entry.rename(path / entry.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        (path / LOCK).unlink()
        lock.release()
        if not existed and not any(path.iterdir()):
            path.rmdir()
