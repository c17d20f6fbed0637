"""Diffusion Policy (Chi et al.), and what other ways to imitate share with it."""

from modules.imitation.actions import Actions, ActionsFactory
from modules.imitation.diffusion import Diffusion, DiffusionFactory
from modules.imitation.keypoints import KeypointActions, KeypointEncoder
from modules.imitation.learner import DiffusionLearner
from modules.imitation.policy import ChunkRunner, DiffusionPolicy
from modules.imitation.reactive import ReactiveLearner, ReactivePolicy
from modules.imitation.reactive_tokenizer import ChunkTokenizer, TokenizerLearner

__all__ = [
    "Actions",
    "ActionsFactory",
    "ChunkRunner",
    "ChunkTokenizer",
    "Diffusion",
    "DiffusionFactory",
    "DiffusionLearner",
    "DiffusionPolicy",
    "KeypointActions",
    "KeypointEncoder",
    "ReactiveLearner",
    "ReactivePolicy",
    "TokenizerLearner",
]
