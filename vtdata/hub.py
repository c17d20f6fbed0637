"""Reads from the Hugging Face Hub, by addresses like `hf://datasets/user/name@revision`."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vtdata import layout
from vtdata.errors import InputError, blaming, require
from vtdata.manifest import ShardRecord
from vtdata.shard import Shard, Shards, allow_another_file

if TYPE_CHECKING:
    from huggingface_hub.utils import HfUri

LOG_IN = "run `hf auth login`, or set HF_TOKEN"
_DOWNLOADS = ThreadPoolExecutor(4)


def is_address(path: str | os.PathLike[str]) -> bool:
    """A `Path` holds an address with one slash fewer."""
    return os.fspath(path).startswith("hf:/")


def pin(address: str | os.PathLike[str]) -> str:
    """The address at the commit that it means now. Offline, at the one that it last meant."""
    from huggingface_hub import HfApi

    uri = _parse(address)
    with explained(uri.to_uri()):
        revision = HfApi().resolve_revision(uri.id, repo_type=uri.type, revision=uri.revision)
    return replace(uri, revision=revision.resolved).to_uri()


def local_folder(path: str | os.PathLike[str], files: Sequence[str] = ("*",)) -> Path:
    """A folder as it is, or an address's `files` in the Hub client's cache."""
    if not is_address(path):
        return Path(path)
    from huggingface_hub import snapshot_download

    uri = _parse(pin(path))
    inside = Path(uri.path_in_repo)
    patterns = [str(inside), *(str(inside / pattern) for pattern in files)]
    with explained(uri.to_uri()):
        folder = snapshot_download(
            uri.id, repo_type=uri.type, revision=uri.revision, allow_patterns=patterns
        )
    require(Path(folder, inside).exists(), f"{uri.to_uri()} has no {files[0]}")
    return Path(folder, inside)


class StreamedShards(Shards):
    """Downloads a shard when it is read or expected, and keeps about two full shards' worth."""

    def __init__(self, address: str, records: Sequence[ShardRecord]) -> None:
        self._address, self.records = address, records
        self._latest: dict[int, Future[Shard]] = {}
        self._room = 2 * max([layout.SHARD_BYTES, *(record.bytes for record in records)])

    def __getitem__(self, number: int) -> Shard:
        self.expect(number)
        try:
            return self._latest[number].result()
        except BaseException:
            del self._latest[number]  # so that the next read tries again
            raise

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": {}}

    def expect(self, number: int) -> None:
        download = self._latest.pop(number, None)
        self._latest[number] = download or _DOWNLOADS.submit(self._download, number)
        if download is None:
            allow_another_file(len(self._latest))
            while sum(self.records[kept].bytes for kept in self._latest) > self._room:
                del self._latest[next(iter(self._latest))]

    def _download(self, number: int) -> Shard:
        from huggingface_hub import hf_hub_download

        uri, scratch = _parse(self._address), tempfile.TemporaryDirectory(prefix="shard-")
        name = str(Path(uri.path_in_repo, layout.shard_name(number)))
        with explained(f"{self._address}/{layout.shard_name(number)}"), blaming(self._address):
            path = hf_hub_download(
                uri.id, name, repo_type=uri.type, revision=uri.revision, local_dir=scratch.name
            )
            return Shard(Path(path), self.records[number], Path(scratch.name), owner=scratch)


@contextmanager
def explained(address: str) -> Iterator[None]:
    """Words the Hub client's errors for a user."""
    import httpx2
    from huggingface_hub import errors

    try:
        yield
    except errors.RevisionNotFoundError:
        raise InputError(f"{address}: there is no such revision") from None
    except errors.RepositoryNotFoundError:
        raise InputError(f"{address} does not exist, or is private: then {LOG_IN}") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        cure = f"; {LOG_IN}, with a token that allows this" if status in (401, 403) else ""
        reason = error.server_message or error.response.reason_phrase
        raise InputError(f"{address}: the Hub answered {status}, {reason}{cure}") from None
    except errors.HFValidationError as error:
        raise InputError(f"{address}: {error}") from None
    except (errors.RevisionResolutionError, errors.EntryNotFoundError, httpx2.HTTPError) as error:
        raise InputError(f"{address}: the Hub cannot be reached: {error}") from None
    except RuntimeError as error:  # how a transfer fails
        cause = " ".join(f"{error} {error.__cause__ or ''}".split())
        raise InputError(f"{address}: {cause}; the same command carries on") from error


def _parse(address: str | os.PathLike[str]) -> "HfUri":
    from huggingface_hub.utils import parse_hf_uri

    text = re.sub("^hf:/+", "hf://", os.fspath(address))
    with blaming(text, ValueError):
        uri = parse_hf_uri(text)
    require(uri.is_repo and ".." not in Path(uri.path_in_repo).parts, f"{text} is not a repository")
    return uri
