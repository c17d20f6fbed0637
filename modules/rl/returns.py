"""Rewards in units of the return's spread, so that one set of settings suits any task."""

import torch
from torch import Tensor, nn


class RewardScale(nn.Module):
    """Divides rewards by the running standard deviation of the discounted return, and clips."""

    moments: Tensor

    def __init__(self, num_envs: int, gamma: float, clip: float) -> None:
        super().__init__()
        self._gamma, self._clip, self._returns = gamma, clip, torch.zeros(num_envs)
        self.register_buffer("moments", torch.zeros(3, dtype=torch.float64))  # Σ1, ΣR and ΣR²

    def forward(self, reward: Tensor, done: Tensor) -> Tensor:
        """Count the next `(num_envs, T)` steps into the statistics, and scale their rewards."""
        returns, running = torch.empty_like(reward), self._returns.to(reward)
        for t in range(reward.shape[1]):
            returns[:, t] = running = self._gamma * running + reward[:, t]
            running = running * ~done[:, t]
        self._returns = running
        self.moments += torch.stack([returns.double().pow(power).sum() for power in range(3)])
        _, mean, mean_square = self.moments / self.moments[0]
        spread = (mean_square - mean.square() + 1e-8).sqrt()
        return (reward / spread).clamp(-self._clip, self._clip)
