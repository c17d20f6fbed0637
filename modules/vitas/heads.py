"""The self-supervised tasks of Concat, PoE and VTT (§4.2): alignment, contact, and PoE's KL."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from modules.nn.encoder import CLS, Encoder
from modules.nn.fusion import FusionEncoder, ProductOfExpertsEncoder, divergence_from_prior
from modules.nn.mlp import mlp
from modules.rl.auxiliary import Auxiliary, Minibatch
from vtdata.errors import require, require_positive
from vtdata.schema import Schema

MARGIN = 1.01  # so that rounding does not tell equal loads apart


def mismatch(schema: Schema, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Give each step the touch of the step before it in the batch, which is in random order."""
    return {name: x.roll(1, 0) if schema[name].kind == "touch" else x for name, x in batch.items()}


def contact_labels(forces: Tensor) -> Tensor:
    """Whether a map `(B, 3, H, W)` bears more shear, and more pressure, than the batch's mean.

    A hand's pressure tells whether it touches. A gripper always presses on what it holds, and its
    shear tells whether that touches something else. The labels are `(B, 2)`.
    """
    shear_x, shear_y, pressure = forces.abs().sum((2, 3)).unbind(1)
    loads = torch.stack([shear_x + shear_y, pressure], dim=1)
    return loads > MARGIN * loads.mean(0)


class Head(Auxiliary):
    """An MLP on the one vector that sums up a step: a draw of the fused latent, or the CLS token.

    Args:
        encoder: A `FusionEncoder` with `sensor_tokens`, or a transformer with `cls_token`.
        schema: Its sensors, and `action`.
        weight: Its weight beside the learner's own loss.
        hidden: The MLP's hidden layers.
        samples: How many of a minibatch's steps it uses. By default, all.
    """

    def __init__(
        self,
        encoder: Encoder,
        schema: Schema,
        weight: float = 0.1,
        hidden: Sequence[int] = (128,),
        samples: int | None = None,
    ) -> None:
        super().__init__(encoder, schema, weight, samples)
        require_positive(hidden=min(hidden, default=1))
        require(
            CLS in self.streams or (isinstance(encoder, FusionEncoder) and encoder.sensor_tokens),
            f"{type(self).__name__} needs an encoder with `sensor_tokens` or `cls_token`",
        )
        self.classify = mlp(self.width, hidden, self.outputs())

    def outputs(self) -> int:
        """How many logits the MLP gives."""
        raise NotImplementedError

    def logits(self, batch: Minibatch, tokens: Tensor, mismatched: bool = False) -> Tensor:
        """`(B, outputs)`. To mismatch its sensors, only a transformer has to run again."""
        if isinstance(self.encoder, FusionEncoder):
            features = self.encoder.features_in(tokens)
            features = mismatch(self.schema, features) if mismatched else features
            return self.classify(self.encoder.draw(features, torch.randn_like(tokens[:, 0]))[0])
        if mismatched:
            tokens = self.encoder.encode(mismatch(self.schema, batch.inputs)).values
        return self.classify(tokens[:, self.streams.index(CLS)])


class Alignment(Head):
    """Tells sight and touch of one moment from those of two."""

    def outputs(self) -> int:
        both = self.schema.of_kind("image") and self.schema.of_kind("touch")
        require(bool(both), "Alignment needs both a camera and a touch sensor")
        return 1

    def terms(self, batch: Minibatch, tokens: Tensor) -> dict[str, Tensor]:
        aligned, mismatched = self.logits(batch, tokens), self.logits(batch, tokens, True)
        labels = torch.cat([torch.ones_like(aligned), torch.zeros_like(mismatched)])
        logits = torch.cat([aligned, mismatched])
        return {"alignment_loss": binary_cross_entropy_with_logits(logits, labels)}


class Contact(Head):
    """Predicts the `contact_labels` of each taxel map's latest reading."""

    def outputs(self) -> int:
        self.pads = [name for name, stream in self.schema.items() if stream.is_taxel_map]
        require(bool(self.pads), "Contact needs a taxel map, from which it takes its labels")
        return 2 * len(self.pads)

    def labels(self, inputs: dict[str, Tensor]) -> Tensor:
        labels = [contact_labels(self.encoder.latest(x, inputs[x]).float()) for x in self.pads]
        return torch.cat(labels, dim=1).float()

    def terms(self, batch: Minibatch, tokens: Tensor) -> dict[str, Tensor]:
        logits, labels = self.logits(batch, tokens), self.labels(batch.inputs)
        return {"contact_loss": binary_cross_entropy_with_logits(logits, labels)}


class Divergence(Auxiliary):
    """The KL of a product of experts from N(0, I), summed over the latent."""

    encoder: ProductOfExpertsEncoder

    def __init__(self, encoder: Encoder, schema: Schema, weight: float = 1e-4) -> None:
        super().__init__(encoder, schema, weight)
        require(
            isinstance(encoder, ProductOfExpertsEncoder) and encoder.sensor_tokens,
            "Divergence needs a ProductOfExpertsEncoder with `sensor_tokens`",
        )

    def terms(self, batch: Minibatch, tokens: Tensor) -> dict[str, Tensor]:
        posterior = self.encoder.product(self.encoder.features_in(tokens))
        return {"poe_kl": divergence_from_prior(*posterior).mean()}
