"""Rewards and advantages in units of their spread, so that settings carry across tasks."""

import torch
from torch import Tensor, nn

CLIP = 10.0  # spreads


def compress(advantage: Tensor) -> Tensor:
    """asinh of the distance from the median, in median distances, which reins outliers in."""
    centred = advantage - advantage.median()
    return (centred / (centred.abs().median() + 1e-8)).asinh()


class RewardScale(nn.Module):
    """Divides rewards by the running standard deviation of the discounted return, and clips."""

    moments: Tensor

    def __init__(self, num_envs: int, gamma: float, cap: float | None = None) -> None:
        super().__init__()
        self._gamma, self._cap, self._returns = gamma, cap, torch.zeros(num_envs)
        self.register_buffer("moments", torch.zeros(3, dtype=torch.float64))  # Σ1, ΣR and ΣR²

    def forward(self, reward: Tensor, done: Tensor) -> Tensor:
        """Count the next `(num_envs, T)` steps into the statistics, and scale their rewards."""
        reward = reward if self._cap is None else reward.clamp(max=self._cap)
        returns, running = torch.empty_like(reward), self._returns.to(reward)
        for t in range(reward.shape[1]):
            returns[:, t] = running = self._gamma * running + reward[:, t]
            running = running * ~done[:, t]
        self._returns = running
        self.moments += torch.stack([returns.double().pow(power).sum() for power in range(3)])
        _, mean, mean_square = self.moments / self.moments[0]
        spread = (mean_square - mean.square() + 1e-8).sqrt()
        return (reward / spread).clamp(-CLIP, CLIP)
