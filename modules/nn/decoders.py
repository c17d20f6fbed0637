"""From one latent vector back to readings."""

import math
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from modules.nn.mlp import mlp
from vtdata.errors import require
from vtdata.schema import Schema
from vtdata.window import Window


class Deconvolution(nn.Module):
    """`(B, width)` → images `(B, [frames,] H, W, C)`. Each of the `channels` doubles the side."""

    def __init__(self, shape: tuple[int, ...], width: int, channels: Sequence[int]) -> None:
        super().__init__()
        *frames, height, breadth, colours = self._shape = shape
        side = 2 ** len(channels)
        require(
            height % side == breadth % side == 0,
            f"this decoder needs image sides that are multiples of {side}, not {height}×{breadth}",
        )
        self._grid = (height // side, breadth // side, channels[0])
        self.project = nn.Linear(width, math.prod(self._grid))
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([*channels, math.prod(frames) * colours]):
            layers += [nn.ReLU(), nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1)]
        self.layers = nn.Sequential(*layers)

    def forward(self, latent: Tensor) -> Tensor:
        grid = self.project(latent).unflatten(1, self._grid)
        pixels = self.layers(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)  # channels last
        return pixels.unflatten(3, (-1, self._shape[-1])).movedim(3, 1).reshape(-1, *self._shape)


class LatentDecoder(nn.Module):
    """A deconvolutional network for each image, and a two-layer MLP for each other sensor."""

    def __init__(
        self, sensors: Schema, window: Window, width: int, hidden: int, channels: Sequence[int]
    ) -> None:
        super().__init__()
        self._shapes = window.shapes(sensors)
        self.heads = nn.ModuleList(
            Deconvolution(shape, width, channels)
            if sensors[name].is_picture
            else mlp(width, [hidden], math.prod(shape))
            for name, shape in self._shapes.items()
        )

    def forward(self, latent: Tensor) -> dict[str, Tensor]:
        """Normalised readings, from `(B, width)`."""
        return {
            name: head(latent).reshape(-1, *shape)
            for (name, shape), head in zip(self._shapes.items(), self.heads, strict=True)
        }
