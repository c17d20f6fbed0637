"""Diffusion Policy's 1-D U-Net. Sequences are `(B, T, C)`, so a convolution is one product."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad, silu

from modules.nn.mlp import ExactLinear
from vtdata.errors import require, require_positive


class Convolution(nn.Linear):
    """Over time, with zeros beyond the ends: `(B, T, inputs)` → `(B, T / stride, outputs)`."""

    taps: Tensor

    def __init__(
        self, inputs: int, outputs: int, length: int, kernel: int, stride: int = 1
    ) -> None:
        super().__init__(kernel * inputs, outputs)
        self._padding = (0, 0, kernel // 2, kernel // 2)
        taps = torch.arange(0, length, stride)[:, None] + torch.arange(kernel)
        self.register_buffer("taps", taps.flatten(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        windows = torch.constant_pad_nd(x, self._padding).index_select(1, self.taps)
        return linear(windows.view(x.shape[0], -1, self.in_features), self.weight, self.bias)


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


class Layer(Convolution):
    """A convolution, a group norm and SiLU."""

    def __init__(self, inputs: int, outputs: int, length: int, kernel: int, groups: int) -> None:
        super().__init__(inputs, outputs, length, kernel)
        self.gain, self.offset = (nn.Parameter(x(outputs)) for x in (torch.ones, torch.zeros))
        self._groups, self._narrow = groups, outputs < 16 * groups

    def forward(self, x: Tensor) -> Tensor:
        x = super().forward(x)
        if self._narrow:  # in bf16, a CPU takes six times as long over groups of few channels
            return silu(self._normalise(x.float())).to(x.dtype)
        return silu(self._normalise(x))

    def _normalise(self, x: Tensor) -> Tensor:
        planes = x.unsqueeze(1).permute(0, 3, 1, 2)  # channels last, with no copy
        planes = torch.group_norm(planes, self._groups, self.gain, self.offset)
        return planes.permute(0, 2, 3, 1).squeeze(1)


class Block(nn.Module):
    """Two layers with FiLM between them, beside a shortcut."""

    def __init__(self, inputs: int, outputs: int, length: int, kernel: int, groups: int) -> None:
        super().__init__()
        self.outputs = outputs
        self.first = Layer(inputs, outputs, length, kernel, groups)
        self.second = Layer(outputs, outputs, length, kernel, groups)
        self.shortcut = None if inputs == outputs else nn.Linear(inputs, outputs)

    def forward(self, x: Tensor, film: Iterator[Tensor]) -> Tensor:
        scale, shift = next(film), next(film)
        change = self.second(torch.addcmul(shift, self.first(x), scale))
        return change + (x if self.shortcut is None else self.shortcut(x))


class UNet(nn.Module):
    """Maps a sequence `(B, *shape)` to one of the same shape, modulated by FiLM.

    FiLM's numbers are `time_film(step) + context_film(context)`, so that a sampler computes each
    term only once.

    Args:
        shape: A sequence's length T and the size of its elements.
        context: The size of the vector that it is conditioned on.
        channels: The width of each level. Each after the first halves T.
        kernel: The convolutions' length, which is odd.
        embedding: The size of a diffusion step's embedding.
        groups: Those of the group norms.
    """

    def __init__(
        self,
        shape: Sequence[int],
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
        (length, inputs), unit = shape, 2 ** (len(channels) - 1)
        require(
            length % unit == 0,
            f"a U-Net of {len(channels)} levels needs a multiple of {unit} steps, not {length}",
        )

        def pair(inputs: int, outputs: int, level: int) -> nn.ModuleList:
            sizes = outputs, length >> level, kernel, groups
            return nn.ModuleList([Block(inputs, *sizes), Block(outputs, *sizes)])

        c, last = channels, len(channels) - 1
        self.down = nn.ModuleList(pair([inputs, *c][i], c[i], i) for i in range(last + 1))
        self.downsample = nn.ModuleList(
            Convolution(c[i], c[i], length >> i, kernel=3, stride=2) for i in range(last)
        )
        self.middle = pair(c[last], c[last], last)
        self.up = nn.ModuleList(pair(2 * c[i], c[i - 1], i) for i in range(last, 0, -1))
        self.upsample = nn.ModuleList(Upsample(c[i - 1]) for i in range(last, 0, -1))
        self.head = nn.Sequential(
            Layer(c[0], c[0], length, kernel, groups), ExactLinear(c[0], inputs)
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
        film = nn.Linear(context, sum(self._sizes))
        for scale in film.bias.detach().split(self._sizes)[::2]:
            scale += 1
        self.context_film = nn.Sequential(nn.SiLU(), film)

    def time_film(self, steps: Tensor) -> Tensor:
        """The share of FiLM that diffusion steps `(B,)` have."""
        angles = steps[:, None] * torch.logspace(0, -4, self.embedding // 2, device=steps.device)
        return self.time(torch.cat([angles.sin(), angles.cos()], dim=1))

    def forward(self, x: Tensor, film: Tensor) -> Tensor:
        films, skips = iter(film.unsqueeze(1).split_with_sizes(self._sizes, dim=2)), []

        def through(blocks: nn.Module, x: Tensor) -> Tensor:
            for block in blocks.children():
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
