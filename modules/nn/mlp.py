"""Multilayer perceptrons."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class ExactLinear(nn.Linear):
    """Computes in fp32 under autocast too: bf16 would round a value of 100 to the nearest 0.5."""

    def forward(self, x: Tensor) -> Tensor:
        if self.out_features == 1:  # which compiles into the layer before
            return (x * self.weight).sum(-1, keepdim=True) + self.bias
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float())


def mlp(inputs: int, hidden: Sequence[int], outputs: int, norm: bool = False) -> nn.Sequential:
    """ReLU layers, each after a LayerNorm if `norm`, and a linear output."""
    layers: list[nn.Module] = []
    for width in hidden:
        layers += [nn.Linear(inputs, width), *([nn.LayerNorm(width)] if norm else []), nn.ReLU()]
        inputs = width
    return nn.Sequential(*layers, ExactLinear(inputs, outputs))
