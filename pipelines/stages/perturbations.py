"""Faults of one sensor, each as a function from its true readings to those that a policy gets."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from modules.acting import Acting, Runner
from modules.nn.encoder import Readings
from modules.nn.normaliser import Normaliser
from vtdata.errors import InputError

Fault = Callable[[Tensor], Tensor]


class Impaired(Runner):
    """A runner that gets one sensor's readings through a fault, between steps too."""

    def __init__(self, runner: Runner, name: str, fault: Fault) -> None:
        self._runner, self._name, self._fault = runner, name, fault
        self.reflex = reflex = runner.reflex
        if reflex and name == "wrench":
            self.reflex = lambda wrench: reflex(fault(torch.from_numpy(wrench)).numpy())

    def reset(self, ids: np.ndarray, rngs: Sequence[np.random.Generator]) -> None:
        self._runner.reset(ids, rngs)

    def __call__(self, readings: Readings) -> Tensor:
        faulty = self._fault(torch.as_tensor(readings[self._name]))
        return self._runner({**readings, self._name: faulty})


def normaliser_of(policy: Acting, name: str) -> Normaliser:
    """The one that holds this sensor's statistics."""
    for module in policy.modules():
        if isinstance(module, Normaliser) and name in module.schema:
            return module
    raise InputError(f"the policy has no statistics of {name}, so it can only be swapped")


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
