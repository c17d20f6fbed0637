"""Diffusion Policy's 1-D U-Net. Sequences are `(B, T, C)`, so a convolution is one product."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from modules.nn.mlp import ExactLinear
from vtdata.errors import require, require_positive


class Convolution(nn.Linear):
    """Over time, with zeros beyond the ends: `(B, T, inputs)` → `(B, T / stride, outputs)`."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__(kernel * inputs, outputs)
        self.kernel, self.stride = kernel, stride

    def forward(self, x: Tensor) -> Tensor:
        steps, x = x.shape[1], pad(x, (0, 0, self.kernel // 2, self.kernel // 2))
        taps = [x[:, i : i + steps : self.stride] for i in range(self.kernel)]
        return super().forward(torch.cat(taps, dim=2))


class Upsample(nn.Module):
    """A transposed convolution with kernel 4 and stride 2: `(B, T, C)` → `(B, 2T, C)`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.taps = nn.Linear(2 * channels, 2 * channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        x = pad(x, (0, 0, 1, 1))
        between = self.taps(torch.cat([x[:, :-1], x[:, 1:]], dim=2))  # two steps for each pair
        return between.view(len(x), -1, len(self.bias))[:, 1:-1] + self.bias.to(between.dtype)


class Layer(nn.Module):
    """A convolution, a group norm and SiLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int, groups: int) -> None:
        super().__init__()
        self.convolution = Convolution(inputs, outputs, kernel)
        self.norm = nn.GroupNorm(groups, outputs)

    def forward(self, x: Tensor) -> Tensor:
        planes = self.convolution(x)[:, None].permute(0, 3, 1, 2)  # channels last, with no copy
        return silu(self.norm(planes).permute(0, 2, 3, 1)[:, 0])


class Block(nn.Module):
    """Two layers with FiLM between them, beside a shortcut."""

    def __init__(self, inputs: int, outputs: int, kernel: int, groups: int) -> None:
        super().__init__()
        self.outputs = outputs
        self.first = Layer(inputs, outputs, kernel, groups)
        self.second = Layer(outputs, outputs, kernel, groups)
        self.shortcut = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)

    def forward(self, x: Tensor, film: Iterator[Tensor]) -> Tensor:
        scale, shift = next(film), next(film)
        return self.second(torch.addcmul(shift, self.first(x), 1 + scale)) + self.shortcut(x)


class UNet(nn.Module):
    """Maps a sequence `(B, T, inputs)` to one of the same shape, modulated by FiLM.

    FiLM's numbers are `time_film(step) + context_film(context)`, so that a sampler computes each
    term only once.

    Args:
        inputs: The size of one element of the sequence.
        context: The size of the vector that it is conditioned on.
        channels: The width of each level. Each after the first halves T.
        kernel: The convolutions' length, which is odd.
        embedding: The size of a diffusion step's embedding.
        groups: Those of the group norms.
    """

    def __init__(
        self,
        inputs: int,
        context: int,
        channels: Sequence[int],
        kernel: int,
        embedding: int,
        groups: int,
    ) -> None:
        super().__init__()
        require_positive(kernel=kernel, embedding=embedding, groups=groups)
        require(kernel % 2 == 1, f"kernel must be odd, not {kernel}")
        require(embedding % 2 == 0, f"embedding must be even, not {embedding}")
        divisible = len(channels) > 0 and all(c > 0 and c % groups == 0 for c in channels)
        require(divisible, f"channels must be multiples of {groups} groups, not {list(channels)}")

        def pair(inputs: int, outputs: int) -> nn.ModuleList:
            return nn.ModuleList(Block(x, outputs, kernel, groups) for x in (inputs, outputs))

        self.down = nn.ModuleList(pair(*sizes) for sizes in pairwise([inputs, *channels]))
        self.downsample = nn.ModuleList(Convolution(c, c, 3, stride=2) for c in channels[:-1])
        self.middle = pair(channels[-1], channels[-1])
        self.up = nn.ModuleList(pair(2 * deep, c) for deep, c in pairwise(channels[::-1]))
        self.upsample = nn.ModuleList(Upsample(c) for c in channels[-2::-1])
        self.head = nn.Sequential(
            Layer(channels[0], channels[0], kernel, groups), ExactLinear(channels[0], inputs)
        )

        self._sizes = [b.outputs for b in self.modules() if isinstance(b, Block) for _ in range(2)]
        self.embedding = embedding
        self.time = nn.Sequential(
            nn.Linear(embedding, 4 * embedding),
            nn.SiLU(),
            nn.Linear(4 * embedding, embedding),
            nn.SiLU(),
            nn.Linear(embedding, sum(self._sizes), bias=False),
        )
        self.context_film = nn.Sequential(nn.SiLU(), nn.Linear(context, sum(self._sizes)))

    def time_film(self, steps: Tensor) -> Tensor:
        """The share of FiLM that diffusion steps `(B,)` have."""
        angles = steps[:, None] * torch.logspace(0, -4, self.embedding // 2, device=steps.device)
        return self.time(torch.cat([angles.sin(), angles.cos()], dim=1))

    def forward(self, x: Tensor, film: Tensor) -> Tensor:
        films, skips = iter(film[:, None].split(self._sizes, dim=2)), []

        def through(blocks: nn.ModuleList, x: Tensor) -> Tensor:
            for block in blocks:
                x = block(x, films)
            return x

        first, *deeper = self.down
        x = through(first, x)
        for downsample, blocks in zip(self.downsample, deeper, strict=True):
            x = through(blocks, downsample(x))
            skips.append(x)
        x = through(self.middle, x)
        for blocks, upsample in zip(self.up, self.upsample, strict=True):
            x = upsample(through(blocks, torch.cat([x, skips.pop()], dim=2)))
        return self.head(x)
