"""Scores, as torchmetrics that are right across ranks."""

from modules.metrics.success import SuccessRate

__all__ = ["SuccessRate"]
