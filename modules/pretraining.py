"""The base of learners that train an encoder by decoding sensors from it."""

from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase
from torch import Tensor

from modules.nn.encoder import Encoder
from modules.offline import OfflineLearner, Streams
from modules.part import Part
from vtdata.datamodule import DataModule
from vtdata.errors import InputError, require


class Pretraining(OfflineLearner):
    """Minimises each sensor's squared error. Subclasses implement `build`, `pose` and `predict`.

    Args:
        weights: The weight of each sensor's mean squared error, in normalised units. Others get 1.
        options: Those of `OfflineLearner`, such as `sensors` and `lr`.
    """

    encoder: Encoder

    def __init__(self, weights: dict[str, float] | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.weights = weights or {}
        for name, weight in self.weights.items():
            require(weight >= 0, f"the weight of {name} must not be negative, but is {weight}")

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

    def meet(self, data: DataModule) -> None:
        data.train.schema.sensors.select(self.weights)
        super().meet(data)
        self.encoder.normaliser.fit(self.sample())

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
