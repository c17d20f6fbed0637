"""Latent bridges: from an encoder's tokens to the one vector that an actor or critic reads."""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from modules.nn.encoder import CLS, FUSED
from modules.part import Part
from vtdata.errors import require, require_positive


class Bridge(Part):
    """`(B, N, width)` → `(B, features)`. It is built from each token's stream, and the width."""

    features: int


class Pooling(Bridge):
    """The mean over streams of each stream's mean token, so that vision does not drown the rest."""

    shares: Tensor

    def __init__(self, streams: Sequence[str], width: int) -> None:
        super().__init__()
        self.features = width
        counts = Counter(streams)
        shares = torch.tensor([1 / (len(counts) * counts[stream]) for stream in streams])
        self.register_buffer("shares", shares[:, None], persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        return (tokens * self.shares).sum(1)


class Concatenation(Bridge):
    """Each stream's mean token, side by side."""

    shares: Tensor

    def __init__(self, streams: Sequence[str], width: int) -> None:
        super().__init__()
        counts = Counter(streams)
        self.features = len(counts) * width
        shares = [
            [(stream == name) / count for stream in streams] for name, count in counts.items()
        ]
        self.register_buffer("shares", torch.tensor(shares), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        return (self.shares.to(tokens.dtype) @ tokens).flatten(1).float()


class ClsToken(Bridge):
    """The encoder's CLS token alone."""

    def __init__(self, streams: Sequence[str], width: int) -> None:
        super().__init__()
        require(CLS in streams, "this bridge needs an encoder with `cls_token: true`")
        self.features, self._index = width, streams.index(CLS)

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens[:, self._index].float()


class FusedToken(Bridge):
    """The token in which the encoder fuses its sensors, alone."""

    def __init__(self, streams: Sequence[str], width: int) -> None:
        super().__init__()
        require(FUSED in streams, "this bridge needs an encoder that fuses into one token")
        self.features, self._index = width, streams.index(FUSED)

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens[:, self._index].float()


class Compression(Bridge):
    """Every token, shrunk to `size` by one small MLP, side by side."""

    def __init__(self, streams: Sequence[str], width: int, size: int = 16) -> None:
        super().__init__()
        require_positive(size=size)
        self.features = len(streams) * size
        self.shrink = nn.Sequential(
            nn.Linear(width, 3 * size), nn.LeakyReLU(0.2), nn.Linear(3 * size, size)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return self.shrink(tokens).flatten(1).float()


class Trunk(Bridge):
    """DrQ-v2's: all tokens through one linear layer to `size`, a LayerNorm and tanh."""

    def __init__(self, streams: Sequence[str], width: int, size: int = 50) -> None:
        super().__init__()
        require_positive(size=size)
        self.features = size
        self.project, self.norm = nn.Linear(len(streams) * width, size), nn.LayerNorm(size)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.norm(self.project(tokens.flatten(1)).float()).tanh()


class CrossAttention(Bridge):
    """Multi-head attention of one learned query over the tokens.

    With a single query no token needs projecting: the key matrix folds into the query, and the
    value matrix applies after the weighted sum.
    """

    def __init__(self, streams: Sequence[str], width: int, heads: int = 4) -> None:
        super().__init__()
        require(heads > 0 and width % heads == 0, f"width {width} does not suit {heads} heads")
        self.features = width
        shape = (heads, width, width // heads)
        self.query = nn.Parameter(torch.randn(heads, 1, width // heads))
        self.key = nn.Parameter(torch.randn(shape) / width**0.5)
        self.value = nn.Parameter(torch.randn(shape) / width**0.5)
        self.norm = nn.LayerNorm(width)

    def attention(self, tokens: Tensor) -> Tensor:
        """Each head's weights, `(B, heads, N)`."""
        probes = (self.key * self.query).sum(-1) / self.key.shape[-1] ** 0.5
        return (tokens @ probes.T).mT.softmax(-1)

    def forward(self, tokens: Tensor) -> Tensor:
        gathered = self.attention(tokens).to(tokens.dtype) @ tokens
        return self.norm((gathered.transpose(0, 1) @ self.value).transpose(0, 1).flatten(1))


BridgeFactory = Callable[[Sequence[str], int], Bridge]
"""A bridge's class, or in YAML its `class_path` and its other arguments."""
