"""How hard a policy works against what it touches."""

from statistics import NormalDist

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat


def force_interaction(wrench: Tensor) -> Tensor:
    """MSDP's A.4: the standard deviation of an episode's wrenches `(T, components)`.

    It is taken over time and then averaged, so that the tool's constant weight does not count.
    """
    return wrench.double().std(0, correction=0).mean()


class ForceInteraction(Metric):
    """Computes the mean over episodes, and the lower and upper ends of its normal interval."""

    episodes: list[Tensor]

    def __init__(self, confidence: float = 0.95) -> None:
        super().__init__()
        self._z = NormalDist().inv_cdf((1 + confidence) / 2)
        self.add_state("episodes", [], dist_reduce_fx="cat")

    def update(self, *wrenches: Tensor) -> None:
        """Add one episode, as the mean over its force-torque sensors."""
        self.episodes.append(torch.stack([force_interaction(x) for x in wrenches]).mean(0, True))

    def compute(self) -> Tensor:
        values = dim_zero_cat(self.episodes)
        mean, count = values.mean(), len(values)
        half = self._z * values.std(correction=int(count > 1)) / count**0.5
        return torch.stack([mean, (mean - half).clamp(min=0), mean + half])
