"""M3L's loss (Sferrazza et al., 2023): masked autoencoding of sight and touch together."""

import numpy as np
import torch
from torch import Tensor

from modules.nn.encoder import Encoder
from modules.nn.masking import Decoder, choose_visible, vision_tokens
from modules.nn.multisensory import TransformerEncoder
from modules.rl.auxiliary import Auxiliary, Minibatch
from modules.vitas.noise import under_noise
from vtdata.errors import require, require_positive
from vtdata.schema import Schema


def unit_error(encoder: Encoder, name: str, decoded: Tensor, target: Tensor) -> Tensor:
    """The mean squared error of normalised readings, in M3L's units, where a full scale is 1.

    That is 255 for pixels, ±1 for compressed taxels, and ±3 standard deviations for the rest.
    """
    stream, spread = encoder.schema[name], encoder.normaliser.spread(name)
    unit = spread / 255 if stream.is_picture else spread / 2 if stream.is_taxel_map else 1 / 6
    return ((decoded.float() - target) * unit).square().mean()


class MaskedAutoencoding(Auxiliary):
    """Reconstructs every sensor, whole, from a few tokens that are encoded without the others.

    Args:
        encoder: A transformer over the sensors' tokens.
        schema: Its sensors, and `action`.
        weight: Its weight beside the learner's own loss.
        mask_ratio: The share of tokens that the encoder does not see.
        depth: The decoder's layers.
        touch_weight: The weight of touch's error, where that of any other kind of sensor is 1.
        samples: How many of a minibatch's steps it uses. By default, all.
    """

    encoder: TransformerEncoder
    is_vision: Tensor

    def __init__(
        self,
        encoder: Encoder,
        schema: Schema,
        weight: float = 1.0,
        mask_ratio: float = 0.95,
        depth: int = 3,
        touch_weight: float = 10.0,
        samples: int | None = None,
    ) -> None:
        super().__init__(encoder, schema, weight, samples)
        require(
            isinstance(encoder, TransformerEncoder),
            f"masking needs a transformer, such as PatchEncoder, not {type(encoder).__name__}",
        )
        require(0 <= mask_ratio < 1, f"mask_ratio must be from 0 to below 1, not {mask_ratio}")
        require(touch_weight >= 0, f"touch_weight must not be negative, but is {touch_weight}")
        require_positive(depth=depth)
        self.mask_ratio, self.touch_weight = mask_ratio, touch_weight
        self.decoder = Decoder(self.encoder, depth, actions=0)
        self.register_buffer("is_vision", vision_tokens(self.encoder), persistent=False)

    def reconstruct(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """All normalised readings, under a new mask for each sample."""
        visible = choose_visible(len(next(iter(inputs.values()))), self.is_vision, self.mask_ratio)
        latent = self.encoder.encode_visible(inputs, visible)
        return self.decoder(latent, visible, torch.cat(list(self.encoder.positions)), None)

    def terms(self, batch: Minibatch, tokens: Tensor) -> dict[str, Tensor]:
        errors: dict[str, list[Tensor]] = {}
        for name, decoded in self.reconstruct(batch.inputs).items():
            error = unit_error(self.encoder, name, decoded, batch.inputs[name])
            errors.setdefault(self.schema[name].kind, []).append(error)
        return {
            f"mae_{kind}": (self.touch_weight if kind == "touch" else 1) * torch.stack(x).mean()
            for kind, x in errors.items()
        }

    def pictures(self, inputs: dict[str, Tensor]) -> dict[str, np.ndarray]:
        camera = next(iter(self.schema.of_kind("image")), None)
        if camera is None:
            return {}

        def frame(noisy: dict[str, Tensor]) -> Tensor:
            return self.encoder.latest(camera, self.reconstruct(noisy)[camera])

        return under_noise("masked autoencoder", frame, self.encoder, camera, inputs)
