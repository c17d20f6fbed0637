"""Diffusion Policy's replay buffer: arrays of all steps under `data`, cut by `episode_ends`."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.core.sync import sync
from zarr.storage import LocalStore, ZipStore

from vtdata import video
from vtdata.errors import InputError, blaming, require
from vtdata.importers.arrays import Rows, add_rows, as_json, find_clocks
from vtdata.importers.options import Options
from vtdata.importers.sources import PICKLED, entries, natural, reading
from vtdata.importers.take import Notes, Pictures, Signal, Take
from vtdata.importers.videos import video_signal

ENDS = "meta/episode_ends"
# A file chooses its own codecs, and `pickle` is one. These only unpack bytes.
SAFE_CODECS = {
    *("blosc", "zstd", "gzip", "zlib", "lz4", "bz2", "lzma", "crc32", "crc32c", "adler32"),
    *("bytes", "transpose", "sharding_indexed", "shuffle", "delta", "fixedscaleoffset"),
    *("quantize", "bitround", "astype", "packbits", "vlen-utf8", "vlen-bytes"),
}
IMAGE_CODECS = {f"imagecodecs_{name}" for name in ("jpeg", "jpeg2k", "png", "webp")}
FAULTS = (OSError, ValueError, RuntimeError, KeyError, TypeError, zipfile.BadZipFile, zlib.error)


@dataclass
class _Buffer:
    """A replay buffer in a folder or a zip file. `files` are below its root, by their keys."""

    path: Path
    store: LocalStore | ZipStore
    root: str
    files: Mapping[str, Path | zipfile.Path]

    def arrays(self) -> dict[str, dict[str, Any]]:
        """Each array's metadata, read as plain JSON before Zarr acts on it."""
        found: dict[str, dict[str, Any]] = {}
        for key in sorted(self.files, key=natural):
            name, _, last = key.rpartition("/")
            if last in (".zarray", "zarr.json"):
                with blaming(f"{self.path}/{key}", *FAULTS):
                    metadata = json.loads(self.files[key].read_bytes())
                found |= {name: metadata} if "shape" in metadata else {}
        return found

    def open(self, name: str) -> Any:
        return zarr.open_array(self.store, path=self.root + name, mode="r")


def read(source: Path, options: Options, notes: Notes) -> Iterator[Take]:
    with ExitStack() as stack:
        buffers = list(_buffers(source, stack))
        require(bool(buffers), f"{source} holds no Zarr replay buffer: there is no {ENDS}")
        for buffer in buffers:
            with blaming(buffer.path, *FAULTS):
                yield from _episodes(buffer, options, notes)


def _episodes(buffer: _Buffer, options: Options, notes: Notes) -> Iterator[Take]:
    arrays, stills = dict[str, Rows](), dict[str, dict[str, Any]]()
    described = buffer.arrays()
    for name, metadata in described.items():
        if not (unsafe := _codecs(metadata) - SAFE_CODECS):
            array = buffer.open(name)
            arrays[name] = Rows(array if array.ndim else np.atleast_1d(array[...]))
            _count_chunks(buffer, name, array, notes)
        elif unsafe <= IMAGE_CODECS and metadata.get("chunks") == [1, *metadata["shape"][1:]]:
            stills[name] = metadata
        else:
            reason = f"its codec {', '.join(sorted(unsafe))} is not supported"
            notes.leave_out(name, PICKLED if any("pickle" in x for x in unsafe) else reason)
    require(ENDS in arrays, f"{ENDS} cannot be read: {notes.left_out.get(ENDS)}")
    ends = [0, *arrays.pop(ENDS).read(0, described[ENDS]["shape"][0] or 1).astype(int).tolist()]
    require(ends == sorted(ends), f"{ENDS} does not rise")

    counts = {
        name: (described[name]["shape"] or [0])[0]
        for name in [*arrays, *stills]
        if not name.startswith("meta/")
    }
    for name, count in counts.items():
        require(count >= ends[-1], f"{name} has {count} rows, but {ENDS} reaches {ends[-1]}")
        # A recording that is cut off may leave one more episode in some arrays.
        if count >= 1.5 * min(counts.values()) > 0:
            del (arrays if name in arrays else stills)[name]
            notes.leave_out(name, f"its {count} rows are not one for each of {ends[-1]} steps")
        elif count > ends[-1]:
            notes.leave_out(f"the last {count - ends[-1]} rows of {name}", "no episode holds them")
    labels = {name: arrays.pop(name) for name in list(arrays) if name.startswith("meta/")}
    values = {name[5:]: as_json(x.read(0, x.shape[0] or 1)) for name, x in labels.items()}
    of_each = {name: x for name, x in values.items() if len(x) == len(ends) - 1}
    notes.about |= {name: x for name, x in values.items() if name not in of_each}

    for number, span in enumerate(pairwise(ends)):
        take = Take(f"{buffer.path}:{number}", info={n: x[number] for n, x in of_each.items()})
        for name, rows in arrays.items():
            with blaming(name, *FAULTS):
                add_rows(take, name.removeprefix("data/"), rows, span, notes)
        for name, metadata in stills.items() if span[0] < span[1] else ():
            chunks = partial(_chunks, buffer, name, metadata, span)
            take.signals[name.removeprefix("data/")] = Signal(Pictures(span[1] - span[0], chunks))
        find_clocks(take, options)
        cameras = buffer.path.parent / "videos" / str(number)
        for path in entries(cameras) if cameras.is_dir() and take.signals else ():
            if path.suffix.lower() in video.SUFFIXES:
                name = f"camera_{path.stem}" if path.stem.isdigit() else path.stem
                take.add(name, video_signal(path))
        yield take


