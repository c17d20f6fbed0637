"""MSDP's representation learning (§4.2)."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from tensordict import TensorDictBase
from torch import Tensor

from modules.acceleration import compiled
from modules.learner import Learner
from modules.msdp.decoder import Decoder, choose_visible
from modules.msdp.encoder import MultisensoryEncoder
from modules.nn.normaliser import Normaliser
from modules.part import Part
from vtdata.datamodule import DataModule
from vtdata.errors import InputError, require, require_positive
from vtdata.schema import Schema
from vtdata.window import Window

Streams = dict[str, Tensor]


class MaskedPretraining(Learner):
    """Masked autoencoding over all sensors: MSDP-P predicts ‖O_{t+1} − Φ(O_t, A_t)‖², and MSDP-R
    reconstructs ‖O_t − Φ(O_t)‖².

    Args:
        encoder: Built from the dataset's schema.
        target: `next` for MSDP-P, `current` for MSDP-R.
        mask_ratio: The share of tokens that the encoder does not see.
        decoder_depth: The decoder's layers.
        weights: The weight of each sensor's mean squared error, in normalised units. Others get 1.
        lr: The peak learning rate.
        warmup: The updates over which it rises.
        schedule: Its course after that. Only `constant` lets a finished fit be extended.
        compile: Whether to use `torch.compile`. By default, where it works and repays its time.
    """

    is_vision: Tensor

    def __init__(
        self,
        encoder: Callable[[Schema, Window], MultisensoryEncoder] = MultisensoryEncoder,
        target: Literal["next", "current"] = "next",
        mask_ratio: float = 0.7,
        decoder_depth: int = 1,
        weights: dict[str, float] | None = None,
        lr: float = 3e-4,
        warmup: int = 100,
        schedule: Literal["constant", "cosine"] = "constant",
        compile: bool | None = None,
    ) -> None:
        super().__init__()
        require(0 <= mask_ratio < 1, f"mask_ratio must be from 0 to below 1, not {mask_ratio}")
        require_positive(decoder_depth=decoder_depth, lr=lr, warmup=warmup)
        self._make_encoder, self._decoder_depth, self._compile = encoder, decoder_depth, compile
        self.target, self.mask_ratio, self.weights = target, mask_ratio, weights or {}
        self.lr, self.warmup, self.schedule = lr, warmup, schedule
        self.extendable = schedule == "constant"

    def setup(self, stage: str) -> None:
        if hasattr(self, "encoder"):  # validating after a fit must not start afresh
            return
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, DataModule):
            raise InputError("pretraining needs `data`, with a `dataset`")
        self.data, schema, window = data, data.train.schema, data.train.window
        self.provenance = data.train.provenance
        schema.sensors.select(self.weights)
        actions = schema.of_kind("action")
        if self.target == "next":
            require(data.train.transitions, "target: next needs data with `transitions: true`")
        else:
            actions = Schema({})

        self.encoder = self._make_encoder(schema.sensors, window)
        self.action_normaliser = Normaliser(actions)
        action_size = sum(map(math.prod, window.shapes(actions).values()))
        self.decoder = Decoder(self.encoder, self._decoder_depth, action_size)
        kinds = [schema[name].kind for name in self.encoder.token_streams(self.encoder.schema)]
        self.register_buffer("is_vision", torch.tensor([kind == "image" for kind in kinds]), False)
        sample = data.sample(2048)
        self.encoder.normaliser.fit(sample)
        self.action_normaliser.fit(sample)

    def predict(self, observation: Streams, visible: Tensor) -> Streams:
        """Φ: the normalised target, from the `visible` tokens of raw readings and the action."""
        embeddings = self.encoder.embed(self.encoder.normalise(observation))
        latent = self.encoder.fuse(embeddings.take_along_dim(visible[..., None], dim=1))
        actions = [
            self.action_normaliser(name, observation[name]).reshape(len(latent), -1)
            for name in self.action_normaliser.schema
        ]
        action = torch.cat(actions, dim=1) if actions else None
        return self.decoder(latent, visible, torch.cat(list(self.encoder.positions)), action)

    def errors(self, observation: Streams, target: Streams, visible: Tensor) -> Streams:
        """Each sensor's mean squared error, and their weighted sum as `loss`."""
        predicted = self.predict(observation, visible)
        errors = {
            name: (predicted[name] - truth).square().mean()
            for name, truth in self.encoder.normalise(target).items()
        }
        loss = torch.stack([self.weights.get(name, 1) * x for name, x in errors.items()]).sum()
        return {f"{name}_error": x.detach() for name, x in errors.items()} | {"loss": loss}

    def on_train_start(self) -> None:
        done, total, _ = self.progress()
        self._errors = compiled(self.errors, self._compile, pays=total - done >= 10_000)

    def training_step(self, batch: TensorDictBase) -> Tensor:
        errors = self._errors(*self._pose(batch))
        self.log_if_due(errors)
        return errors["loss"]

    def validation_step(self, batch: TensorDictBase) -> None:
        errors = {f"val_{name}": x for name, x in self.errors(*self._pose(batch)).items()}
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
        observation, target, visible = self._pose(self.data.sample(10, True).to(self.device))
        predicted, pictures = self.predict(observation, visible), {}
        for name, stream in self.encoder.schema.items():
            if stream.kind == "image" and stream.dtype == "uint8":
                guess = self.encoder.normaliser.inverse(name, predicted[name]).clamp(0, 255).byte()
                rows = torch.stack([observation[name], guess, target[name]])
                rows = rows.reshape(3, len(guess), -1, *stream.shape)[:, :, -1]  # the latest frame
                pictures[f"{name}, observed above predicted above true"] = rows.cpu().numpy()
        return pictures

    def _pose(self, batch: TensorDictBase) -> tuple[Streams, Streams, Tensor]:
        """The problem that a batch poses: what is given, what to predict, and a random mask."""
        given = {
            name: batch[name] for name in (*self.encoder.schema, *self.action_normaliser.schema)
        }
        source = batch["next"] if self.target == "next" else batch
        target = {name: source[name] for name in self.encoder.schema}
        return given, target, choose_visible(len(batch), self.is_vision, self.mask_ratio)
