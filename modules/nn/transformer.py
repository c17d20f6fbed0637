"""A pre-norm transformer for short sequences."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vtdata.errors import require, require_positive


def attention_weights(q: Tensor, k: Tensor) -> Tensor:
    """softmax(QKᵀ / √d)"""
    return (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1)


def attention_rollout(layers: Sequence[Tensor]) -> Tensor:
    """How much each output token draws on each input, `(B, N, N)` (Abnar and Zuidema, 2020).

    Each layer `(B, heads, N, N)` counts as its heads' mean, in equal parts with the residual path.
    """
    flow = identity = torch.eye(layers[0].shape[-1], device=layers[0].device)
    for weights in layers:
        flow = (weights.mean(1) + identity) / 2 @ flow
    return flow


class Block(nn.Module):
    """`(B, N, D)` → `(B, N, D)`"""

    def __init__(self, width: int, heads: int, mlp_ratio: int) -> None:
        super().__init__()
        require_positive(width=width, heads=heads, mlp_ratio=mlp_ratio)
        require(width % heads == 0, f"width {width} does not divide among {heads} heads")
        self.heads = heads
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, mlp_ratio * width),
            nn.GELU(),
            nn.Linear(mlp_ratio * width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self._project(x)
        if x.is_cpu:  # where the fused kernel's bf16 backward pass is several times slower
            attended = attention_weights(q, k) @ v
        else:
            attended = nn.functional.scaled_dot_product_attention(q, k, v)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(x)

    def attention(self, x: Tensor) -> Tensor:
        """Each head's weights, `(B, heads, N, N)`."""
        q, k, _ = self._project(x)
        return attention_weights(q, k)

    def _project(self, x: Tensor) -> Tensor:
        return self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)


def transformer(width: int, depth: int, heads: int, mlp_ratio: int) -> nn.Sequential:
    blocks = (Block(width, heads, mlp_ratio) for _ in range(depth))
    return nn.Sequential(*blocks, nn.LayerNorm(width))
