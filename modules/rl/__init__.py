"""Reinforcement learning on TorchRL's collectors and replay."""

from modules.rl.auxiliary import Auxiliary, Minibatch
from modules.rl.online import OnlineLearner
from modules.rl.policy import ClippedActor, GaussianActor, Policy
from modules.rl.ppo import PPO
from modules.rl.sac import SAC

__all__ = [
    "PPO",
    "SAC",
    "Auxiliary",
    "ClippedActor",
    "GaussianActor",
    "Minibatch",
    "OnlineLearner",
    "Policy",
]
