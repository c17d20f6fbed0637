"""The base of learners that train an encoder by decoding sensors from it."""

import math
from typing import Any, Literal

import numpy as np
import torch
from tensordict import TensorDictBase
from torch import Tensor

from modules.acceleration import compiled
from modules.learner import Learner
from modules.nn.encoder import Encoder
from modules.part import Part
from vtdata.datamodule import DataModule
from vtdata.errors import InputError, require, require_positive
from vtdata.schema import Schema
from vtdata.window import Window

Streams = dict[str, Tensor]


class Pretraining(Learner):
    """Minimises each sensor's squared error. Subclasses implement `build`, `pose` and `predict`.

    Args:
        sensors: Those to learn from. By default, all that the data has.
        weights: The weight of each sensor's mean squared error, in normalised units. Others get 1.
        lr: The peak learning rate.
        warmup: The updates over which it rises.
        schedule: Its course after that. Only `constant` lets a finished fit be extended.
        compile: Whether to use `torch.compile`. By default, where it works and repays its time.
    """

    encoder: Encoder

    def __init__(
        self,
        sensors: list[str] | None = None,
        weights: dict[str, float] | None = None,
        lr: float = 3e-4,
        warmup: int = 100,
        schedule: Literal["constant", "cosine"] = "constant",
        compile: bool | None = None,
    ) -> None:
        super().__init__()
        require(sensors != [], "sensors is an empty list")
        require_positive(lr=lr, warmup=warmup)
        self.sensors, self.weights, self._compile = sensors, weights or {}, compile
        for name, weight in self.weights.items():
            require(weight >= 0, f"the weight of {name} must not be negative, but is {weight}")
        self.lr, self.warmup, self.schedule = lr, warmup, schedule
        self.extendable = schedule == "constant"

    def build(self, sensors: Schema, window: Window, sample: TensorDictBase) -> None:
        """Make `encoder` and the other networks. `sample` holds raw steps, for statistics."""
        raise NotImplementedError

    def pose(self, batch: TensorDictBase) -> tuple[Streams, Streams, Tensor]:
        """The problem that a batch poses: what is given, what to predict, and a random draw."""
        raise NotImplementedError

    def predict(self, given: Streams, draw: Tensor) -> Streams:
        """The normalised target, from raw readings."""
        raise NotImplementedError

    def forecast(self, batch: TensorDictBase) -> Streams:
        """The next observation, normalised, from all of the present one."""
        raise InputError(f"{type(self).__name__} does not forecast")

    def errors(self, given: Streams, target: Streams, draw: Tensor) -> Streams:
        """The `loss`, and its terms for the logs."""
        return self.squared_errors(self.predict(given, draw), target)

    def squared_errors(self, predicted: Streams, target: Streams) -> Streams:
        """Each sensor's mean squared error, and their weighted sum as `loss`."""
        errors = {
            name: (predicted[name] - truth).square().mean()
            for name, truth in self.encoder.normalise(target).items()
        }
        loss = torch.stack([self.weights.get(name, 1) * x for name, x in errors.items()]).sum()
        return {f"{name}_error": x.detach() for name, x in errors.items()} | {"loss": loss}

    def setup(self, stage: str) -> None:
        if hasattr(self, "encoder"):  # validating after a fit must not start afresh
            return
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, DataModule):
            raise InputError("pretraining needs `data`, with a `dataset`")
        self.meet(data)

    def meet(self, data: DataModule) -> None:
        """Build the networks for the data, and fit the normaliser to its training episodes."""
        self.data, self.provenance = data, data.train.provenance
        offered = data.train.schema.sensors
        offered.select(self.weights)
        sample = data.sample(2048)
        self.build(offered.select(self.sensors or offered), data.train.window, sample)
        self.encoder.normaliser.fit(sample)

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

    def parts(self) -> dict[str, Part]:
        return {"encoder": self.encoder}

    @torch.no_grad()
    def pictures(self) -> dict[str, np.ndarray]:
        given, target, draw = self.pose(self.data.sample(10, True).to(self.device))
        predicted, pictures = self.predict(given, draw), {}
        for name, stream in self.encoder.schema.items():
            if stream.is_picture and stream.dtype == "uint8":
                guess = self.encoder.normaliser.inverse(name, predicted[name]).clamp(0, 255).byte()
                rows = torch.stack([given[name], guess, target[name]])
                rows = rows.reshape(3, len(guess), -1, *stream.shape)[:, :, -1]  # the latest frame
                pictures[f"{name}, observed above predicted above true"] = rows.cpu().numpy()
        return pictures
