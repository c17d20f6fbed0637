"""The conditional VAE (§3.2), which only training uses."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from modules.nn.cnn import IMAGE_LAYERS, Layers, cnn
from modules.nn.decoders import Deconvolution
from modules.nn.encoder import Encoder
from modules.nn.fusion import LOG_VARIANCE_RANGE, divergence_from_prior
from modules.nn.mlp import mlp
from modules.nn.stems import as_planes, planes_shape
from modules.rl.auxiliary import Auxiliary, Minibatch
from modules.vitas.noise import under_noise
from vtdata.errors import require, require_positive
from vtdata.schema import Schema


class CVAE(Auxiliary):
    """Reconstructs the first camera's current frame, conditioned on all the encoder's tokens.

    Args:
        encoder: Its tokens are the visuo-tactile feature c.
        schema: Its sensors, and `action`.
        weight: μ, for the mean squared error of a pixel plus the KL summed over the latent.
        latent: The size of z.
        condition: The size of f_φ(c).
        layers: The convolutions of p_θ, as `CNNEncoder` takes them.
        channels: The layers of q_ψ, from the coarsest. Each doubles the side.
        samples: How many of a minibatch's steps it uses. By default, all.
    """

    def __init__(
        self,
        encoder: Encoder,
        schema: Schema,
        weight: float = 1.0,
        latent: int = 256,
        condition: int = 256,
        layers: Layers = IMAGE_LAYERS,
        channels: Sequence[int] = (128, 64, 32, 16),
        samples: int | None = None,
    ) -> None:
        super().__init__(encoder, schema, weight, samples)
        require_positive(latent=latent, condition=condition, channels=min(channels, default=0))
        require(bool(schema.of_kind("image")), "the CVAE needs a camera, whose frames it decodes")
        self.camera, self.stream = next(iter(schema.of_kind("image").items()))
        self.latent = latent
        self.project = nn.Linear(len(self.streams) * self.width, condition)
        self.see = cnn(planes_shape(self.stream, self.stream.shape), layers, condition)
        self.infer = mlp(2 * condition, [condition], 2 * latent)
        self.decode = Deconvolution(self.stream.shape, latent + condition, channels)

    def posterior(self, frame: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        """p_θ(z | o, f_φ(c)): its mean and log variance, each `(B, latent)`."""
        seen = self.see(as_planes(self.stream, frame))
        mean, log_variance = self.infer(torch.cat([seen, condition], dim=1)).chunk(2, dim=1)
        return mean, log_variance.clamp(*LOG_VARIANCE_RANGE)

    def terms(self, batch: Minibatch, tokens: Tensor) -> dict[str, Tensor]:
        """Eq. 4 and 5"""
        frame = self.encoder.latest(self.camera, batch.inputs[self.camera])
        condition = self.project(tokens.flatten(1))
        mean, log_variance = self.posterior(frame, condition)
        z = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        decoded = self.decode(torch.cat([z, condition], dim=1))
        return {
            "cvae_error": (decoded.float() - frame).square().mean(),
            "cvae_kl": divergence_from_prior(mean, log_variance).mean(),
        }

    def imagine(self, inputs: dict[str, Tensor]) -> Tensor:
        """The current frame, decoded from pure noise and the encoder's tokens (A.8)."""
        condition = self.project(self.encoder.encode(inputs).values.flatten(1))
        z = torch.randn(len(condition), self.latent, device=condition.device)
        return self.decode(torch.cat([z, condition], dim=1))

    def pictures(self, inputs: dict[str, Tensor]) -> dict[str, np.ndarray]:
        return under_noise("CVAE", self.imagine, self.encoder, self.camera, inputs)
