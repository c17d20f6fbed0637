"""Reinforcement learning on TorchRL's collectors and replay."""

from modules.rl.auxiliary import Auxiliary, Minibatch
from modules.rl.drq import DrQ
from modules.rl.online import OnlineLearner
from modules.rl.policy import ClippedActor, GaussianActor, NoisyActor, Policy
from modules.rl.ppo import PPO
from modules.rl.sac import SAC

__all__ = [
    "PPO",
    "SAC",
    "Auxiliary",
    "ClippedActor",
    "DrQ",
    "GaussianActor",
    "Minibatch",
    "NoisyActor",
    "OnlineLearner",
    "Policy",
]
