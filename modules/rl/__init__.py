"""Reinforcement learning on TorchRL's collectors and replay."""

from modules.rl.online import OnlineLearner
from modules.rl.policy import GaussianActor, Policy
from modules.rl.sac import SAC

__all__ = ["SAC", "GaussianActor", "OnlineLearner", "Policy"]
