"""A stream's mean, spread and range, measured an episode at a time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vtdata.frames import Frames
from vtdata.schema import Stream

FRAMES_AN_EPISODE = 8


class Statistics(NamedTuple):
    """Of each component, or each colour of a picture. NaN and infinity do not count."""

    mean: np.ndarray
    std: np.ndarray
    min: np.ndarray
    max: np.ndarray


def spread_out(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` rows, evenly from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def measure(stream: Stream, episodes: Iterable[np.ndarray | Frames]) -> Statistics:
    """Pictures are sampled. Episodes merge by Chan's rule, which large offsets do not upset."""
    shape = stream.shape[-1:] if stream.is_picture else stream.shape
    count, mean, squares = np.zeros((3, *shape))
    low, high = np.full(shape, np.nan), np.full(shape, np.nan)
    for readings in episodes:
        if stream.is_picture:
            readings = readings[spread_out(len(readings), FRAMES_AN_EPISODE)]
        x = np.asarray(readings, np.float64).reshape(-1, *shape)
        finite = np.isfinite(x)
        n = finite.sum(0)
        own = x.sum(0, where=finite) / np.maximum(n, 1)
        share = n / np.maximum(count + n, 1)
        squares = squares + np.square(x - own).sum(0, where=finite)
        squares = squares + np.square(own - mean) * count * share
        mean, count = mean + (own - mean) * share, count + n
        low = np.fmin(low, np.fmin.reduce(x, where=finite, initial=np.nan))
        high = np.fmax(high, np.fmax.reduce(x, where=finite, initial=np.nan))
    seen = np.where(count > 0, count, np.nan)
    return Statistics(np.where(count > 0, mean, np.nan), np.sqrt(squares / seen), low, high)
