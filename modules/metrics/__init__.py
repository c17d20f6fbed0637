"""Scores, as torchmetrics that are right across ranks."""

from modules.metrics.force import ForceInteraction
from modules.metrics.mean import EpisodeMean
from modules.metrics.success import SuccessRate

__all__ = ["EpisodeMean", "ForceInteraction", "SuccessRate"]
