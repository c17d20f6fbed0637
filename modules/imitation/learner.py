"""Trains Diffusion Policy on demonstrations."""

from copy import deepcopy
from typing import Any

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from modules.imitation.actions import Actions, ActionsFactory
from modules.imitation.augmentation import random_shift
from modules.imitation.diffusion import Diffusion, DiffusionFactory
from modules.imitation.policy import DiffusionPolicy
from modules.nn.cnn import CNNEncoder
from modules.nn.encoder import Encoder, EncoderFactory
from modules.offline import OfflineLearner, Streams
from modules.part import Part
from vtdata.errors import require, require_positive
from vtdata.schema import Schema
from vtdata.window import Window


class DiffusionLearner(OfflineLearner):
    """Learns to draw the demonstrated chunk of actions, given an observation.

    The data's `window` says how many readings are observed and how many actions predicted. Past an
    episode's end, an absolute action is learned as held, and a delta is left out of the loss.

    Args:
        encoder: Any encoder. By default, a `CNNEncoder`.
        diffusion: The U-Net and its schedule.
        actions: How actions are normalised, and which are relative.
        context: The size of the vector that the tokens are mapped to.
        execute: How many of a chunk's actions are taken before the next is drawn.
        shift: By how many pixels each way cameras' pictures are moved at random in training.
        noise: By sensor, the deviation of Gaussian noise added in training, in its raw units.
        ema: The greatest decay of the weights' moving average, which is what gets frozen.
        options: Those of `OfflineLearner`, such as `sensors` and `lr`.
    """

    def __init__(
        self,
        encoder: EncoderFactory | None = None,
        diffusion: DiffusionFactory = Diffusion,
        actions: ActionsFactory = Actions,
        context: int = 128,
        execute: int = 8,
        shift: int = 0,
        noise: dict[str, float] | None = None,
        ema: float = 0.9999,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.noise = noise or {}
        require_positive(context=context, execute=execute)
        require_positive(**{f"the noise of {name}": x for name, x in self.noise.items()})
        require(shift >= 0, f"shift must not be negative, but is {shift}")
        require(0 <= ema < 1, f"ema must be at least 0 and below 1, not {ema}")
        self.make_encoder = encoder or CNNEncoder
        self.make_diffusion, self.make_actions = diffusion, actions
        self.context, self.execute, self.shift, self.ema = context, execute, shift, ema

    def build(self, sensors: Schema, window: Window, sample: TensorDictBase) -> None:
        streams = self.data.train.schema
        require(
            "action" in streams and "action" in window.horizon,
            "the data needs an `action`, and a window such as {horizon: {action: 16}}",
        )
        for name, stream in sensors.select(self.noise).items():
            require(stream.dtype.startswith("float"), f"noise is for floats, which {name} is not")
        history = {name: n for name, n in window.history.items() if name in sensors}
        encoder = self.make_encoder(sensors, Window(history, {"action": window.horizon["action"]}))
        encoder.normaliser.fit(sample)
        schema, readings = streams.select([*sensors, "action"]), {x: sample[x] for x in sensors}
        self.policy = self.make_policy(schema, encoder, sample["action"], readings)
        self.policy.diffusion.fit(self.policy.target(sample["action"], readings))
        self.average = deepcopy(self.policy).requires_grad_(False)
        pairs = zip(self.average.parameters(), self.policy.parameters(), strict=True)
        self._averages, self._weights = zip(*(x for x in pairs if x[1].requires_grad), strict=True)

    def make_policy(
        self, schema: Schema, encoder: Encoder, chunks: Tensor, readings: Streams
    ) -> DiffusionPolicy:
        """The policy, with its actions' statistics taken from these raw demonstrations."""
        actions = self.make_actions(schema)
        actions.fit(chunks, actions.origin(readings))
        diffusion = self.make_diffusion(tuple(chunks.shape[1:]), self.context)
        return DiffusionPolicy(schema, encoder, actions, diffusion, self.execute)

    def pose(self, batch: TensorDictBase) -> tuple[Streams, Tensor, Tensor | None]:
        """The readings, what the diffusion should draw, and which of its steps count."""
        readings = {name: batch[name] for name in self.policy.encoder.schema}
        if self.training:
            readings = self.augment(readings)
        with torch.no_grad():
            target = self.policy.target(batch["action"], readings)
        meaning = self.policy.schema["action"].meaning
        masked = meaning and meaning.mode == "delta" and target.shape == batch["action"].shape
        return readings, target, ~batch["pad", "action"] if masked else None

    def augment(self, readings: Streams) -> Streams:
        cameras = self.policy.schema.of_kind("image") if self.shift else ()
        shifted = {name: random_shift(readings[name], self.shift) for name in cameras}
        noisy = {x: torch.normal(readings[x], sigma) for x, sigma in self.noise.items()}
        return readings | shifted | noisy

    def errors(self, readings: Streams, target: Tensor, counted: Tensor | None) -> Streams:
        policy = self.policy if self.training else self.average
        errors = policy.diffusion.errors(target, policy.context(readings))
        loss = errors.mean() if counted is None else (errors * counted).sum() / counted.sum()
        return {"loss": loss}

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        decay = min(self.ema, 1 - (1 + self.global_step) ** -0.75)  # short memory at first
        super().optimizer_step(*args, **kwargs)
        with torch.no_grad():
            torch._foreach_lerp_(self._averages, self._weights, 1 - decay)

    def parts(self) -> dict[str, Part]:
        return {"policy": self.average, "encoder": self.average.encoder}

    def networks(self) -> dict[str, nn.Module]:
        return {"encoder": self.policy.encoder, "unet": self.policy.diffusion.unet}
