"""Feeds a dataset's steps to Lightning."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from tensordict import TensorDict

from vtdata.alignment import Clock, complete_episodes, default_clock, slowed, usual_streams
from vtdata.dataset import Dataset
from vtdata.errors import require, require_positive
from vtdata.mix import Mix, StreamedSteps
from vtdata.steps import Size, Steps, StepTable
from vtdata.window import Window


class Batches:
    """Shuffled batches of equal size. Batch n depends on (seed, n) alone, so fits resume exactly.

    Each rank takes its share of the same global batch, so all ranks get the same count. `workers`
    threads read ahead, which changes neither the batches nor their number.
    """

    def __init__(
        self,
        steps: StepTable,
        size: int,
        seed: int,
        rank: int = 0,
        ranks: int = 1,
        workers: int = 0,
    ) -> None:
        self._steps, self._size, self._seed, self._workers = steps, size, seed, workers
        self._share = slice(rank, None, ranks)
        self._drawn = 0

    def __len__(self) -> int:
        return max(1, len(self._steps) // self._size)

    def __iter__(self) -> Iterator[TensorDict]:
        epoch, first = divmod(self._drawn, len(self))
        order = self._steps.epoch(np.random.default_rng([self._seed, epoch]))
        for batch in self._read(np.resize(order, (len(self), self._size))[first:, self._share]):
            self._drawn += 1
            yield batch

    def state_dict(self) -> dict[str, int]:
        return {"drawn": self._drawn}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._drawn = state["drawn"]

    def _read(self, batches: np.ndarray) -> Iterator[TensorDict]:
        if not self._workers:
            yield from map(self._steps.batch, batches)
            return
        with ThreadPoolExecutor(self._workers) as pool:
            ahead: deque[Future[TensorDict]] = deque()
            for steps in batches:
                ahead.append(pool.submit(self._steps.batch, steps))
                if len(ahead) > self._workers:
                    yield ahead.popleft().result()
            yield from (batch.result() for batch in ahead)


class SameBatches(Batches):
    """Every pass is the first epoch from its start, so that validations compare."""

    def __iter__(self) -> Iterator[TensorDict]:
        self._drawn = 0
        return super().__iter__()


class DataModule(LightningDataModule):
    """Shuffled steps of one or more datasets, with whole episodes held out for validation.

    Args:
        dataset: A dataset's folder or `hf://` address, or a list of them to mix.
        batch_size: The global batch, which devices divide among themselves.
        validation: The share of each dataset's episodes to hold out.
        window: What a step sees. By default, what the first dataset was written for.
        streams: The streams to read. By default, those that all the datasets have.
        transitions: Whether batches hold each step's next observation.
        clock: The stream whose readings are the steps, or a rate in hertz. By default the actions,
            or else the slowest sensor.
        seed: For the split and the order. By default, torch's seed.
        weights: Each dataset's share of the batches. By default, its share of the steps.
        episodes: The episodes to use of each dataset: their numbers, or how many from the first.
        image_size: The side, or the height and width, at which to read pictures.
        cache: Whether to decode and resize pictures once, into the cache folder.
        stream: Read an address shard by shard, and keep only those in use on disk.
        workers: Threads that read batches ahead.
        max_rate: Under a faster clock, the next observation is about 1 / `max_rate` seconds later.
            Data with no window then shows all readings of that time, and the actions ahead.
        skip_nan: Whether to leave out the steps that would hold NaN or infinity.

    Attributes:
        train: The steps to learn from.
        held_out: Those to validate on, if any.
        episodes: The training episodes of each dataset, whose `statistics` may be used.
    """

    def __init__(
        self,
        dataset: Path | list[Path],
        batch_size: int = 64,
        validation: float = 0.02,
        window: Window | None = None,
        streams: list[str] | None = None,
        transitions: bool = True,
        clock: Clock | None = None,
        seed: int | None = None,
        weights: list[float] | None = None,
        episodes: int | list[int] | None = None,
        image_size: Size | dict[str, Size] | None = None,
        cache: bool = True,
        stream: bool = False,
        workers: int = 0,
        max_rate: float | None = None,
        skip_nan: bool = False,
    ) -> None:
        super().__init__()
        require_positive(batch_size=batch_size, max_rate=1 if max_rate is None else max_rate)
        require(0 <= validation < 1, f"validation must be a share below 1, not {validation}")
        require(
            workers >= 0 and not (stream and workers), "workers must be 0, or more if not streaming"
        )
        self.paths = dataset if isinstance(dataset, list) else [dataset]
        count = len(self.paths)
        require(count > 0, "dataset is an empty list")
        require(weights is None or len(weights) == count, f"{count} datasets need {count} weights")
        self.batch_size, self.validation, self.weights = batch_size, validation, weights
        self.seed = torch.initial_seed() if seed is None else seed
        self._window, self._streams, self._stream, self._workers = window, streams, stream, workers
        self._subset = episodes if isinstance(episodes, list) else slice(episodes)
        self._clock, self._max_rate = clock, max_rate
        self._steps = partial(
            Steps, transitions=transitions, image_size=image_size, cache=cache, skip_nan=skip_nan
        )

    def setup(self, stage: str = "fit") -> None:
        datasets = [Dataset(path, self._stream).subset(self._subset) for path in self.paths]
        make = self._view(datasets)
        datasets = [
            complete_episodes(x, make.keywords["streams"], make.keywords["clock"]) for x in datasets
        ]
        if self.trainer:  # ranks that nobody seeded must still hold out the same episodes
            self.seed = self.trainer.strategy.broadcast(self.seed)
        splits = [dataset.split(self.validation, self.seed) for dataset in datasets]
        self.episodes = [train for train, _ in splits]
        self._held = [held.numbers.tolist() for _, held in splits]

        def table(parts: list[Dataset], weights: list[float] | None) -> StepTable:
            tables = [StreamedSteps(part, make) if part.streamed else make(part) for part in parts]
            return Mix(tables, weights) if len(tables) > 1 else tables[0]

        self.train = table(self.episodes, self.weights)
        require(len(self.train) > 0, f"{self.paths[0]} has no step at which every stream has begun")
        weights = self.weights or [1.0] * len(splits)
        held = [(part, w) for (_, part), w in zip(splits, weights, strict=True) if len(part) and w]
        self.held_out = (
            table([part for part, _ in held], self.weights and [w for _, w in held])
            if held
            else None
        )

    def state_dict(self) -> dict[str, Any]:
        return {"held_out": self._held}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require(
            state["held_out"] == self._held,
            "the checkpoint held out other episodes: the data or the seed has changed since",
        )

    def sample(self, count: int, held_out: bool = False) -> TensorDict:
        """The same random steps on every call and rank, for statistics or pictures."""
        steps = (held_out and self.held_out) or self.train
        return steps[steps.draw(np.random.default_rng(self.seed), count)]

    def train_dataloader(self) -> Batches:
        return self._batches(self.train, Batches)

    def val_dataloader(self) -> Batches | list[Batches]:
        return self._batches(self.held_out, SameBatches) if self.held_out else []

    def _view(self, datasets: list[Dataset]) -> "partial[Steps]":
        """How all the datasets are read. The first settles what the user has left open."""
        first, lead = datasets[0], 1
        shared = first.schema.select(
            n for n in first.schema if all(n in d.schema for d in datasets)
        )
        own = (first.window.history, first.window.horizon)
        window = self._window or Window(*({n: x[n] for n in x if n in shared} for x in own))
        chosen = (
            usual_streams(shared, window)
            if self._streams is None
            else first.schema.select(self._streams)
        )
        clock = default_clock(shared, chosen) if self._clock is None else self._clock
        if self._max_rate:
            timed = first.schema.select([*chosen, *([clock] if isinstance(clock, str) else [])])
            lead, spanning = slowed(timed, clock, self._max_rate)
            window = spanning if self._window is None and window == Window() else window
        return partial(self._steps, window=window, streams=chosen, clock=clock, lead=lead)

    def _batches(self, steps: StepTable, cls: type[Batches]) -> Batches:
        rank, ranks = (
            (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        )
        require(
            self.batch_size % ranks == 0,
            f"batch_size {self.batch_size} does not divide among {ranks} devices",
        )
        return cls(steps, self.batch_size, self.seed, rank, ranks, self._workers)
