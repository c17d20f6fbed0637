"""Encoders that fuse a feature vector for each sensor into one latent (MSDP §5.1 and A.5)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from modules.nn.encoder import FUSED, Encoder, Tokens
from modules.nn.mlp import mlp
from modules.nn.stems import ConvStem, LinearStem
from vtdata.errors import require, require_positive
from vtdata.schema import Schema, Stream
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


def extractor(
    stream: Stream, shape: tuple[int, ...], hidden: int, channels: Sequence[int], features: int
) -> nn.Sequential:
    """A CNN for an image or an MLP for anything else, `(B, *shape)` → `(B, features)`."""
    if stream.is_picture:
        cnn = ConvStem(shape, channels[-1], channels[:-1])
        return nn.Sequential(
            cnn, nn.ReLU(), nn.Flatten(), nn.Linear(cnn.tokens * channels[-1], features)
        )
    return nn.Sequential(
        LinearStem(shape, hidden), nn.ReLU(), nn.Flatten(), nn.Linear(hidden, features)
    )


class FusionEncoder(Encoder):
    """Gives one token, of the stream `FUSED`. Subclasses implement `latent`."""

    def __init__(
        self,
        schema: Schema,
        window: Window,
        width: int,
        hidden: int,
        channels: Sequence[int],
        features: int,
    ) -> None:
        super().__init__(schema, window)
        require(len(channels) > 0, "channels is an empty list")
        require_positive(width=width, hidden=hidden, channels=min(channels))
        self.width = width
        self.extractor = {
            name: extractor(stream, self.shapes[name], hidden, channels, features)
            for name, stream in self.schema.items()
        }
        self.extractors = nn.ModuleList(self.extractor.values())

    def latent(self, inputs: dict[str, Tensor]) -> Tensor:
        """`(B, width)`, from normalised readings of any of the sensors."""
        raise NotImplementedError

    def sample(self, inputs: dict[str, Tensor], noise: Tensor) -> tuple[Tensor, Tensor | None]:
        """The latent for standard normal `noise`, and its mean KL if it is a distribution."""
        return self.latent(inputs), None

    def encode(self, inputs: dict[str, Tensor]) -> Tokens:
        return Tokens(self.latent(inputs)[:, None], (FUSED,))


class ConcatEncoder(FusionEncoder):
    """A two-layer MLP over the sensors' concatenated features. An absent sensor's are zero.

    Args:
        schema: The streams; every sensor among them gets a network.
        window: How their readings are windowed.
        width: The size of the latent, and of each sensor's features.
        hidden: The hidden size of the MLPs.
        channels: The CNN's layers, each of which halves an image's side.
    """

    def __init__(
        self,
        schema: Schema,
        window: Window,
        width: int = 128,
        hidden: int = 256,
        channels: Sequence[int] = (16, 32, 64, 128),
    ) -> None:
        super().__init__(schema, window, width, hidden, channels, features=width)
        self.fuse = mlp(len(self.schema) * width, [hidden], width, norm=True)

    def latent(self, inputs: dict[str, Tensor]) -> Tensor:
        features = {name: self.extractor[name](x) for name, x in inputs.items()}
        absent = torch.zeros_like(next(iter(features.values())))
        return self.fuse(torch.cat([features.get(name, absent) for name in self.schema], dim=1))


class ProductOfExpertsEncoder(FusionEncoder):
    """Each sensor that is present gives a Gaussian, and the latent is their product's mean.

    Args:
        schema: The streams; every sensor among them gets a network.
        window: How their readings are windowed.
        width: The size of the latent.
        hidden: The hidden size of the MLPs.
        channels: The CNN's layers, each of which halves an image's side.
    """

    def __init__(
        self,
        schema: Schema,
        window: Window,
        width: int = 128,
        hidden: int = 256,
        channels: Sequence[int] = (16, 32, 64, 128),
    ) -> None:
        super().__init__(schema, window, width, hidden, channels, features=2 * width)

    def posterior(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The product's mean and log variance, each `(B, width)`."""
        experts = torch.stack([self.extractor[name](x) for name, x in inputs.items()])
        means, log_variances = experts.float().chunk(2, dim=-1)
        return product_of_experts(means, log_variances.clamp(*LOG_VARIANCE_RANGE))

    def latent(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.posterior(inputs)[0]

    def sample(self, inputs: dict[str, Tensor], noise: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.posterior(inputs)
        latent = mean + (log_variance / 2).exp() * noise
        return latent, divergence_from_prior(mean, log_variance).mean()
