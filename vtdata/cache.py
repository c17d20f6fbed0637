"""The user's cache folder, which may be deleted at any time, and the digests that it keeps."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

WORTH_REMEMBERING = 2**25  # bytes


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "vtdata")
    return Path(os.environ.get("VTDATA_CACHE") or default).expanduser()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def known_sha256(path: Path) -> str:
    """A large file is read again only once the file system says that it has changed."""
    status = path.stat()
    if status.st_size < WORTH_REMEMBERING:
        return sha256(path)
    state = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = cache_folder() / "digests" / "-".join(map(str, state))
    with suppress(OSError):
        if len(digest := note.read_text()) == 64:
            return digest
    digest = sha256(path)
    with suppress(OSError):  # a cache that cannot be written only costs time
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(digest)
    return digest
