"""The mean of a number over episodes."""

from statistics import NormalDist

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat


class EpisodeMean(Metric):
    """Computes the mean, and the lower and upper ends of its normal interval.

    The interval of numbers that are never negative stops at zero.
    """

    episodes: list[Tensor]

    def __init__(self, confidence: float = 0.95) -> None:
        super().__init__()
        self._z = NormalDist().inv_cdf((1 + confidence) / 2)
        self.add_state("episodes", [], dist_reduce_fx="cat")

    def update(self, *values: Tensor) -> None:
        """Add one episode, as the mean of its values."""
        self.episodes.append(torch.stack(values).double().mean(0, True))

    def compute(self) -> Tensor:
        values = dim_zero_cat(self.episodes)
        mean, count = values.mean(), len(values)
        half = self._z * values.std(correction=int(count > 1)) / count**0.5
        least = 0 if values.min() >= 0 else -torch.inf
        return torch.stack([mean, (mean - half).clamp(min=least), mean + half])
