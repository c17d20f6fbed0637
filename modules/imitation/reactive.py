"""Reactive Diffusion Policy (Xue et al., 2025): slow diffusion of latents, and a fast decoder."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from modules.acting import Runner
from modules.artifact import load
from modules.imitation.diffusion import Diffusion
from modules.imitation.learner import DiffusionLearner
from modules.imitation.policy import ChunkRunner, DiffusionPolicy
from modules.imitation.reactive_tokenizer import ChunkTokenizer
from modules.nn.encoder import Encoder, Readings
from modules.nn.normaliser import Standardise
from modules.offline import Streams
from vtdata.errors import InputError, require
from vtdata.schema import Schema


class ReactivePolicy(DiffusionPolicy):
    """Draws a chunk's latents, and decodes each action from them and that step's fast readings.

    Args:
        schema: The sensors that it reads, the tokenizer's among them, and `action`.
        encoder: What gives the diffusion its context.
        tokenizer: The frozen autoencoder of chunks.
        diffusion: What draws standardised latents.
        execute: How many actions are decoded before the next latents are drawn.
    """

    def __init__(
        self,
        schema: Schema,
        encoder: Encoder,
        tokenizer: ChunkTokenizer,
        diffusion: Diffusion,
        execute: int,
    ) -> None:
        super().__init__(schema, encoder, tokenizer.actions, diffusion, execute)
        schema.require_streams(tokenizer.schema, "the policy")
        ours, theirs = self.window.horizon["action"], tokenizer.horizon
        require(ours == theirs, f"the tokenizer's chunks have {theirs} actions, not {ours}")
        self.tokenizer, self.scale = tokenizer, Standardise(tokenizer.shape[1])

    def latents(self, chunks: Tensor, readings: Readings) -> Tensor:
        """Raw chunks `(B, H, A)` → `(B, H / 4, Z)`"""
        with torch.autocast(chunks.device.type, enabled=False):
            return self.tokenizer.encode(super().target(chunks, readings))[0]

    def target(self, chunks: Tensor, readings: Readings) -> Tensor:
        return self.scale(self.latents(chunks, readings))

    def forward(self, readings: Readings, noise: Tensor | None = None) -> Tensor:
        raise InputError("its actions depend on readings yet to come; act through `runner()`")

    def runner(self, episodes: int = 1) -> Runner:
        return ReactiveRunner(self, episodes)


class ReactiveRunner(ChunkRunner):
    """Its `chunks` are latents. The decoder starts afresh with each."""

    policy: ReactivePolicy

    def __init__(self, policy: ReactivePolicy, episodes: int) -> None:
        super().__init__(policy, episodes)
        self._state = self.origins.new_zeros(1, episodes, policy.tokenizer.units)

    def plan(self, ids: np.ndarray, readings: Readings) -> None:
        super().plan(ids, readings)
        self._state[:, ids] = 0

    def act(self, readings: Readings) -> Tensor:
        policy, tokenizer = self.policy, self.policy.tokenizer
        batch, _ = policy.batched(readings)
        newest = {x: policy.encoder.latest(x, batch[x])[:, None] for x in tokenizer.schema}  # type: ignore[arg-type]
        latents = policy.scale.inverse(self.chunks)
        actions, self._state = tokenizer.decode(latents, tokenizer.feel(newest), self._state)
        return self.decode(actions[:, 0])


class ReactiveLearner(DiffusionLearner):
    """Learns to draw the latents of the demonstrated chunk, given an observation.

    Args:
        tokenizer: The artifact of a `TokenizerLearner`, which also settles `actions`.
        options: Those of `DiffusionLearner`.
    """

    def __init__(self, tokenizer: Path, **options: Any) -> None:
        super().__init__(**options)
        self.tokenizer = tokenizer

    def make_policy(
        self, schema: Schema, encoder: Encoder, chunks: Tensor, readings: Streams
    ) -> ReactivePolicy:
        tokenizer = load(self.tokenizer)
        require(isinstance(tokenizer, ChunkTokenizer), f"{self.tokenizer} is not a tokenizer")
        diffusion = self.make_diffusion(tokenizer.shape, self.context)
        policy = ReactivePolicy(schema, encoder, tokenizer, diffusion, self.execute)
        policy.scale.fit(policy.latents(chunks, readings))
        return policy
