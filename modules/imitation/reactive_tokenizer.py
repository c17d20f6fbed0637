"""Reactive Diffusion Policy's asymmetric tokenizer (Xue et al., 2025), and its training."""

import math
from typing import Any

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from modules.imitation.actions import Actions, ActionsFactory
from modules.nn.encoder import Readings
from modules.nn.mlp import ExactLinear
from modules.nn.normaliser import Normaliser
from modules.nn.unet import Convolution
from modules.offline import OfflineLearner, Streams
from modules.part import Part
from vtdata.errors import require, require_positive
from vtdata.schema import Schema
from vtdata.window import Window

SHRINK = 4  # actions for each latent step


class Principal(nn.Module):
    """The scores `(..., count)` of vectors' first principal components, of about unit spread."""

    mean: Tensor
    axes: Tensor

    def __init__(self, size: int, count: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("axes", torch.eye(size, min(size, count)))

    def fit(self, sample: Tensor) -> None:
        count = min(len(sample), self.axes.shape[1])
        self.mean.copy_(sample.mean(0))
        _, lengths, axes = torch.pca_lowrank(sample, count)
        spreads = lengths / len(sample) ** 0.5
        self.axes.zero_()[:, :count] = axes / (spreads + 0.05 * spreads[0] + 1e-6)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) @ self.axes


