"""Brings raw readings to zero mean and unit spread."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from vtdata.schema import Schema, Stream


class Standardise(nn.Module):
    """Scales each component of the last axis by statistics that `fit` has measured."""

    mean: Tensor
    spread: Tensor

    def __init__(self, components: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(components))
        self.register_buffer("spread", torch.ones(components))

    def fit(self, sample: Tensor) -> None:
        spread, mean = torch.std_mean(sample.float().reshape(-1, len(self.mean)), 0, correction=0)
        self.mean.copy_(mean)
        self.spread.copy_(spread.where(spread > 1e-6, 1.0))  # a constant is only centred

    def forward(self, x: Tensor) -> Tensor:
        # Repeat the statistics along a row: broadcasting over three colours does not vectorise.
        row = x.shape[-2:] if x.ndim > 2 else self.mean.shape
        gain = self.spread.reciprocal().expand(row).contiguous()
        return torch.addcmul(-self.mean * gain, x, gain)

    def inverse(self, x: Tensor) -> Tensor:
        return x * self.spread + self.mean


class TaxelScale(nn.Module):
    """Divides each force of taxel maps `(..., 3, H, W)` by its root mean square. Zero stays zero.

    A grip's pressure would otherwise drown the shears, which tell of the contact beyond it.
    """

    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("spread", torch.ones(3, 1, 1))

    def fit(self, sample: Tensor, floor: float = 0.05) -> None:
        """A force that is under `floor` times the largest is not amplified further."""
        spread = sample.flatten(0, -4).square().mean((0, 2, 3)).sqrt()[:, None, None]
        spread = spread.clamp(min=floor * spread.max())
        self.spread.copy_(spread.where(spread > 1e-6, 1.0))

    def forward(self, x: Tensor) -> Tensor:
        return x / self.spread

    def inverse(self, x: Tensor) -> Tensor:
        return x * self.spread


class Normaliser(nn.Module):
    """Standardises each stream of a schema.

    Wrenches pass through asinh first, so that a light touch stays visible beside a collision,
    and taxel maps through sign(x)·log(1 + |x|).
    """

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.schema = schema
        self._scale: dict[str, Standardise | TaxelScale] = {
            name: TaxelScale() if s.is_taxel_map else Standardise((1, *s.shape)[-1])
            for name, s in schema.items()
        }
        self.scales = nn.ModuleList(self._scale.values())

    def fit(self, sample: Mapping[str, Tensor]) -> None:
        for name, stream in self.schema.items():
            self._scale[name].fit(_compress(stream, sample[name]))

    def forward(self, name: str, raw: Tensor) -> Tensor:
        return self._scale[name](_compress(self.schema[name], raw))

    def spread(self, name: str) -> Tensor:
        """What one normalised unit is, after any compression. It broadcasts over readings."""
        return self._scale[name].spread

    def inverse(self, name: str, normalised: Tensor) -> Tensor:
        x = self._scale[name].inverse(normalised)
        if self.schema[name].is_taxel_map:
            return x.abs().expm1().copysign(x)
        return x.sinh() if self.schema[name].kind == "wrench" else x


def _compress(stream: Stream, raw: Tensor) -> Tensor:
    x = raw.float()
    if stream.is_taxel_map:
        return x.abs().log1p().copysign(x)
    return x.asinh() if stream.kind == "wrench" else x


class Whiten(nn.Module):
    """Decorrelates features `(B, D)` by a fixed linear map that `fit` has measured."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("matrix", torch.eye(features))

    def fit(self, sample: Tensor, floor: float = 1e-3) -> None:
        """Directions with less than `floor` times the mean variance are not amplified further."""
        sample = sample.cpu().double()
        variances, axes = torch.linalg.eigh(sample.T.cov(correction=0).reshape(self.matrix.shape))
        gains = (variances + floor * variances.mean() + 1e-12).rsqrt()
        gains /= (variances * gains.square()).mean().sqrt().clamp(min=1e-6)
        self.mean.copy_(sample.mean(0))
        self.matrix.copy_(axes * gains @ axes.T)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) @ self.matrix
