"""One episode's streams, each with its clock."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


class Episode(Mapping[str, np.ndarray]):
    """Maps stream names to arrays, time first.

    Args:
        readings: Each stream's readings.
        clocks: The time of each reading, in integer nanoseconds.
        info: Anything JSON can hold, such as whether the episode succeeded.
    """

    def __init__(
        self,
        readings: Mapping[str, np.ndarray],
        clocks: Mapping[str, np.ndarray],
        info: Mapping[str, Any] | None = None,
    ) -> None:
        self._readings = readings
        self.clocks = clocks
        self.info = dict(info or {})

    def __getitem__(self, name: str) -> np.ndarray:
        return self._readings[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._readings)

    def __len__(self) -> int:
        return len(self._readings)

    def __repr__(self) -> str:
        return f"Episode({', '.join(f'{name}{list(np.shape(x))}' for name, x in self.items())})"

    def times(self, name: str) -> np.ndarray:
        """When each reading of a stream was taken, in int64 nanoseconds."""
        return self.clocks[name]
