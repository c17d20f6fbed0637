"""MSDP's representation learning (§4.2)."""

import math
from collections.abc import Callable
from typing import Any, Literal

import torch
from tensordict import TensorDictBase
from torch import Tensor

from modules.msdp.residual import FromLatest
from modules.nn.masking import Decoder, choose_visible, vision_tokens
from modules.nn.multisensory import MultisensoryEncoder
from modules.nn.normaliser import Normaliser
from modules.pretraining import Pretraining, Streams
from vtdata.errors import require, require_positive
from vtdata.schema import Schema
from vtdata.window import Window


class MaskedPretraining(Pretraining):
    """Masked autoencoding over all sensors: MSDP-P predicts ‖O_{t+1} − Φ(O_t, A_t)‖², and MSDP-R
    reconstructs ‖O_t − Φ(O_t)‖².

    Args:
        encoder: Built from the dataset's schema.
        target: `next` for MSDP-P, `current` for MSDP-R.
        mask_ratio: The share of tokens that the encoder does not see.
        decoder_depth: The decoder's layers.
        unmasked: The share of batches with no mask. With only a few tokens, it is what lets the
            encoder meet them together.
        residual: Whether a visible sensor of one token is predicted as a change from its latest
            reading, which carries over to places that a few recordings never reached.
        options: Those of `Pretraining`, such as `sensors`, `weights` and `lr`.
    """

    encoder: MultisensoryEncoder
    is_vision: Tensor

    def __init__(
        self,
        encoder: Callable[[Schema, Window], MultisensoryEncoder] = MultisensoryEncoder,
        target: Literal["next", "current"] = "next",
        mask_ratio: float = 0.7,
        decoder_depth: int = 1,
        unmasked: float = 0.0,
        residual: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        require(0 <= mask_ratio < 1, f"mask_ratio must be from 0 to below 1, not {mask_ratio}")
        require(0 <= unmasked <= 1, f"unmasked must be from 0 to 1, not {unmasked}")
        require_positive(decoder_depth=decoder_depth)
        self._make_encoder, self._decoder_depth = encoder, decoder_depth
        require(target == "next" or not residual, "residual needs target: next")
        self.target, self.mask_ratio = target, mask_ratio
        self.unmasked, self.residual = unmasked, residual

    def build(self, sensors: Schema, window: Window, sample: TensorDictBase) -> None:
        actions = Schema({})
        if self.target == "next":
            require(self.data.train.transitions, "target: next needs data with `transitions: true`")
            actions = self.data.train.schema.of_kind("action")
        self.encoder = self._make_encoder(sensors, window)
        self.action_normaliser = Normaliser(actions)
        self.action_normaliser.fit(sample)
        action_size = sum(map(math.prod, window.shapes(actions).values()))
        self.decoder = Decoder(self.encoder, self._decoder_depth, action_size)
        self.change = FromLatest(self.encoder, sample) if self.residual else None
        self.register_buffer("is_vision", vision_tokens(self.encoder), persistent=False)

    def pose(self, batch: TensorDictBase) -> tuple[Streams, Streams, Tensor]:
        given = {
            name: batch[name] for name in (*self.encoder.schema, *self.action_normaliser.schema)
        }
        source = batch["next"] if self.target == "next" else batch
        target = {name: source[name] for name in self.encoder.schema}
        ratio = 0 if self.unmasked and torch.rand(()) < self.unmasked else self.mask_ratio
        return given, target, choose_visible(len(batch), self.is_vision, ratio)

    def forecast(self, batch: TensorDictBase) -> Streams:
        require(self.target == "next", "only a model with `target: next` forecasts")
        return self.predict(self.pose(batch)[0], choose_visible(len(batch), self.is_vision, 0))

    def predict(self, given: Streams, visible: Tensor) -> Streams:
        """Φ: the normalised target, from the `visible` tokens of raw readings and the action."""
        inputs = self.encoder.normalise(given)
        latent = self.encoder.encode_visible(inputs, visible)
        actions = [
            self.action_normaliser(name, given[name]).reshape(len(latent), -1)
            for name in self.action_normaliser.schema
        ]
        action = torch.cat(actions, dim=1) if actions else None
        predicted = self.decoder(latent, visible, torch.cat(list(self.encoder.positions)), action)
        if self.change is None:
            return predicted
        return self.change(predicted, inputs, visible, self.encoder.token_streams(inputs))
