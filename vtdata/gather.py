"""Copies windows of one stream out of many episodes."""

import math
import mmap
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from vtdata.cores import cores
from vtdata.frames import Frames

LARGE = 2**14  # bytes of a reading, from which a Python loop costs nothing beside the copy


Gather = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From `episodes (B,)` and their `rows (B, n)`, which must exist, to the readings."""


class FromArrays:
    """For contiguous arrays, one an episode, in any number of memory maps."""

    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        self._arrays, self._shape, self._dtype = arrays, arrays[0].shape[1:], arrays[0].dtype
        self._size = size = math.prod(self._shape) * self._dtype.itemsize
        if 0 < size < LARGE:
            # Item i of `_memory` is the reading that would start i bytes after the lowest one, so
            # that one indexing call serves all shards. The gaps between arrays are never touched.
            addresses = np.array(list(map(_address, arrays)))
            self._starts = addresses - addresses.min()
            extent = int((self._starts + [array.nbytes - size for array in arrays]).max()) + 1
            lowest = arrays[int(addresses.argmin())].reshape(-1).view(f"V{size}")
            self._memory = np.lib.stride_tricks.as_strided(lowest, (extent,), (1,), writeable=False)
        else:
            self._places = list(map(_place, arrays))

    def __call__(self, episodes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if 0 < self._size < LARGE:
            found = self._memory[self._starts[episodes, None] + self._size * rows]
            return found.view(self._dtype).reshape(*rows.shape, *self._shape)
        # Where the data outgrows memory, the disk then reads the whole batch at once, and no more.
        for episode, first, last in np.column_stack([episodes, rows[:, 0], rows[:, -1]]).tolist():
            mapped, offset = self._places[episode]
            start = offset + first * self._size
            lead = start % mmap.PAGESIZE
            mapped.madvise(mmap.MADV_WILLNEED, start - lead, lead + (last + 1 - first) * self._size)
        out = np.empty((*rows.shape, *self._shape), self._dtype)
        for window, episode, wanted in zip(out, episodes.tolist(), rows, strict=True):
            self._arrays[episode].take(wanted, axis=0, out=window, mode="clip")
        return out


def _place(array: np.ndarray) -> tuple[mmap.mmap, int]:
    """The memory map that an array is a view of, and its offset there."""
    whole: Any = array
    while not isinstance(whole.base, mmap.mmap):
        whole = whole.base
    return whole.base, _address(array) - _address(whole)


def _address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def by_decoding(episodes: Sequence[np.ndarray | Frames], shape: tuple[int, ...]) -> Gather:
    """For pictures that have no cache: each is decoded and resized whenever it is read."""
    from vtdata.stills import resize

    def gather(chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
        out = np.empty((*rows.shape, *shape), episodes[0].dtype)

        def fill(episode: int) -> None:
            windows = chosen == episode
            distinct, where = np.unique(rows[windows], return_inverse=True)
            frames = [resize(frame, shape) for frame in episodes[episode][distinct]]
            out[windows] = np.stack(frames)[where]

        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(fill, np.unique(chosen).tolist()))
        return out

    return gather
