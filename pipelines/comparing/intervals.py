"""Means across seeds, with 95% intervals. NaN stands for what is not known."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

RATES = ("rate", "accuracy")
MOST_POINTS = 2000  # in a curve; seeds that log at different steps would multiply them


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float
    n: int


class Band(NamedTuple):
    """An estimate at each step."""

    steps: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n: np.ndarray


def is_rate(name: str, values: np.ndarray) -> bool:
    return name.endswith(RATES) and not ((values < 0) | (values > 1)).any()


def student(name: str, samples: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean, the ends of Student's t interval and n, of the finite `samples` (seeds, points)."""
    known = np.isfinite(samples)
    n = known.sum(0)
    with np.errstate(all="ignore"):
        mean = samples.sum(0, where=known) / n
        variance = np.square(samples - mean).sum(0, where=known) / (n - 1)
        half = stdtrit(n - 1, 0.975) * np.sqrt(variance / n)
    least, most = (0, 1) if is_rate(name, samples) else (-np.inf, np.inf)
    return mean, (mean - half).clip(least, most), (mean + half).clip(least, most), n


def estimate(name: str, seeds: Sequence[Mapping[str, float]]) -> Estimate:
    """A metric across seeds.

    One seed, or seeds that agree exactly, show no spread, and t would claim certainty. They get
    the widest interval that they reported themselves, if any.
    """
    seeds = [metrics for metrics in seeds if math.isfinite(metrics.get(name, math.nan))]
    if len({metrics[name] for metrics in seeds}) == 1:
        lows, highs = ([x.get(f"{name}_{end}", math.nan) for x in seeds] for end in ("low", "high"))
        return Estimate(seeds[0][name], min(lows), max(highs), len(seeds))
    samples = np.array([metrics[name] for metrics in seeds], float)[:, None]
    return Estimate(*(x.item() for x in student(name, samples)))


def band(name: str, curves: Sequence[Mapping[int, float]]) -> Band:
    """Curves across seeds. Each is interpolated between its steps, and counts only within them."""
    steps = np.array(sorted({step for curve in curves for step in curve}))
    if len(steps) > MOST_POINTS:
        steps = steps[np.linspace(0, len(steps) - 1, MOST_POINTS).round().astype(int)]
    points = (np.array(sorted(curve.items())).T for curve in curves)
    samples = np.array([np.interp(steps, x, y, left=np.nan, right=np.nan) for x, y in points])
    return Band(steps, *student(name, samples))
