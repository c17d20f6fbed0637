"""A cache of decoded frames, at the size that training reads them."""

import math
import os
import shutil
import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from vtdata.cores import cores
from vtdata.dataset import Dataset
from vtdata.stills import resize

SHARE_OF_FREE_DISK = 0.25


class _File:
    """A shard's frames of one stream, then a byte for each episode that says it is there.

    The file is sparse, so it takes up room only for the episodes that were asked for.
    """

    def __init__(self, dataset: Dataset, number: int, name: str, shape: tuple[int, ...]) -> None:
        self._episodes, self._name, self._shape = dataset.whole_shard(number), name, shape
        self._dtype = np.dtype(dataset.schema[name].dtype)
        self._shard = shard = dataset.shards[number]  # which keeps a streamed one's folder
        form = "-".join(map(str, [dataset.encodings.get(name, "raw"), self._dtype, *shape]))
        self.path = shard.cache / "frames" / f"{shard.sha256[:32]}-{name[-100:]}-{form}"
        self.sizes = self._episodes.counts(name) * math.prod(shape) * self._dtype.itemsize
        self.first = int(self._episodes.numbers[0])
        self._starts = np.append(0, self.sizes.cumsum()).tolist()
        self._map: np.ndarray | None = None

    def missing(self, numbers: Iterable[int]) -> list[int]:
        """Those of the dataset's episodes that are not there, counted from the shard's first."""
        whole = self.path.exists() and self.path.stat().st_size == self._size
        there = np.fromfile(self.path, bool, offset=self._starts[-1]) if whole else None
        wanted = sorted({number - self.first for number in numbers})
        return [i for i in wanted if there is None or not there[i]]

    def fill(self, episode: int) -> int:
        self.path.parent.mkdir(exist_ok=True)
        self.path.touch()
        with self.path.open("r+b") as file:
            file.truncate(self._size)
            file.seek(self._starts[episode])
            for frame in self._episodes.stored(episode, self._name):
                file.write(np.ascontiguousarray(resize(frame, self._shape)).data)
            file.flush()
            os.fsync(file.fileno())
            os.pwrite(file.fileno(), b"\1", self._starts[-1] + episode)
        return int(self.sizes[episode])

    def view(self, number: int) -> np.ndarray:
        if self._map is None:
            self._map = np.asarray(np.memmap(self.path, mode="r"))
        start, end = self._starts[number - self.first : number - self.first + 2]
        return self._map[start:end].view(self._dtype).reshape(-1, *self._shape)

    @property
    def _size(self) -> int:
        return self._starts[-1] + len(self.sizes)


def decoded(dataset: Dataset, name: str, shape: tuple[int, ...]) -> list[np.ndarray] | None:
    """Each episode's frames, memory-mapped, after decoding those that the cache lacks.

    None, with a warning, if the cache has no room.
    """
    shards, numbers = dataset.shard_numbers.tolist(), dataset.numbers.tolist()
    files = {shard: _File(dataset, shard, name, shape) for shard in set(shards)}
    wanted: dict[_File, list[int]] = {file: [] for file in files.values()}
    for shard, number in zip(shards, numbers, strict=True):
        wanted[files[shard]].append(number)
    folder = files[shards[0]].path.parent
    try:
        if any(file.missing(episodes) for file, episodes in wanted.items()):
            with FileLock(folder / ".lock"):  # ranks and runs share the work's result
                _fill(wanted, folder, name)
    except OSError as error:
        warnings.warn(
            f"{name!r} is decoded for each batch, which is slow, as its cache cannot be built: "
            f"{error}. Set a smaller image_size, or VTDATA_CACHE to a folder with more room",
            stacklevel=2,
        )
        return None
    return [files[shard].view(number) for shard, number in zip(shards, numbers, strict=True)]


def _fill(wanted: dict[_File, list[int]], folder: Path, name: str) -> None:
    work = [(file, i) for file, episodes in wanted.items() for i in file.missing(episodes)]
    needed, free = sum(int(file.sizes[i]) for file, i in work), shutil.disk_usage(folder).free
    if needed > SHARE_OF_FREE_DISK * free:
        raise OSError(f"it needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free")
    label = f"decoding {name} into {folder}"
    with (
        tqdm(desc=label, total=needed, unit="B", unit_scale=True, leave=False, delay=2) as bar,
        ThreadPoolExecutor(cores()) as pool,
    ):
        for size in pool.map(lambda job: job[0].fill(job[1]), work):
            bar.update(size)
