"""Contact-gated cross-attention (§III-B, Eq. 1 to 3)."""

import torch
from torch import Tensor, nn

from vtdata.errors import require, require_positive


def in_contact(force: Tensor, threshold: float) -> Tensor:
    """Eq. 1, c = 𝟙(‖f‖ > τ): raw readings `(B, ...)` → `(B,)` booleans."""
    return force.reshape(len(force), -1).float().norm(dim=1) > threshold


def gated_logits(queries: Tensor, keys: Tensor, contact: Tensor) -> Tensor:
    """Eq. 2: `(B, heads, Nv, d)`, `(B, heads, Nv + Nt, d)`, `(B,)` → `(B, heads, Nv, Nv + Nt)`.

    Without contact the touch logits become −∞. Times zero, they would keep a weight of e⁰.
    """
    is_touch = torch.arange(keys.shape[-2], device=keys.device) >= queries.shape[-2]
    closed = is_touch & ~contact[:, None, None, None]
    return (queries * queries.shape[-1] ** -0.5 @ keys.mT).masked_fill(closed, -torch.inf)


class GatedCrossAttention(nn.Module):
    """Eq. 3, F = Fv + Wo·MHA(Q, K, V): vision asks, and vision and touch answer."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        require_positive(width=width, heads=heads)
        require(width % heads == 0, f"width {width} does not divide among {heads} heads")
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, visual: Tensor, tactile: Tensor, contact: Tensor) -> Tensor:
        """`(B, Nv, D)`, `(B, Nt, D)`, `(B,)` → `(B, Nv, D)`"""
        pool = torch.cat([visual, tactile], dim=1)
        q, k, v = map(self._by_head, (self.query(visual), self.key(pool), self.value(pool)))
        attended = gated_logits(q, k, contact).softmax(-1) @ v
        return visual + self.out(attended.transpose(1, 2).flatten(2))

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)
