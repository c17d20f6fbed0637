"""Denoising diffusion over sequences: of actions, or of anything else."""

from collections.abc import Callable, Sequence
from typing import Literal

import torch
from torch import Tensor

from modules.nn.unet import UNet
from modules.part import Part
from vtdata.errors import require, require_positive

Prediction = Literal["epsilon", "sample", "v_prediction"]


class Diffusion(Part):
    """Learns to draw sequences of about unit spread, given a context. It samples by DDIM.

    Args:
        shape: A sequence's length and the size of its elements.
        context: The size of the context.
        channels: The width of each of the U-Net's levels.
        kernel: The length of its convolutions.
        embedding: The size of a diffusion step's embedding.
        groups: Those of its group norms. A CPU is fastest with 16 channels or more in each.
        prediction: What it predicts: the noise, the clean sequence, or their velocity. The last
            two need far fewer updates and sampling steps.
        train_steps: The levels of noise, on the cosine schedule.
        sample_steps: How many of them DDIM visits.

    Attributes:
        bounds: The least and the greatest value of each component, to which estimates are clipped.
    """

    bounds: Tensor
    levels: Tensor

    def __init__(
        self,
        shape: Sequence[int],
        context: int,
        channels: Sequence[int] = (32, 64),
        kernel: int = 3,
        embedding: int = 32,
        groups: int = 2,
        prediction: Prediction = "epsilon",
        train_steps: int = 100,
        sample_steps: int = 10,
    ) -> None:
        from diffusers.schedulers.scheduling_ddim import DDIMScheduler  # takes half a second

        super().__init__()
        require_positive(train_steps=train_steps, sample_steps=sample_steps)
        require(sample_steps <= train_steps, f"sample_steps must not exceed {train_steps}")
        self.shape = tuple(shape)
        self.context, self.prediction = context, prediction
        self.unet = UNet(shape, context, channels, kernel, embedding, groups)
        self.scheduler = DDIMScheduler(
            train_steps,
            beta_schedule="squaredcos_cap_v2",
            prediction_type=prediction,
            # At the last level there is no signal, so the noise says nothing of the sequence.
            timestep_spacing="leading" if prediction == "epsilon" else "trailing",
        )
        self.scheduler.set_timesteps(sample_steps)
        kept = self.scheduler.alphas_cumprod
        self.register_buffer("levels", torch.stack([kept, 1 - kept]).sqrt(), persistent=False)
        self.register_buffer("bounds", torch.tensor([[-10.0], [10.0]]).repeat(1, shape[1]))

    def fit(self, sample: Tensor) -> None:
        """Set the bounds a little beyond these clean sequences."""
        low, high = sample.flatten(0, 1).aminmax(dim=0)
        margin = (high - low) / 20
        self.bounds.copy_(torch.stack([low - margin, high + margin]))

    def errors(self, clean: Tensor, context: Tensor) -> Tensor:
        """The squared error of each step `(B, T)`, at a random level of noise for each sequence."""
        steps = torch.randint(self.levels.shape[1], (len(clean),), device=clean.device)
        noise, (signal, spread) = torch.randn_like(clean), self.levels[:, steps, None, None]
        film = self.unet.time_film(steps) + self.unet.context_film(context)
        output = self.unet(signal * clean + spread * noise, film)
        velocity = signal * noise - spread * clean
        target = {"epsilon": noise, "sample": clean, "v_prediction": velocity}[self.prediction]
        return (output - target).square().mean(2)

    def forward(self, context: Tensor, noise: Tensor | None = None) -> Tensor:
        """Sequences `(B, *shape)`, which the context and the standard normal `noise` determine."""
        x = torch.randn(len(context), *self.shape) if noise is None else noise
        return self._denoise(x.to(self.bounds), context).clone()  # which autograd may then use

    @torch.inference_mode()
    def _denoise(self, x: Tensor, context: Tensor) -> Tensor:
        steps = self.scheduler.timesteps.to(context.device)
        given, (low, high) = self.unet.context_film(context), self.bounds
        levels = self.levels[:, steps].T.tolist()
        for time, (signal, spread), (next_signal, next_spread) in zip(
            self.unet.time_film(steps), levels, [*levels[1:], (1.0, 0.0)], strict=True
        ):
            clean = self._clean(x, self.unet(x, given + time), signal, spread).clamp(low, high)
            kept = next_spread / spread
            x = kept * x + (next_signal - kept * signal) * clean
        return x

    def _clean(self, x: Tensor, output: Tensor, signal: float, spread: float) -> Tensor:
        """The sequence that the U-Net's output implies, where x = signal·clean + spread·noise."""
        if self.prediction == "epsilon":
            return (x - spread * output) / signal
        return output if self.prediction == "sample" else signal * x - spread * output


DiffusionFactory = Callable[[Sequence[int], int], Diffusion]
"""`Diffusion`, or in YAML its `class_path` and the arguments after `shape` and `context`."""
