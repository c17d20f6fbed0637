"""Feeds a dataset's steps to Lightning."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from lightning import LightningDataModule
from tensordict import TensorDict

from vtdata.dataset import Dataset
from vtdata.errors import require, require_positive
from vtdata.steps import Steps
from vtdata.window import Window


class Batches:
    """Shuffled batches of equal size. Batch n depends on (seed, n) alone, so fits resume exactly.

    Each rank takes its share of the same global batch, so all ranks get the same count.
    """

    def __init__(self, steps: Steps, size: int, seed: int, rank: int = 0, ranks: int = 1) -> None:
        self._steps, self._size, self._seed = steps, size, seed
        self._share = slice(rank, None, ranks)
        self._drawn = 0

    def __len__(self) -> int:
        return max(1, len(self._steps) // self._size)

    def __iter__(self) -> Iterator[TensorDict]:
        epoch, first = divmod(self._drawn, len(self))
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._steps))
        for batch in np.resize(order, (len(self), self._size))[first:]:
            self._drawn += 1
            yield self._steps[batch[self._share]]

    def state_dict(self) -> dict[str, int]:
        return {"drawn": self._drawn}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._drawn = state["drawn"]


class DataModule(LightningDataModule):
    """Shuffled steps of a dataset, with whole episodes held out for validation.

    Args:
        dataset: The dataset's folder.
        batch_size: The global batch, which devices divide among themselves.
        validation: The share of episodes to hold out.
        window: What a step sees. By default, what the dataset was written for.
        streams: The streams to read. By default, all.
        transitions: Whether batches hold each step's next observation.
        clock: The stream whose readings are the steps. By default, the actions.
        seed: For the split and the order. By default, torch's seed.
    """

    def __init__(
        self,
        dataset: Path,
        batch_size: int = 64,
        validation: float = 0.02,
        window: Window | None = None,
        streams: list[str] | None = None,
        transitions: bool = True,
        clock: str | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        require_positive(batch_size=batch_size)
        require(0 <= validation < 1, f"validation must be a share below 1, not {validation}")
        self.path, self.batch_size, self.validation = dataset, batch_size, validation
        self.seed = torch.initial_seed() if seed is None else seed
        self._view = window, streams, transitions, clock

    def setup(self, stage: str = "fit") -> None:
        dataset = Dataset(self.path)
        episodes = np.random.default_rng(self.seed).permutation(len(dataset)).tolist()
        held = min(int(np.ceil(self.validation * len(dataset))), len(dataset) - 1)
        self.train = Steps(dataset, sorted(episodes[held:]), *self._view)
        self.held_out = Steps(dataset, sorted(episodes[:held]), *self._view) if held else None
        require(len(self.train) > 0, f"{self.path} has no step at which every stream has begun")

    def sample(self, count: int, held_out: bool = False) -> TensorDict:
        """The same random steps on every call and rank, for statistics or pictures."""
        steps = (held_out and self.held_out) or self.train
        rng = np.random.default_rng(self.seed)
        return steps[rng.choice(len(steps), min(count, len(steps)), replace=False)]

    def train_dataloader(self) -> Batches:
        return self._batches(self.train)

    def val_dataloader(self) -> Batches | list[Batches]:
        return self._batches(self.held_out) if self.held_out else []

    def _batches(self, steps: Steps) -> Batches:
        rank, ranks = (
            (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        )
        require(
            self.batch_size % ranks == 0,
            f"batch_size {self.batch_size} does not divide among {ranks} devices",
        )
        return Batches(steps, self.batch_size, self.seed, rank, ranks)
