"""What every encoder is: raw readings in, tokens out."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from modules.nn.normaliser import Normaliser
from modules.part import Part
from vtdata.errors import require
from vtdata.schema import Schema
from vtdata.window import Window

Readings = Mapping[str, Tensor | np.ndarray]

# The streams of tokens that stand for no one sensor. No sensor's name has capitals.
CLS, FUSED = "CLS", "FUSED"


class Tokens(NamedTuple):
    """`values` is `(B, N, D)`. `streams` names the stream of each of the N."""

    values: Tensor
    streams: tuple[str, ...]


class Encoder(Part):
    """Maps raw readings of any subset of its streams to tokens. Subclasses implement `encode`.

    Attributes:
        schema: The sensors that it knows.
        window: How their readings are windowed.
        shapes: The shape of each sensor in one observation.
    """

    def __init__(self, schema: Schema, window: Window) -> None:
        super().__init__()
        self.schema, self.window = schema.sensors, window
        require(len(self.schema) > 0, f"none of the streams {', '.join(schema)} is a sensor")
        self.shapes = window.shapes(self.schema)
        self.normaliser = Normaliser(self.schema)

    def encode(self, inputs: dict[str, Tensor]) -> Tokens:
        """Tokens for normalised readings, each `(B, *shapes[name])`."""
        raise NotImplementedError

    def attention(self, readings: Readings) -> list[Tensor]:
        """The weights `(B, heads, N, N)` of each layer of self-attention, if it has any."""
        return []

    @torch.no_grad()
    def layout(self) -> tuple[tuple[str, ...], int]:
        """The stream of each token that all its sensors give, and a token's size."""
        device = next(self.buffers()).device
        blank = {name: torch.zeros(1, *shape, device=device) for name, shape in self.shapes.items()}
        values, streams = self.encode(blank)
        return streams, values.shape[-1]

    def latest(self, name: str, windows: Tensor) -> Tensor:
        """The newest reading in each of a batch of one sensor's windows."""
        return windows[:, -1] if self.window.axis(name) else windows

    def normalise(self, readings: Readings) -> dict[str, Tensor]:
        """Those of the readings that this encoder knows, checked and on its device."""
        device = next(self.buffers()).device
        inputs = {}
        for name, shape in self.shapes.items():
            if name in readings.keys():  # noqa: SIM118 (a TensorDict iterates over its batch)
                raw = readings[name]
                raw = raw if isinstance(raw, Tensor) else torch.from_numpy(np.array(raw))
                self._check(name, raw, shape)
                inputs[name] = self.normaliser(name, raw.to(device))
        require(bool(inputs), f"the readings hold none of the streams {', '.join(self.schema)}")
        return inputs

    def forward(self, readings: Readings) -> Tokens:
        return self.encode(self.normalise(readings))

    def _check(self, name: str, raw: Tensor, shape: tuple[int, ...]) -> None:
        if raw.ndim == 0 or raw.shape[1:] != shape:
            require(False, f"{name!r} must be a batch of shape {shape}, not {tuple(raw.shape)}")
        if self.schema[name].dtype == "uint8" and raw.is_floating_point():
            require(False, f"{name!r} must be raw uint8 from 0 to 255, not {raw.dtype}")


EncoderFactory = Callable[[Schema, Window], Encoder]
"""An encoder's class, or in YAML its `class_path` and its other arguments.

Let such an argument default to None: jsonargparse would hand a default class's own defaults on to
any other class with arguments of the same names.
"""
