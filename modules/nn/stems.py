"""Turn one stream's readings into tokens, and tokens back into readings."""

import math
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from vtdata.errors import require
from vtdata.schema import Stream


def planes_shape(stream: Stream, shape: tuple[int, ...]) -> tuple[int, int, int]:
    """The `(frames·C, H, W)` of a window of pictures or taxel maps."""
    height, breadth = shape[-3:-1] if stream.is_picture else shape[-2:]
    return math.prod(shape) // (height * breadth), height, breadth


def as_planes(stream: Stream, x: Tensor) -> Tensor:
    """A batch of windows of pictures or taxel maps, as `(B, frames·C, H, W)`."""
    return (x.movedim(-1, -3) if stream.is_picture else x).flatten(1, -3)


class Stem(nn.Module):
    """Maps readings `(B, *shape)` to tokens `(B, tokens, width)`.

    Each token stands for a patch of `patch_size` values of the reading.
    """

    def __init__(self, shape: tuple[int, ...], tokens: int) -> None:
        super().__init__()
        self.shape, self.tokens, self.patch_size = shape, tokens, math.prod(shape) // tokens

    def assemble(self, patches: Tensor) -> Tensor:
        """`(B, tokens, patch_size)` → `(B, *shape)`"""
        return patches.reshape(-1, *self.shape)


class LinearStem(Stem):
    """One token for the whole reading."""

    def __init__(self, shape: tuple[int, ...], width: int) -> None:
        super().__init__(shape, tokens=1)
        self.project = nn.Linear(self.patch_size, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(x.reshape(-1, 1, self.patch_size))


class ConvStem(Stem):
    """A grid of tokens for images `([frames,] H, W, C)`. Each layer halves the side."""

    def __init__(self, shape: tuple[int, ...], width: int, channels: Sequence[int]) -> None:
        *frames, height, breadth, colours = shape
        side = 2 ** (len(channels) + 1)
        require(
            height % side == breadth % side == 0,
            f"this stem needs image sides that are multiples of {side}, not {height}×{breadth}",
        )
        super().__init__(shape, tokens=height * breadth // side**2)
        self._frames, self._side = math.prod(frames), side
        sizes = [self._frames * colours, *channels, width]
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(sizes):
            conv = nn.Conv2d(inputs, outputs, kernel_size=3, stride=2, padding=1)
            nn.init.kaiming_normal_(conv.weight)
            layers += [conv, nn.ReLU()]
        self.layers = nn.Sequential(*layers[:-1])

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(-1, self._frames, *self.shape[-3:]).movedim(1, 3).flatten(3)
        return self.layers(x.permute(0, 3, 1, 2)).flatten(2).mT  # channels last throughout

    def assemble(self, patches: Tensor) -> Tensor:
        (height, breadth, colours), side = self.shape[-3:], self._side
        grid = patches.reshape(
            -1, height // side, breadth // side, self._frames, side, side, colours
        )
        return grid.permute(0, 3, 1, 4, 2, 5, 6).reshape(-1, *self.shape)
