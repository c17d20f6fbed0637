"""Observations of stacked frames, with no frame stored twice."""

from collections.abc import Mapping

import torch
from torch import Tensor

from modules.nn.encoder import Encoder

START = -1
"""In place of the row before, for an episode's first observation."""


class Frames:
    """A ring of normalised observations. Each row holds its newest frame and its elders' rows.

    A stream that gives several readings in a step has no frames in common with the step before,
    or few, and is stored whole.

    Args:
        encoder: Normalises the readings, and says which to keep and on which device.
        rate: The steps in a second.
        capacity: The rows in the ring. A row is whole until its oldest frame is overwritten.
        dtype: The type to store.
    """

    def __init__(
        self, encoder: Encoder, rate: float | None, capacity: int, dtype: torch.dtype
    ) -> None:
        self._encoder, self._capacity, self.added = encoder, capacity, 0
        self._depths = stack_depths(encoder, rate)
        device = next(encoder.buffers()).device
        depth = max(self._depths.values(), default=1)
        self._stacks = torch.zeros(capacity, depth, dtype=torch.long, device=device)
        self._rings = {}
        for name, stream in encoder.schema.items():
            shape = stream.shape if name in self._depths else encoder.shapes[name]
            if stream.is_picture:  # as planes, so that a stack is a convolution's input as it lies
                shape = (*shape[:-3], shape[-1], *shape[-3:-1])
            self._rings[name] = torch.empty(capacity, *shape, dtype=dtype, device=device)

    def add(self, observation: Mapping[str, Tensor], before: Tensor) -> Tensor:
        """Keep raw observations that follow those in the rows `before`, and return their rows."""
        rows = (self.added + torch.arange(len(before), device=before.device)) % self._capacity
        self.added += len(rows)
        elders = self._stacks[before, 1:].where(before[:, None] != START, rows[:, None])
        self._stacks[rows] = torch.cat([elders, rows[:, None]], dim=1)
        for name, ring in self._rings.items():
            raw = observation[name][:, -1] if name in self._depths else observation[name]
            x = self._encoder.normaliser(name, raw.to(ring.device)).to(ring.dtype)
            ring[rows] = x.movedim(-1, -3) if self._encoder.schema[name].is_picture else x
        return rows

    def __getitem__(self, rows: Tensor) -> dict[str, Tensor]:
        """What `encoder.normalise` gives for those observations."""
        inputs = {}
        for name, ring in self._rings.items():
            wanted = self._stacks[rows, -self._depths[name] :] if name in self._depths else rows
            x = ring.index_select(0, wanted.flatten()).unflatten(0, wanted.shape)
            inputs[name] = x.movedim(-3, -1) if self._encoder.schema[name].is_picture else x
        return inputs


def stack_depths(encoder: Encoder, rate: float | None) -> dict[str, int]:
    """The frames in each stack that gains one frame a step."""
    return {
        name: depth
        for name, depth in encoder.window.history.items()
        if name in encoder.schema and encoder.schema[name].rate == rate
    }
