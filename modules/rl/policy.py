"""Actors, and the policy that one forms with an encoder."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from modules.acting import Acting, Memoryless, Runner
from modules.nn.bridges import Bridge
from modules.nn.encoder import Encoder, Readings
from modules.nn.mlp import mlp
from modules.nn.normaliser import Whiten
from modules.part import Part
from vtdata.schema import Schema

LOG_STD_RANGE = (-5.0, 2.0)


def gaussian_log_density(noise: Tensor, log_std: Tensor) -> Tensor:
    """Of each component, at `noise` standard deviations from the mean."""
    return -noise.square() / 2 - log_std - math.log(2 * math.pi) / 2


class GaussianActor(Part):
    """Maps tokens `(B, N, D)` to a Gaussian that tanh squashes into [-1, 1]."""

    def __init__(self, bridge: Bridge, actions: int, hidden: Sequence[int] = (256, 256)) -> None:
        super().__init__()
        self.bridge, self.actions = bridge, actions
        self.whiten = Whiten(bridge.features)
        self.mlp = mlp(bridge.features, hidden, 2 * actions)

    def forward(self, tokens: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The action `(B, A)` for standard normal `noise`, and its log density `(B,)`.

        Zero noise gives the mean action.
        """
        mean, log_std = self.mlp(self.whiten(self.bridge(tokens))).chunk(2, dim=-1)
        log_std = log_std.clamp(*LOG_STD_RANGE)
        raw = mean + log_std.exp() * noise
        gaussian = gaussian_log_density(noise, log_std)
        squash = 2 * (math.log(2) - raw - nn.functional.softplus(-2 * raw))  # log(1 - tanh²)
        return raw.tanh(), (gaussian - squash).sum(-1)


class ClippedActor(Part):
    """Maps tokens to the mean of a Gaussian whose spread is one learned vector, as PPO's is."""

    def __init__(
        self, bridge: Bridge, actions: int, hidden: Sequence[int] = (256, 256), noise: float = 1.0
    ) -> None:
        super().__init__()
        self.bridge, self.actions = bridge, actions
        self.mlp = mlp(bridge.features, hidden, actions)
        self.log_std = nn.Parameter(torch.full((actions,), math.log(noise)))
        for weights in self.mlp[-1].parameters():  # so that the first policy is the noise alone
            weights.detach().mul_(0.01)

    def mean(self, tokens: Tensor) -> Tensor:
        return self.mlp(self.bridge(tokens))

    def log_prob(self, mean: Tensor, action: Tensor) -> Tensor:
        """The log density `(B,)` of actions that are not yet clipped."""
        return gaussian_log_density((action - mean) / self.log_std.exp(), self.log_std).sum(-1)

    def forward(self, tokens: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """As `GaussianActor`'s, but clipped into [-1, 1]. The density is that before clipping."""
        action = self.mean(tokens) + self.log_std.exp() * noise
        return action.clamp(-1, 1), gaussian_log_density(noise, self.log_std).sum(-1)


class NoisyActor(Part):
    """Maps tokens to one action. Its learner sets `std`, the deviation of the noise on it."""

    std: Tensor

    def __init__(self, bridge: Bridge, actions: int, hidden: Sequence[int] = (256, 256)) -> None:
        super().__init__()
        self.bridge, self.actions = bridge, actions
        self.mlp = mlp(bridge.features, hidden, actions)
        self.register_buffer("std", torch.ones(()))

    def smoothed(self, tokens: Tensor, noise: Tensor, clip: float) -> Tensor:
        """The action plus clip(`std` · noise), kept in [-1, 1] with no loss of gradient."""
        action = self.mlp(self.bridge(tokens)).tanh() + (self.std * noise).clamp(-clip, clip)
        return action.detach().clamp(-1, 1) + (action - action.detach())

    def forward(self, tokens: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """As `ClippedActor`'s."""
        log_density = gaussian_log_density(noise, self.std.log()).sum(-1)
        return self.smoothed(tokens, noise, math.inf), log_density


class Policy(Acting):
    """Raw readings in, actions out.

    Attributes:
        critic_bridge: How its critic read the tokens, for pictures. Acting does not use it.
    """

    def __init__(
        self,
        schema: Schema,
        encoder: Encoder,
        actor: GaussianActor | ClippedActor | NoisyActor,
        critic_bridge: Bridge | None = None,
        repeat: int = 1,
    ) -> None:
        super().__init__()
        self.repeat = repeat
        self.schema, self.window, self.encoder, self.actor = schema, encoder.window, encoder, actor
        self.critic_bridge = critic_bridge

    def forward(self, readings: Readings, sample: bool = False) -> Tensor:
        """The mean action, or a sampled one, for one observation or for a batch of them."""
        batch, single = self.batched(readings)
        tokens = self.encoder(batch).values
        noise = torch.zeros(len(tokens), self.actor.actions, device=tokens.device)
        action, _ = self.actor(tokens, noise.normal_() if sample else noise)
        return action[0] if single else action

    def runner(self, episodes: int = 1) -> Runner:
        return Memoryless(self)

    def other_runners(self, episodes: int = 1) -> dict[str, Runner]:
        return {"sampled": Memoryless(partial(self, sample=True))}