class ChunkTokenizer(Part):
    """Encodes a chunk from its actions alone, and decodes it a step at a time with fast readings.

    So the latents hold what can be planned, and the decoder adds what must be felt.

    Args:
        schema: The fast sensors.
        actions: How actions are normalised.
        horizon: A chunk's length, which is a multiple of four.
        latent: The size of each of its `horizon / 4` latent steps.
        width: That of the encoder's convolutions.
        units: The size of the GRU's state.
        components: To how many principal components each sensor's reading is reduced.
    """

    def __init__(
        self,
        schema: Schema,
        actions: Actions,
        horizon: int,
        latent: int,
        width: int,
        units: int,
        components: int,
    ) -> None:
        super().__init__()
        require_positive(latent=latent, width=width, units=units, components=components)
        require(horizon % SHRINK == 0, f"a chunk must be a multiple of 4 actions, not {horizon}")
        self.schema, self.actions, self.horizon, self.units = schema, actions, horizon, units
        self.shape = horizon // SHRINK, latent
        self.normaliser = Normaliser(schema)
        sizes = [math.prod(stream.shape) for stream in schema.values()]
        self.reduce = nn.ModuleList(Principal(size, components) for size in sizes)
        self.encoder = nn.Sequential(
            Convolution(actions.size, width, horizon, 5, stride=2),
            nn.SiLU(),
            Convolution(width, width, horizon // 2, 5, stride=2),
            nn.SiLU(),
            ExactLinear(width, 2 * latent),
        )
        felt = sum(min(size, components) for size in sizes)
        self.gru = nn.GRU(math.prod(self.shape) + felt, units, batch_first=True)
        self.head = ExactLinear(units, actions.size)

    def fit(self, sample: Readings) -> None:
        """Take the statistics of raw fast readings `(B, T, ...)`."""
        self.normaliser.fit(sample)  # type: ignore[arg-type]
        for reduce, x in zip(self.reduce, self._flat(sample), strict=True):
            reduce.fit(x.flatten(0, 1))  # type: ignore[operator]

    def feel(self, readings: Readings) -> Tensor:
        """Raw fast readings `(B, T, ...)` → `(B, T, F)`"""
        pairs = zip(self.reduce, self._flat(readings), strict=True)
        return torch.cat([reduce(x) for reduce, x in pairs], dim=2)

    def encode(self, chunks: Tensor) -> tuple[Tensor, Tensor]:
        """Normalised chunks `(B, H, A)` → the latents' mean and log variance `(B, H / 4, Z)`."""
        mean, log_variance = self.encoder(chunks).chunk(2, dim=2)
        return mean, log_variance - 6  # it starts as nearly a plain autoencoder

    def decode(
        self, latents: Tensor, felt: Tensor, state: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """A normalised action `(B, T, A)` for each of `felt`, and the state `(1, B, units)`."""
        plan = latents.flatten(1)[:, None].expand(-1, felt.shape[1], -1)
        states, last = self.gru(torch.cat([plan, felt], dim=2), state)
        return self.head(states), last

    def _flat(self, readings: Readings) -> list[Tensor]:
        raw = {x: torch.as_tensor(readings[x], device=self.head.bias.device) for x in self.schema}
        return [self.normaliser(name, x).reshape(*x.shape[:2], -1) for name, x in raw.items()]


class TokenizerLearner(OfflineLearner):
    """Minimises L1 + `kl` · KL. The frozen part `encoder` is the tokenizer.

    The fast sensors are those to which the data's window gives a horizon. It must span the same
    time as the action's: 48 readings at 60 Hz for 8 actions at 10 Hz.

    Args:
        actions: How actions are normalised, and which are relative.
        latent: The size of a latent step.
        width: That of the encoder's convolutions.
        units: The size of the GRU's state.
        components: To how many principal components each fast reading is reduced.
        kl: The weight of the latents' divergence from a standard normal.
        options: Those of `OfflineLearner`, such as `lr`.
    """

    def __init__(
        self,
        actions: ActionsFactory = Actions,
        latent: int = 4,
        width: int = 32,
        units: int = 32,
        components: int = 15,
        kl: float = 1e-6,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        require(kl >= 0, f"kl must not be negative, but is {kl}")
        self.make_actions, self.sizes, self.kl = actions, (latent, width, units, components), kl

    def build(self, sensors: Schema, window: Window, sample: TensorDictBase) -> None:
        fast = sensors.select(name for name in sensors if name in window.horizon)
        horizon = window.horizon.get("action", 0)
        require(
            horizon > 0 and len(fast) > 0 and all(window.horizon[x] % horizon == 0 for x in fast),
            "the window needs a horizon for `action`, and a multiple of it for each fast sensor",
        )
        streams = self.data.train.schema
        for name, stream in fast.items():
            if stream.rate and (rate := streams["action"].rate):
                due = horizon * max(1, round(stream.rate / rate))
                given = window.horizon[name]
                require(given == due, f"{horizon} actions span {due} of {name}, not {given}")
        actions = self.make_actions(streams)
        actions.fit(sample["action"], actions.origin(sample))
        self.tokenizer = ChunkTokenizer(fast, actions, horizon, *self.sizes)
        self.tokenizer.fit({name: sample[name][:, :1] for name in fast})

    def pose(self, batch: TensorDictBase) -> tuple[Tensor, Streams]:
        tokenizer, actions = self.tokenizer, self.tokenizer.actions
        fast = {
            x: batch[x].unflatten(1, (tokenizer.horizon, -1))[:, :, 0] for x in tokenizer.schema
        }
        return actions.encode(batch["action"], actions.origin(batch)), fast

    def errors(self, chunks: Tensor, fast: Streams) -> Streams:
        with torch.autocast(self.device.type, enabled=False):  # a small GRU is faster without
            mean, log_variance = self.tokenizer.encode(chunks)
            latents = mean + (log_variance / 2).exp() * torch.randn_like(mean)
            decoded, _ = self.tokenizer.decode(latents, self.tokenizer.feel(fast))
        l1 = (decoded - chunks).abs().mean()
        kl = (mean.square() + log_variance.exp() - log_variance - 1).sum((1, 2)).mean() / 2
        return {"loss": l1 + self.kl * kl, "l1": l1.detach(), "kl": kl.detach()}

    def parts(self) -> dict[str, Part]:
        return {"encoder": self.tokenizer}

    def networks(self) -> dict[str, nn.Module]:
        return {"tokenizer": self.tokenizer}
