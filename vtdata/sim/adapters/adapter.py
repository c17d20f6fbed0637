"""The base of tasks that wrap a list of single environments."""

import random
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from vtdata.errors import InputError, require, require_positive
from vtdata.sim.task import Task


class Adapter(Task):
    """Runs other libraries' environments side by side, each under its episode's generator.

    Those libraries may draw from the global generators of numpy and Python. While they do, the
    episode's own stands in, and the user's are left as they were.

    A subclass calls `bound` and `declare`, and implements `restart`, `apply` and `sense`.

    Attributes:
        envs: The environments.
    """

    def __init__(self, envs: Sequence[Any], max_steps: int) -> None:
        super().__init__(len(envs), max_steps)
        self.envs = envs
        self._results = np.zeros((4, len(envs)))

    @abstractmethod
    def restart(self, i: int) -> None:
        """Reset environment i, drawing from `rngs[i]` or from the global generators."""

    @abstractmethod
    def apply(self, i: int, action: np.ndarray) -> tuple[float, bool, bool, bool]:
        """Step environment i, in its own units. Give reward, success, terminated and truncated."""

    def bound(self, low: np.ndarray, high: np.ndarray) -> None:
        """Set the environments' actions that -1 and 1 stand for."""
        require(
            bool(np.isfinite([low, high]).all()),
            f"actions must be bounded, but run from {low} to {high}",
        )
        low, high = np.array([low, high], float).reshape(2, -1)
        self._middle, self._reach = (high + low) / 2, (high - low) / 2

    def rescale(self, action: np.ndarray) -> np.ndarray:
        """Actions in [-1, 1], in the environments' own units."""
        return self._middle + self._reach * action

    def begin(self, ids: np.ndarray) -> None:
        with keeping_generators():
            for i in self._in_turn(ids):
                self.restart(i)

    def advance(self, action: np.ndarray) -> None:
        action = self.rescale(action)
        with keeping_generators():
            for i in self._in_turn(np.flatnonzero(self.running)):
                self.record(i, *self.apply(i, action[i]))

    def record(self, i: int, *results: float) -> None:
        """Note what `apply` gave for environment i."""
        self._results[:, i] = results

    def score(self) -> tuple[np.ndarray, np.ndarray]:
        return self._results[0].copy(), self._results[1] > 0

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        return self._results[2] > 0, self._results[3] > 0

    def close(self, *, raise_if_closed: bool = True) -> None:
        for env in self.envs:
            env.close()
        super().close(raise_if_closed=raise_if_closed)

    def _in_turn(self, ids: Iterable[int]) -> Iterator[int]:
        for i in ids:
            set_bit_generator(self.rngs[i].bit_generator)
            random.seed(self.rngs[i].bit_generator.random_raw())
            yield i


def build_alike(make: Callable[[], Any], num_envs: int) -> list[Any]:
    """Environments that agree on whatever they draw when built, such as an object's size."""
    require_positive(num_envs=num_envs)
    envs = []
    with keeping_generators():
        for _ in range(num_envs):
            set_bit_generator(np.random.PCG64(0))
            random.seed(0)
            envs.append(make())
    return envs


@contextmanager
def keeping_generators() -> Iterator[None]:
    """Put the global generators of numpy and Python back afterwards."""
    bits, state = get_bit_generator(), np.random.get_state(legacy=False)
    python_state = random.getstate()
    try:
        yield
    finally:
        set_bit_generator(bits)
        np.random.set_state(state)  # it holds a spare Gaussian, which the bits do not
        random.setstate(python_state)


def import_prefix(name: str) -> str:
    """Import the module of `module:Name`, which registers the environment, and give `Name`."""
    module, _, name = name.rpartition(":")
    if module:
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise InputError(f"{module} cannot be imported for {name}: {error}") from error
    return name
