"""Diffusion Policy as an artifact, and the queue through which it acts."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from modules.acting import Acting, Runner
from modules.imitation.actions import Actions
from modules.imitation.diffusion import Diffusion
from modules.nn.encoder import Encoder, Readings
from vtdata.errors import require
from vtdata.schema import Schema


class DiffusionPolicy(Acting):
    """Raw readings in, a chunk of raw actions out, of which the first is for now.

    To diffuse something else than the actions, a subclass overrides `target` and `runner`.

    Args:
        schema: The sensors that it reads, and `action`.
        encoder: Its tokens are flattened, and a linear layer maps them to the context.
        actions: How actions are normalised.
        diffusion: What draws a normalised chunk, given the context.
        execute: How many of a chunk's actions are taken before the next is drawn.
    """

    def __init__(
        self, schema: Schema, encoder: Encoder, actions: Actions, diffusion: Diffusion, execute: int
    ) -> None:
        super().__init__()
        self.schema, self.window, self.execute = schema, encoder.window, execute
        horizon = self.window.horizon["action"]
        require(0 < execute <= horizon, f"execute must be from 1 to {horizon}, not {execute}")
        self.encoder, self.actions, self.diffusion = encoder, actions, diffusion
        streams, width = encoder.layout()
        self.align = nn.Linear(len(streams) * width, diffusion.context)

    def context(self, readings: Readings) -> Tensor:
        """What the diffusion is conditioned on, `(B, C)`."""
        return self.align(self.encoder(readings).values.flatten(1))

    def target(self, chunks: Tensor, readings: Readings) -> Tensor:
        """What the diffusion should draw where raw `chunks` were demonstrated: them, normalised."""
        return self.actions.encode(chunks, self.actions.origin(readings))

    @torch.no_grad()
    def draw(self, readings: Readings, noise: Tensor | None = None) -> Tensor:
        """A normalised chunk `(B, H, A)` for each of a batch of observations."""
        return self.diffusion(self.context(readings), noise)

    def forward(self, readings: Readings, noise: Tensor | None = None) -> Tensor:
        """A raw chunk for one observation, or for each of a batch."""
        batch, single = self.batched(readings)
        noise = noise if noise is None else noise.reshape(-1, *self.diffusion.shape)
        chunks = self.actions.decode(self.draw(batch, noise), self.actions.origin(batch))
        return chunks[0] if single else chunks

    def runner(self, episodes: int = 1) -> Runner:
        return ChunkRunner(self, episodes)


class ChunkRunner(Runner):
    """Draws a chunk for each episode that has used up its last, and gives an action a step.

    A subclass that corrects or decodes the chunks overrides `act`.

    Attributes:
        chunks: What each episode last drew, normalised.
        origins: What those are relative to.
        cursor: Which step of its chunk each episode is in. It is 0 where the chunk is new.
    """

    def __init__(self, policy: DiffusionPolicy, episodes: int) -> None:
        self.policy = policy
        blank = {name: torch.zeros(episodes, *x) for name, x in policy.encoder.shapes.items()}
        self.origins = policy.actions.origin(blank)
        self.chunks = self.origins.new_zeros(episodes, *policy.diffusion.shape)
        self.cursor = np.full(episodes, -1)
        self.rngs = np.random.default_rng(0).spawn(episodes)

    def reset(self, ids: np.ndarray, rngs: Sequence[np.random.Generator]) -> None:
        self.cursor[ids] = -1
        for i, rng in zip(ids, rngs, strict=True):
            self.rngs[i] = rng

    @torch.no_grad()
    def __call__(self, readings: Readings) -> Tensor:
        batch, single = self.policy.batched(readings)
        count, episodes = len(next(iter(batch.values()))), len(self.cursor)
        require(count == episodes, f"this runs {episodes} episodes, but was given {count}")
        self.cursor = (self.cursor + 1) % self.policy.execute
        if len(due := np.flatnonzero(self.cursor == 0)):
            self.plan(due, {name: x[due] for name, x in batch.items()})
        actions = self.act(readings)
        return actions[0] if single else actions

    def plan(self, ids: np.ndarray, readings: Readings) -> None:
        """Draw new chunks for the episodes `ids`, whose observations these are."""
        noise = [self.rngs[i].standard_normal(self.chunks.shape[1:], np.float32) for i in ids]
        self.chunks[ids] = self.policy.draw(readings, torch.from_numpy(np.stack(noise)))
        self.origins[ids] = self.policy.actions.origin(readings)

    def act(self, readings: Readings) -> Tensor:
        """This step's raw actions, once every episode has a chunk."""
        return self.decode(self.planned())

    def planned(self) -> Tensor:
        """The normalised action `(episodes, A)` that each chunk holds for this step."""
        return self.chunks[np.arange(len(self.cursor)), self.cursor]

    def decode(self, actions: Tensor) -> Tensor:
        """One normalised action for each episode, as a raw one."""
        return self.policy.actions.decode(actions[:, None], self.origins)[:, 0]
