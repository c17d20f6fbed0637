"""Which readings make up one step: the same rule for stored and for live streams."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from vtdata.errors import require, require_positive
from vtdata.schema import Schema


@dataclass(frozen=True)
class Window:
    """How many readings of each stream a step sees.

    A stream that is named in neither mapping gives its latest reading, with no time axis.
    Where an episode has too few readings, its first or last one is repeated.

    Args:
        history: The latest n readings, up to and including the step's time.
        horizon: The next n readings, from the step's time on.
    """

    history: dict[str, int] = field(default_factory=dict)
    horizon: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        both = self.history.keys() & self.horizon.keys()
        require(not both, f"{', '.join(sorted(both))} cannot have both a history and a horizon")
        require_positive(**self.history, **self.horizon)

    def axis(self, name: str) -> tuple[int, ...]:
        """The time axis that this window puts before a reading's shape: `(n,)` or `()`."""
        count = self.history.get(name) or self.horizon.get(name)
        return (count,) if count else ()

    def shapes(self, schema: Schema) -> dict[str, tuple[int, ...]]:
        """Each stream's shape in one step."""
        return {name: self.axis(name) + stream.shape for name, stream in schema.items()}


class History:
    """The latest readings of several live episodes, seen through a window.

    Arrays are replaced and never written to, so what `view` returned stays as it was.
    """

    def __init__(self, schema: Schema, window: Window, episodes: int) -> None:
        require(not window.horizon.keys() & schema.keys(), "a live sensor cannot have a horizon")
        schema.select(window.history)
        self._window = window
        self._latest = {
            name: np.zeros((episodes, window.history.get(name, 1), *stream.shape), stream.dtype)
            for name, stream in schema.items()
        }

    def start(self, ids: np.ndarray, readings: Mapping[str, np.ndarray]) -> None:
        """Begin the episodes `ids` anew with their first readings, `(len(ids), 1, ...)`."""
        for name, first in readings.items():
            self._latest[name] = self._latest[name].copy()
            self._latest[name][ids] = first

    def push(self, readings: Mapping[str, np.ndarray]) -> None:
        """Add new readings, `(episodes, any number, ...)`, to every episode."""
        for name, new in readings.items():
            old = self._latest[name]
            if new.shape[1] < old.shape[1]:
                new = np.concatenate([old[:, new.shape[1] :], new], axis=1)
            self._latest[name] = np.ascontiguousarray(new[:, -old.shape[1] :])

    def view(self) -> dict[str, np.ndarray]:
        return {
            name: latest if self._window.axis(name) else latest[:, 0]
            for name, latest in self._latest.items()
        }