def _buffers(source: Path, stack: ExitStack) -> Iterator[_Buffer]:
    """The source itself, or the buffers below it."""
    if source.is_file():
        with reading(source, *FAULTS):
            archive = stack.enter_context(zipfile.ZipFile(source))
        keys = [key for key in archive.namelist() if "__MACOSX" not in key and key[-1] != "/"]
        store = stack.enter_context(sync(ZipStore.open(source, mode="r")))
        for root in sorted({key.partition(f"{ENDS}/")[0] for key in keys if f"{ENDS}/" in key}):
            own = (key for key in keys if key.startswith(root))
            files = {key.removeprefix(root): zipfile.Path(archive, key) for key in own}
            yield _Buffer(source, store, root, files)
    elif (source / ENDS).is_dir():
        inside = {str(x.relative_to(source)): x for x in source.rglob("*") if x.is_file()}
        yield _Buffer(source, LocalStore(source, read_only=True), "", inside)
    else:
        for entry in entries(source):
            if entry.is_dir() or entry.name.endswith(".zarr.zip"):
                yield from _buffers(entry, stack)


def _codecs(metadata: Any) -> set[str]:
    """The codecs that are named anywhere in an array's metadata, of version 2 or 3."""
    steps = [metadata.get("compressor"), *(metadata.get("filters") or ())]
    steps += [*metadata.get("codecs", ()), *metadata.get("index_codecs", ())]
    found = set()
    for step in filter(None, steps):
        step = {"name": step} if isinstance(step, str) else step
        found |= {
            str(step[key]).removeprefix("numcodecs.") for key in ("id", "name") if key in step
        }
        found |= _codecs(step.get("configuration", {}))
    return found


def _count_chunks(buffer: _Buffer, name: str, array: Any, notes: Notes) -> None:
    """Zarr reads a chunk that is not there as the fill value, whether it was that or was lost."""
    sizes = zip(array.shape, array.shards or array.chunks, strict=True)
    expected = math.prod(math.ceil(size / chunk) for size, chunk in sizes)
    own = (key.rpartition("/")[2] for key in buffer.files if key.startswith(f"{name}/"))
    if (missing := expected - sum(last[0] in "c0123456789" for last in own)) > 0:
        text = f"{missing} of {expected} chunks are not stored, and read as {array.fill_value}"
        notes.remark(name, text)


def _chunks(
    buffer: _Buffer, name: str, metadata: dict[str, Any], span: tuple[int, int]
) -> Iterator[bytes]:
    """Frames that are each a chunk, and so each an image file."""
    separator = metadata.get("dimension_separator", ".")
    for row in range(*span):
        key = f"{name}/{row}" + f"{separator}0" * (len(metadata["shape"]) - 1)
        if key not in buffer.files:
            raise InputError(f"{key} is missing")
        with blaming(key, *FAULTS):
            yield buffer.files[key].read_bytes()
