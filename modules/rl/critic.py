"""Values of states and of actions."""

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


class StateValue(nn.Module):
    """V, `(B,)`, from tokens and the episode's last few rewards `(B, rewards)`.

    A shaped reward says exactly how near the goal a state is, which pixels say only roughly. No
    action depends on it, so it takes noise out of the advantages and puts no bias in.
    """

    octaves: Tensor

    def __init__(self, bridge: Bridge, hidden: Sequence[int], rewards: int) -> None:
        super().__init__()
        self.bridge = bridge
        self.register_buffer("octaves", 2.0 ** torch.arange(9), persistent=False)
        self.mlp = mlp(bridge.features + rewards * (1 + 2 * len(self.octaves)), hidden, 1)

    def forward(self, tokens: Tensor, rewards: Tensor) -> Tensor:
        level = rewards.asinh()
        phase = (level[..., None] * self.octaves).flatten(1)  # so that small differences show
        return self.mlp(torch.cat([self.bridge(tokens), level, phase.sin(), phase.cos()], 1))[:, 0]


def ranks(x: Tensor, shares: Tensor) -> Tensor:
    """Each value's place among `(B,)` that count by `shares`, with mean 0 and spread about 1."""
    return ((x[:, None] - x).sign() * shares).sum(1) * 3**0.5


class RewardRank(nn.Module):
    """The error of telling, from tokens alone, how a step's last reward ranks in its minibatch.

    Ranks spread out where steps crowd, which is near the goal, so the encoder must learn to see
    small differences there.
    """

    def __init__(self, bridge: Bridge, hidden: Sequence[int]) -> None:
        super().__init__()
        self.bridge, self.mlp = bridge, mlp(bridge.features, hidden, 1)

    def forward(self, tokens: Tensor, reward: Tensor, rewarded: Tensor) -> Tensor:
        """`rewarded` is false for an episode's first observation, which follows no reward."""
        guess, shares = self.mlp(self.bridge(tokens))[:, 0], rewarded / rewarded.sum().clamp(min=1)
        errors = nn.functional.smooth_l1_loss(
            guess, ranks(reward, shares), reduction="none", beta=0.3
        )
        return (errors * shares).sum()
