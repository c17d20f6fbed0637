"""Scores, as torchmetrics that are right across ranks."""

from modules.metrics.force import ForceInteraction
from modules.metrics.success import SuccessRate

__all__ = ["ForceInteraction", "SuccessRate"]
