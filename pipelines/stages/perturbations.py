"""Faults of one sensor, each as a function from its true readings to those that a policy gets."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from modules.nn.normaliser import Normaliser

Fault = Callable[[Tensor], Tensor]


def swapped(readings: Tensor) -> Tensor:
    """Each episode gets the readings of the one that runs beside it."""
    return readings.roll(1, dims=0)


def dropped(normaliser: Normaliser, name: str, readings: Tensor) -> Tensor:
    """A constant at the mean of the pretraining data, which any encoder and bridge can take."""
    return _raw(normaliser, name, torch.zeros(readings.shape), readings.dtype)


def noisy(
    normaliser: Normaliser,
    name: str,
    sigma: float,
    rngs: Sequence[np.random.Generator],
    readings: Tensor,
) -> Tensor:
    """With Gaussian noise of `sigma` normalised units, from each episode's own generator."""
    noise = np.array([rng.standard_normal(readings.shape[1:], np.float32) for rng in rngs])
    normalised = normaliser(name, readings) + sigma * torch.from_numpy(noise)
    return _raw(normaliser, name, normalised, readings.dtype)


def _raw(normaliser: Normaliser, name: str, normalised: Tensor, dtype: torch.dtype) -> Tensor:
    raw = normaliser.inverse(name, normalised)
    if not dtype.is_floating_point:
        raw = raw.round().clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return raw.to(dtype)
