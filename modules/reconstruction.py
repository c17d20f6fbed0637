"""Pretrains an encoder with one fused latent as an autoencoder."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from tensordict import TensorDictBase
from torch import Tensor

from modules.nn.decoders import LatentDecoder
from modules.nn.fusion import FusionEncoder
from modules.pretraining import Pretraining, Streams
from vtdata.errors import require, require_positive
from vtdata.schema import Schema
from vtdata.window import Window


class Reconstruction(Pretraining):
    """Decodes every sensor's present reading from the latent, with no masking.

    Args:
        encoder: Built from the dataset's schema.
        kl: For a latent that is a distribution, the weight of its divergence from N(0, I).
        decoder_hidden: The hidden size of the decoder's MLPs.
        decoder_channels: The layers of its deconvolutional networks, from the coarsest.
        options: Those of `Pretraining`, such as `sensors`, `weights` and `lr`.
    """

    encoder: FusionEncoder

    def __init__(
        self,
        encoder: Callable[[Schema, Window], FusionEncoder],
        kl: float = 0.0,
        decoder_hidden: int = 256,
        decoder_channels: Sequence[int] = (128, 64, 32, 16),
        **options: Any,
    ) -> None:
        super().__init__(**options)
        require(kl >= 0, f"kl must not be negative, but is {kl}")
        require(len(decoder_channels) > 0, "decoder_channels is an empty list")
        require_positive(decoder_hidden=decoder_hidden, decoder_channels=min(decoder_channels))
        self._make_encoder, self.kl = encoder, kl
        self._decoder_sizes = decoder_hidden, decoder_channels

    def build(self, sensors: Schema, window: Window, sample: TensorDictBase) -> None:
        self.encoder = self._make_encoder(sensors, window)
        self.decoder = LatentDecoder(sensors, window, self.encoder.width, *self._decoder_sizes)

    def pose(self, batch: TensorDictBase) -> tuple[Streams, Streams, Tensor]:
        readings = {name: batch[name] for name in self.encoder.schema}
        return readings, readings, torch.randn(len(batch), self.encoder.width, device=self.device)

    def predict(self, given: Streams, noise: Tensor) -> Streams:
        return self.decoder(self.encoder.sample(self.encoder.normalise(given), noise)[0])

    def errors(self, given: Streams, target: Streams, noise: Tensor) -> Streams:
        latent, divergence = self.encoder.sample(self.encoder.normalise(given), noise)
        errors = self.squared_errors(self.decoder(latent), target)
        if divergence is None:
            return errors
        return errors | {"kl": divergence.detach(), "loss": errors["loss"] + self.kl * divergence}
