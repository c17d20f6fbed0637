"""Action values."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from modules.nn.bridges import Bridge
from modules.nn.mlp import mlp
from modules.nn.normaliser import Whiten


def follower(slow: nn.Module, fast: nn.Module) -> Callable[[float], None]:
    """A function that moves one network's weights a share of the way to another's."""
    behind, ahead = ([weight.detach() for weight in net.parameters()] for net in (slow, fast))
    return lambda share: torch._foreach_lerp_(behind, ahead, share)


class TwinQ(nn.Module):
    """Two estimates of Q, `(2, B)`, from a state's features and an action."""

    def __init__(self, features: int, actions: int, hidden: Sequence[int], norm: bool) -> None:
        super().__init__()
        self.twins = nn.ModuleList(mlp(features + actions, hidden, 1, norm) for _ in range(2))

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        x = torch.cat([features, action], dim=-1)
        return torch.stack([twin(x)[:, 0] for twin in self.twins])


class Critic(nn.Module):
    """A bridge from tokens to features, which only the critic's own loss trains, and twin Qs.

    A bridge with no weights cannot adapt its output, so that is whitened, as the actor's is.
    """

    def __init__(self, bridge: Bridge, actions: int, hidden: Sequence[int], norm: bool) -> None:
        super().__init__()
        self.bridge, self.q = bridge, TwinQ(bridge.features, actions, hidden, norm)
        self.whiten = None if list(bridge.parameters()) else Whiten(bridge.features)

    def features(self, tokens: Tensor) -> Tensor:
        features = self.bridge(tokens)
        return features if self.whiten is None else self.whiten(features)

    def forward(self, tokens: Tensor, action: Tensor) -> Tensor:
        return self.q(self.features(tokens), action)

    def judge(self, features: Tensor, action: Tensor) -> Tensor:
        """The lower Q, `(B,)`, with a gradient for the action alone."""
        weights = {name: weight.detach() for name, weight in self.q.named_parameters()}
        return torch.func.functional_call(self.q, weights, (features.detach(), action)).amin(0)
