"""Soft fusion contrastive learning (§3.1), and the time contrastive ablation (§4.4)."""

import torch
from torch import Tensor, nn

from modules.nn.encoder import Encoder
from modules.rl.auxiliary import Auxiliary, Minibatch
from vtdata.errors import require_positive
from vtdata.schema import Schema


def most_similar(keys: Tensor, k: int) -> Tensor:
    """P(i) of Eq. 2 as a mask `(B, B)`: each key's `k` nearest, with itself among them."""
    itself = torch.eye(len(keys), device=keys.device)  # first even among equals, as with no contact
    nearest = (keys @ keys.T + itself).topk(min(k, len(keys)), sorted=False).indices
    return torch.zeros_like(itself, dtype=torch.bool).scatter(1, nearest, True)


def nearby(episode: Tensor, step: Tensor, span: int) -> Tensor:
    """Algorithm 2's mask `(B, B)`: the steps of the same episode within `span` of each."""
    return (episode[:, None] == episode) & ((step[:, None] - step).abs() <= span)


def soft_nce(queries: Tensor, keys: Tensor, positives: Tensor, temperature: float) -> Tensor:
    """Algorithm 1: −log of the softmax's mass on the positives. Both are unit vectors `(B, D)`."""
    logits = queries @ keys.T / temperature
    return (logits.logsumexp(1) - logits.where(positives, -1e9).logsumexp(1)).mean()


def take_turns(
    vision: Tensor, touch: Tensor, updates: Tensor, period: int
) -> tuple[Tensor, Tensor]:
    """Eq. 3: the queries, which learn, and the keys, which are frozen. Vision learns first."""
    visions_turn = updates // period % 2 == 0
    return vision.where(visions_turn, touch), touch.where(visions_turn, vision).detach()


class SoftFusionContrastive(Auxiliary):
    """Draws one modality's embedding towards the other's, of all the steps that are alike there.

    Args:
        encoder: Gives separate tokens for images and for touch.
        schema: Its sensors, and `action`.
        weight: λ
        k: The positives of each step. 1 is conventional cross-modal contrast.
        temperature: τ
        switch_every: T_switch, the updates after which the modalities change places.
        projection: The size of the space in which they are compared.
        samples: How many of a minibatch's steps it uses. By default, all.
    """

    def __init__(
        self,
        encoder: Encoder,
        schema: Schema,
        weight: float = 0.1,
        k: int = 5,
        temperature: float = 0.1,
        switch_every: int = 100,
        projection: int = 1024,
        samples: int | None = None,
    ) -> None:
        super().__init__(encoder, schema, weight, samples)
        require_positive(k=k, temperature=temperature)
        require_positive(switch_every=switch_every, projection=projection)
        self.k, self.temperature, self.switch_every = k, temperature, switch_every
        self.project = nn.ModuleDict(
            {kind: nn.Linear(self.features(kind), projection) for kind in ("image", "touch")}
        )

    def positives(self, batch: Minibatch, keys: Tensor) -> Tensor:
        return most_similar(keys, self.k)

    def terms(self, batch: Minibatch, tokens: Tensor) -> dict[str, Tensor]:
        vision, touch = (
            nn.functional.normalize(project(self.modality(tokens, kind)).float())
            for kind, project in self.project.items()
        )
        queries, keys = take_turns(vision, touch, batch.updates, self.switch_every)
        with torch.autocast(keys.device.type, enabled=False):  # bf16 cannot rank close neighbours
            loss = soft_nce(queries, keys, self.positives(batch, keys), self.temperature)
        return {"contrastive_loss": loss}


class TimeContrastive(SoftFusionContrastive):
    """The same, but the positives are the steps within `k` of each other in one episode."""

    def positives(self, batch: Minibatch, keys: Tensor) -> Tensor:
        return nearby(batch.episode, batch.step, self.k)
