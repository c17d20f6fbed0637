"""Reconstructions from noisy observations (A.8)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from modules.nn.encoder import Encoder

# In standard deviations of each sensor: the noise on images, and on touch.
LEVELS = ((0.0, 0.0), (0.2, 0.2), (0.5, 0.5), (0.5, 0.0), (0.0, 0.5))
CAPTION = "the true frame, then {} under noise of 0, 0.2, 0.5, 0.5 on sight only, 0.5 on touch only"


def under_noise(
    model: str,
    reconstruct: Callable[[dict[str, Tensor]], Tensor],
    encoder: Encoder,
    camera: str,
    inputs: dict[str, Tensor],
) -> dict[str, np.ndarray]:
    """A row of a camera's latest frames, and below it their reconstructions at each of `LEVELS`."""
    rows = [encoder.latest(camera, inputs[camera])]
    for sight, touch in LEVELS:
        level = {"image": sight, "touch": touch}
        noisy = {
            name: x + level.get(encoder.schema[name].kind, 0) * torch.randn_like(x)
            for name, x in inputs.items()
        }
        rows.append(reconstruct(noisy).float())
    pixels = encoder.normaliser.inverse(camera, torch.stack(rows)).round().clamp(0, 255)
    return {CAPTION.format(f"the {model}"): pixels.byte().cpu().numpy()}
