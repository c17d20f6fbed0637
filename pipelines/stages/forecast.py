"""Scores a pretrained model's predictions on the episodes that its fit held out."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import seed_everything

from modules.pretraining import Pretraining
from pipelines.fitting.checkpoint import CHECKPOINT, read_checkpoint
from pipelines.fitting.cli import CONFIG, FitCLI
from pipelines.stages.stage import Stage
from vtdata.errors import require

BATCH = 256


class Forecast(Stage):
    """Reports each sensor's `error` one step ahead, beside the `persistence_error` of saying that
    the next reading equals this one.

    Both are mean squared errors of the latest reading, in the encoder's normalised units, over
    every held-out step. The model sees all its tokens.

    Args:
        source: The folder of a pretraining fit.
    """

    def __init__(self, source: Path) -> None:
        self.source = source

    @torch.no_grad()
    def run(self, out: Path) -> dict[str, Any]:
        model = self._model()
        steps, encoder = model.data.held_out, model.encoder
        if not steps:
            print("there is nothing to score, as no episode was held out")
            return {"steps": 0}
        sums: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(encoder.schema, 0.0))
        for first in range(0, len(steps), BATCH):
            batch = steps[first : first + BATCH]
            guesses = {
                "error": model.forecast(batch),
                "persistence_error": encoder.normalise(batch),
            }
            for name, truth in encoder.normalise(batch["next"]).items():
                for measure, guess in guesses.items():
                    error = encoder.latest(name, guess[name] - truth).square().mean()
                    sums[measure][name] += float(error) * len(batch) / len(steps)
        overall = {measure: float(np.mean(list(x.values()))) for measure, x in sums.items()}
        each = {
            f"{name}_{measure}": x[name] for name in encoder.schema for measure, x in sums.items()
        }
        return overall | {"steps": len(steps)} | each

    def _model(self) -> Pretraining:
        """As the fit left it, with the same split of the same data."""
        require((self.source / CONFIG).is_file(), f"{self.source} is not a fit's folder")
        parser = FitCLI.settings_parser()
        config = parser.parse_path(self.source / CONFIG)
        seed_everything(config.seed_everything, verbose=False)
        built = parser.instantiate(config)
        require(isinstance(built.model, Pretraining), f"{self.source} is not a pretraining fit")
        built.data.setup()
        built.model.meet(built.data)
        checkpoint = read_checkpoint(self.source / CHECKPOINT)
        if split := checkpoint.get(type(built.data).__qualname__):
            built.data.load_state_dict(split)
        built.model.load_state_dict(checkpoint["state_dict"])
        return built.model.eval()
