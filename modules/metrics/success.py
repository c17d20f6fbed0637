"""The share of episodes that succeed."""

from statistics import NormalDist

import torch
from torch import Tensor
from torchmetrics import Metric


class SuccessRate(Metric):
    """Computes the rate, and the lower and upper ends of its Wilson score interval."""

    successes: Tensor
    episodes: Tensor

    def __init__(self, confidence: float = 0.95) -> None:
        super().__init__()
        self._z = NormalDist().inv_cdf((1 + confidence) / 2)
        self.add_state("successes", torch.tensor(0), dist_reduce_fx="sum")
        self.add_state("episodes", torch.tensor(0), dist_reduce_fx="sum")

    def update(self, success: Tensor) -> None:
        self.successes += success.sum()
        self.episodes += success.numel()

    def compute(self) -> Tensor:
        k, n, z = self.successes.double(), self.episodes.double(), self._z
        middle = (k + z**2 / 2) / (n + z**2)
        half = z * (k * (n - k) / n + z**2 / 4).sqrt() / (n + z**2)
        rate = k / n
        return torch.stack(
            [
                rate,
                (middle - half).clamp(min=0).minimum(rate),
                (middle + half).clamp(max=1).maximum(rate),
            ]
        )
