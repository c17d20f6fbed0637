"""One episode's streams, each with its clock."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from vtdata.frames import Frames


class Episode(Mapping[str, np.ndarray]):
    """Maps stream names to arrays, time first. Frames are decoded when first asked for.

    Args:
        readings: Each stream's readings.
        clocks: The time of each reading, in integer nanoseconds.
        info: Anything JSON can hold, such as whether the episode succeeded.

    Attributes:
        stored: The readings as they were given, with frames still encoded.
    """

    def __init__(
        self,
        readings: Mapping[str, np.ndarray | Frames],
        clocks: Mapping[str, np.ndarray],
        info: Mapping[str, Any] | None = None,
    ) -> None:
        self.stored, self.clocks, self.info = readings, clocks, dict(info or {})
        self._decoded: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._decoded:
            self._decoded[name] = np.asarray(self.stored[name])
        return self._decoded[name]

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)

    def __repr__(self) -> str:
        shapes = (f"{name}{list(np.shape(x))}" for name, x in self.stored.items())
        return f"Episode({', '.join(shapes)})"

    def times(self, name: str) -> np.ndarray:
        """When each reading of a stream was taken, in int64 nanoseconds."""
        return self.clocks[name]
