"""Losses that shape an encoder beside the reinforcement learning."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from modules.nn.encoder import Encoder, Tokens
from vtdata.errors import require, require_positive
from vtdata.schema import Schema


class Minibatch(NamedTuple):
    """B steps in random order.

    Attributes:
        inputs: The normalised observations.
        action: `(B, A)`, as sampled, and so not yet clipped to [-1, 1].
        reward: `(B,)`, as scaled for learning.
        episode: `(B,)`, the number of each step's episode.
        step: `(B,)`, how many actions into that episode it is.
        updates: `()`, the gradient updates so far.
    """

    inputs: dict[str, Tensor]
    action: Tensor
    reward: Tensor
    episode: Tensor
    step: Tensor
    updates: Tensor

    def first(self, count: int | None) -> "Minibatch":
        inputs = {name: x[:count] for name, x in self.inputs.items()}
        return Minibatch._make((inputs, *(x[:count] for x in self[1:-1]), self.updates))


class Auxiliary(nn.Module):
    """A loss with weights that are no part of the policy. Subclasses implement `terms`.

    Args:
        encoder: The encoder that it trains.
        schema: The encoder's sensors, and `action`.
        weight: Its weight beside the learner's own loss.
        samples: How many of a minibatch's steps it uses. By default, all.

    Attributes:
        streams: The stream of each of the encoder's tokens.
        width: The size of a token.
    """

    encoder: Encoder

    def __init__(
        self, encoder: Encoder, schema: Schema, weight: float = 1.0, samples: int | None = None
    ) -> None:
        super().__init__()
        require(weight >= 0, f"weight must not be negative, but is {weight}")
        require_positive(samples=1 if samples is None else samples)
        vars(self)["encoder"] = encoder  # not a child, as the learner owns its weights
        self.schema, self.weight, self.samples = schema, weight, samples
        self.streams, self.width = encoder.layout()

    def terms(self, batch: Minibatch, tokens: Tensor) -> dict[str, Tensor]:
        """Named scalars, which are logged and summed. `tokens` is `(B, N, width)`."""
        raise NotImplementedError

    def forward(self, batch: Minibatch, tokens: Tokens) -> dict[str, Tensor]:
        return self.terms(batch.first(self.samples), tokens.values[: self.samples])

    def pictures(self, inputs: dict[str, Tensor]) -> dict[str, np.ndarray]:
        """As `Learner.pictures`, for a few normalised observations."""
        return {}

    def modality(self, tokens: Tensor, kind: str) -> Tensor:
        """The tokens of the sensors of one kind, side by side: `(B, features(kind))`."""
        return torch.stack([tokens[:, i] for i in self._places(kind)], dim=1).flatten(1)

    def features(self, kind: str) -> int:
        return len(self._places(kind)) * self.width

    def _places(self, kind: str) -> list[int]:
        sensors = self.schema.of_kind(kind)
        places = [i for i, stream in enumerate(self.streams) if stream in sensors]
        require(
            bool(places),
            f"{type(self).__name__} needs tokens of a sensor of the kind {kind!r}, but the "
            f"encoder's are of {', '.join(dict.fromkeys(self.streams))}",
        )
        return places


AuxiliaryFactory = Callable[[Encoder, Schema], Auxiliary]
"""An auxiliary loss's class, or in YAML its `class_path` and its other arguments."""
