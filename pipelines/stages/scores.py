"""What episodes report of themselves, as rates and means with their intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torchmetrics import Metric

from modules.metrics.mean import EpisodeMean
from modules.metrics.success import SuccessRate


class Scores:
    """Sums up episodes' `info`: each boolean as `<name>_rate`, and each number as its mean."""

    def __init__(self) -> None:
        self._metrics: dict[str, Metric] = {}

    def update(self, info: Mapping[str, Any]) -> None:
        for name, value in info.items():
            is_flag = isinstance(value, bool | np.bool_)
            key = f"{name}_rate" if is_flag else name
            if key not in self._metrics:
                self._metrics[key] = SuccessRate() if is_flag else EpisodeMean()
            self._metrics[key].update(torch.from_numpy(np.array(value)))

    def compute(self, prefix: str = "") -> dict[str, float]:
        named = (with_interval(prefix + key, metric) for key, metric in self._metrics.items())
        return {name: x for figures in named for name, x in figures.items()}


def with_interval(name: str, metric: Metric) -> dict[str, float]:
    value, low, high = metric.compute().tolist()
    return {name: value, f"{name}_low": low, f"{name}_high": high}
