"""Between a robot's actions and those that a network predicts."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from modules.nn.encoder import Readings
from modules.nn.normaliser import Standardise
from modules.part import Part
from vtdata.errors import require, unknown
from vtdata.schema import Schema


class Actions(Part):
    """Normalises chunks `(B, H, A)`: takes away the robot's pose, and standardises each component.

    A rotation vector is taken away as any number is. That is the relative rotation only to first
    order, but `decode` undoes it exactly, so no error reaches the robot.

    Args:
        schema: The policy's sensors, and `action`.
        relative: The names of the components that are predicted as offsets, such as `[x, y, z]`.
        to: The sensor from whose latest reading they are offsets. It has the same names and units.
    """

    def __init__(self, schema: Schema, relative: Sequence[str] = (), to: str = "proprio") -> None:
        super().__init__()
        action = schema["action"]
        require(len(action.shape) == 1, f"an action must be a vector, not of shape {action.shape}")
        self.schema, self.size, self._sensor = schema, action.shape[0], to
        self.scale = Standardise(self.size)
        if relative:
            schema.select([to])
            is_delta = action.meaning is not None and action.meaning.mode == "delta"
            require(not is_delta, "the actions are deltas already; leave out `relative`")
        self._ours, self._theirs = (_columns(schema, x, relative) for x in ("action", to))

    def origin(self, readings: Readings) -> Tensor:
        """What each observation's chunk is relative to, `(B, A)`."""
        origin = self.scale.mean.new_zeros(len(next(iter(readings.values()))), self.size)
        if self._ours:
            origin[:, self._ours] = self.latest(readings, self._sensor)[:, self._theirs]
        return origin

    def offsets(self, chunks: Tensor, origin: Tensor) -> Tensor:
        return chunks - origin[:, None]

    def fit(self, chunks: Tensor, origin: Tensor) -> None:
        self.scale.fit(self.offsets(chunks, origin))

    def encode(self, chunks: Tensor, origin: Tensor) -> Tensor:
        """Raw chunks, of any length, as normalised ones."""
        return self.scale(self.offsets(chunks.float(), origin))

    def decode(self, chunks: Tensor, origin: Tensor) -> Tensor:
        """The inverse of `encode`."""
        return self.scale.inverse(chunks) + origin[:, None]

    def latest(self, readings: Readings, name: str) -> Tensor:
        """A sensor's newest raw reading in each observation."""
        raw = readings[name]
        raw = raw if isinstance(raw, Tensor) else torch.from_numpy(np.array(raw))
        is_windowed = raw.ndim == 2 + len(self.schema[name].shape)
        return (raw[:, -1] if is_windowed else raw).to(self.scale.mean)


ActionsFactory = Callable[[Schema], Actions]
"""`Actions` or a subclass, or in YAML its `class_path` and its other arguments."""


def _columns(schema: Schema, stream: str, components: Sequence[str]) -> list[int]:
    names = (schema[stream].names or ()) if components else ()
    for component in components:
        require(bool(names), f"`relative` goes by name, but {stream!r} has no `names`")
        if component not in names:
            raise unknown(f"component of {stream}:", component, names)
    return [names.index(component) for component in components]
