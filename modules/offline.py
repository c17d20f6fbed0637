"""The base of learners that fit to a dataset."""

import math
from typing import Any, Literal

import torch
from tensordict import TensorDictBase
from torch import Tensor

from modules.acceleration import compiled
from modules.learner import Learner
from vtdata.datamodule import DataModule
from vtdata.errors import InputError, require, require_positive
from vtdata.schema import Schema
from vtdata.window import Window

Streams = dict[str, Tensor]


class OfflineLearner(Learner):
    """Minimises a loss by AdamW. Subclasses implement `build`, `pose` and `errors`.

    Args:
        sensors: Those to learn from. By default, all that the data has.
        lr: The peak learning rate.
        warmup: The updates over which it rises.
        schedule: Its course after that. Only `constant` lets a finished fit be extended.
        compile: Whether to use `torch.compile`. By default, where it works and repays its time.
    """

    def __init__(
        self,
        sensors: list[str] | None = None,
        lr: float = 3e-4,
        warmup: int = 100,
        schedule: Literal["constant", "cosine"] = "constant",
        compile: bool | None = None,
    ) -> None:
        super().__init__()
        require(sensors != [], "sensors is an empty list")
        require_positive(lr=lr, warmup=warmup)
        self.sensors, self._compile = sensors, compile
        self.lr, self.warmup, self.schedule = lr, warmup, schedule
        self.extendable = schedule == "constant"

    def build(self, sensors: Schema, window: Window, sample: TensorDictBase) -> None:
        """Make the networks. `sample` holds raw steps, for statistics."""
        raise NotImplementedError

    def pose(self, batch: TensorDictBase) -> tuple[Any, ...]:
        """The problem that a batch poses, as the arguments of `errors`. It is never compiled."""
        raise NotImplementedError

    def errors(self, *problem: Any, **named: Any) -> Streams:
        """The `loss`, and its terms for the logs."""
        raise NotImplementedError

    def setup(self, stage: str) -> None:
        if hasattr(self, "data"):  # validating after a fit must not start afresh
            return
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, DataModule):
            raise InputError(f"{type(self).__name__} needs `data`, with a `dataset`")
        self.meet(data)

    def meet(self, data: DataModule) -> None:
        """Build the networks for the data, with the statistics of its training episodes."""
        self.data, self.provenance = data, data.train.provenance
        offered = data.train.schema.sensors
        self.build(offered.select(self.sensors or offered), data.train.window, self.sample())

    def sample(self) -> TensorDictBase:
        """The raw training steps from which statistics are taken."""
        return self.data.sample(2048)

    def on_train_start(self) -> None:
        done, total, _ = self.progress()
        self._errors = compiled(self.errors, self._compile, pays=total - done >= 10_000)

    def training_step(self, batch: TensorDictBase) -> Tensor:
        errors = self._errors(*self.pose(batch))
        self.log_if_due(errors)
        return errors["loss"]

    def validation_step(self, batch: TensorDictBase) -> None:
        errors = {f"val_{name}": x for name, x in self.errors(*self.pose(batch)).items()}
        self.log_dict(errors, batch_size=len(batch), sync_dist=True)

    def configure_optimizers(self) -> Any:
        total = self.trainer.estimated_stepping_batches

        def factor(step: int) -> float:
            decay = (1 + math.cos(math.pi * step / total)) / 2 if self.schedule == "cosine" else 1
            return min(1, (step + 1) / self.warmup) * decay

        fused = not self.trainer.gradient_clip_val  # Lightning cannot clip for a fused optimiser
        optimizer = torch.optim.AdamW(self.parameters(), self.lr, betas=(0.9, 0.95), fused=fused)
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]
