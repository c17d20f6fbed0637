"""VTT's decoder (Chen et al., 2022), as §4.2 describes it."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from modules.nn.bridges import Compression
from modules.nn.decoders import Deconvolution
from modules.nn.encoder import Encoder
from modules.nn.fusion import LOG_VARIANCE_RANGE, divergence_from_prior
from modules.nn.mlp import mlp
from modules.rl.auxiliary import Auxiliary, Minibatch
from modules.vitas.noise import under_noise
from vtdata.errors import require, require_positive
from vtdata.schema import Schema


class ImageRewardVAE(Auxiliary):
    """From a Gaussian latent of the tokens, decodes the first camera's frame and the reward.

    Args:
        encoder: Its tokens give the latent's mean and variance.
        schema: Its sensors, and `action`, which the reward's decoder also reads.
        weight: Its weight beside the learner's own loss.
        kl: The weight of the KL, summed over the latent, beside the two mean squared errors.
        latent: The size of the latent.
        hidden: The hidden size of the MLPs.
        channels: The layers of the image's decoder, from the coarsest. Each doubles the side.
        samples: How many of a minibatch's steps it uses. By default, all.
    """

    def __init__(
        self,
        encoder: Encoder,
        schema: Schema,
        weight: float = 1.0,
        kl: float = 1e-4,
        latent: int = 288,
        hidden: int = 256,
        channels: Sequence[int] = (128, 64, 32, 16),
        samples: int | None = None,
    ) -> None:
        super().__init__(encoder, schema, weight, samples)
        require(kl >= 0, f"kl must not be negative, but is {kl}")
        require_positive(latent=latent, hidden=hidden, channels=min(channels, default=0))
        require(bool(schema.of_kind("image")), "the VAE needs a camera, whose frames it decodes")
        self.kl, (self.camera, stream) = kl, next(iter(schema.of_kind("image").items()))
        bridge = Compression(self.streams, self.width)
        self.infer = nn.Sequential(bridge, mlp(bridge.features, [hidden], 2 * latent))
        self.decode = Deconvolution(stream.shape, latent, channels)
        self.reward = mlp(latent + math.prod(schema["action"].shape), [hidden], 1)

    def posterior(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The latent's mean and log variance, each `(B, latent)`."""
        mean, log_variance = self.infer(tokens).chunk(2, dim=1)
        return mean, log_variance.clamp(*LOG_VARIANCE_RANGE)

    def terms(self, batch: Minibatch, tokens: Tensor) -> dict[str, Tensor]:
        mean, log_variance = self.posterior(tokens)
        z = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        frame = self.encoder.latest(self.camera, batch.inputs[self.camera])
        reward = self.reward(torch.cat([z, batch.action.clamp(-1, 1)], dim=1))[:, 0]
        return {
            "vae_image": (self.decode(z).float() - frame).square().mean(),
            "vae_reward": (reward - batch.reward).square().mean(),
            "vae_kl": self.kl * divergence_from_prior(mean, log_variance).mean(),
        }

    def reconstruct(self, inputs: dict[str, Tensor]) -> Tensor:
        """The current frame, decoded from the latent's mean."""
        return self.decode(self.posterior(self.encoder.encode(inputs).values)[0])

    def pictures(self, inputs: dict[str, Tensor]) -> dict[str, np.ndarray]:
        return under_noise("VAE", self.reconstruct, self.encoder, self.camera, inputs)
