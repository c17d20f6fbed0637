"""Encoders that fuse a feature vector for each sensor into one latent (MSDP §5.1 and A.5)."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from modules.nn.cnn import Layers
from modules.nn.encoder import FUSED, Encoder, Tokens
from modules.nn.extractors import extractor
from modules.nn.mlp import mlp
from vtdata.errors import require, require_positive
from vtdata.schema import Schema
from vtdata.window import Window

LOG_VARIANCE_RANGE = (-20.0, 10.0)


def product_of_experts(means: Tensor, log_variances: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and log variance of the product of the Gaussians along the first axis.

    Precisions add, 1/σ² = Σ 1/σᵢ², and weigh the means, μ = σ² Σ μᵢ/σᵢ².
    """
    log_precisions = -log_variances
    return (log_precisions.softmax(0) * means).sum(0), -log_precisions.logsumexp(0)


def divergence_from_prior(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(μ, σ²) ‖ N(0, I)) in nats, `(B, D)` → `(B,)`."""
    return (mean.square() + log_variance.exp() - log_variance - 1).sum(-1) / 2


class FusionEncoder(Encoder):
    """Gives one token, of the stream `FUSED`. Subclasses implement `combine`.

    Args:
        schema: The streams; every sensor among them gets a network.
        window: How their readings are windowed.
        width: The size of the latent.
        hidden: The hidden size of the MLPs.
        channels: The CNNs' layers, each of which halves the side of a picture or taxel map.
        image_layers: In place of those for a camera, convolutions as `CNNEncoder` takes them.
        touch_layers: The same for touch.
        sensor_tokens: Whether each sensor's features follow as further tokens, so that a loss can
            combine them anew. A policy should then read through `FusedToken`.

    Attributes:
        moments: The size of a sensor's features, in widths.
    """

    moments = 1

    def __init__(
        self,
        schema: Schema,
        window: Window,
        width: int = 128,
        hidden: int = 256,
        channels: Sequence[int] = (16, 32, 64, 128),
        image_layers: Layers | None = None,
        touch_layers: Layers | None = None,
        sensor_tokens: bool = False,
    ) -> None:
        super().__init__(schema, window)
        require(len(channels) > 0, "channels is an empty list")
        require_positive(width=width, hidden=hidden, channels=min(channels))
        self.width, self.sensor_tokens = width, sensor_tokens
        layers, size = {"image": image_layers, "touch": touch_layers}, (width, self.moments)
        self.extractor = {
            name: extractor(s, self.shapes[name], hidden, channels, layers.get(s.kind), *size)
            for name, s in self.schema.items()
        }
        self.extractors = nn.ModuleList(self.extractor.values())
        self.build(hidden)

    def build(self, hidden: int) -> None:
        """Add the weights that `combine` needs."""

    def combine(self, features: Mapping[str, Tensor]) -> Tensor:
        """The latent `(B, width)`, from the features of any of the sensors."""
        raise NotImplementedError

    def draw(self, features: Mapping[str, Tensor], noise: Tensor) -> tuple[Tensor, Tensor | None]:
        """The latent for standard normal `noise`, and its mean KL if it is a distribution."""
        return self.combine(features), None

    def extract(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Each sensor's features `(B, moments · width)`, from normalised readings."""
        return {name: self.extractor[name](x) for name, x in inputs.items()}

    def features_in(self, tokens: Tensor) -> dict[str, Tensor]:
        """What `extract` gave, from the tokens of all the sensors."""
        require(self.sensor_tokens, "this loss needs an encoder with `sensor_tokens: true`")
        features = tokens[:, 1:].flatten(1).chunk(len(self.schema), dim=1)
        return dict(zip(self.schema, features, strict=True))

    def latent(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.combine(self.extract(inputs))

    def sample(self, inputs: dict[str, Tensor], noise: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.draw(self.extract(inputs), noise)

    def encode(self, inputs: dict[str, Tensor]) -> Tokens:
        features = self.extract(inputs)
        shown = features if self.sensor_tokens else {}
        values = torch.cat([self.combine(features), *shown.values()], dim=1)
        streams = (FUSED, *(name for name in shown for _ in range(self.moments)))
        return Tokens(values.unflatten(1, (-1, self.width)), streams)


class ConcatEncoder(FusionEncoder):
    """A two-layer MLP over the sensors' concatenated features. An absent sensor's are zero."""

    def build(self, hidden: int) -> None:
        self.fuse = mlp(len(self.schema) * self.width, [hidden], self.width, norm=True)

    def combine(self, features: Mapping[str, Tensor]) -> Tensor:
        absent = torch.zeros_like(next(iter(features.values())))
        return self.fuse(torch.cat([features.get(name, absent) for name in self.schema], dim=1))


class ProductOfExpertsEncoder(FusionEncoder):
    """Each sensor that is present gives a Gaussian, and the latent is their product's mean."""

    moments = 2

    def product(self, features: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The product's mean and log variance, each `(B, width)`."""
        means, log_variances = torch.stack(list(features.values())).float().chunk(2, dim=-1)
        return product_of_experts(means, log_variances.clamp(*LOG_VARIANCE_RANGE))

    def posterior(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        return self.product(self.extract(inputs))

    def combine(self, features: Mapping[str, Tensor]) -> Tensor:
        return self.product(features)[0]

    def draw(self, features: Mapping[str, Tensor], noise: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.product(features)
        latent = mean + (log_variance / 2).exp() * noise
        return latent, divergence_from_prior(mean, log_variance).mean()
