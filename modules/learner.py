"""The base of our LightningModules."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from lightning import LightningModule
from torch import nn

from modules.artifact import snapshot
from modules.part import Part


class Learner(LightningModule):
    """Builds its networks from the data's schema in `setup`; any checkpoint of it can be frozen.

    Attributes:
        extendable: Whether a finished fit may go on to a larger budget, which a schedule that
            depends on the budget rules out.
        provenance: Where the data came from. Artifacts record it.
    """

    extendable = False

    def __init__(self) -> None:
        super().__init__()
        self.provenance: dict[str, Any] = {}

    def parts(self) -> dict[str, Part]:
        """The networks that `freeze` can take, by name."""
        raise NotImplementedError

    def networks(self) -> dict[str, nn.Module]:
        """Those whose parameters the report counts, by name."""
        return {}

    def require_devices(self, count: int) -> None:
        """Raise if it cannot fit on this many."""

    def progress(self) -> tuple[int, int, str]:
        """The work done, the work in all, and their unit."""
        return self.global_step, int(self.trainer.estimated_stepping_batches), "updates"

    def log_if_due(self, values: Mapping[str, Any]) -> None:
        """Log only when the loggers will write: each call costs a good part of a small update."""
        done, total, _ = self.progress()
        if self.trainer._logger_connector.should_update_logs or done + 1 >= total:
            self.log_dict(values)

    def pictures(self) -> dict[str, np.ndarray]:
        """Grids of uint8 images `(rows, columns, H, W, C)` for the report, by caption."""
        return {}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["parts"] = {
            name: snapshot(part, self.provenance) for name, part in self.parts().items()
        }
