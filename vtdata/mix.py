"""Several tables of steps as one."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from tensordict import TensorDict

from vtdata.dataset import Dataset
from vtdata.errors import require
from vtdata.steps import Steps, StepTable


class _Joined(StepTable):
    """Parts of the given lengths, numbered one after another."""

    def __init__(self, like: StepTable, lengths: Sequence[int]) -> None:
        self.schema, self.window = like.schema, like.window
        self.transitions, self.provenance = like.transitions, like.provenance
        self._starts = np.append(0, np.cumsum(lengths))

    def __len__(self) -> int:
        return int(self._starts[-1])

    def _read(self, part: int, steps: np.ndarray) -> TensorDict:
        raise NotImplementedError

    def batch(self, steps: np.ndarray) -> TensorDict:
        if not (-len(self) <= steps.min() and steps.max() < len(self)):
            raise IndexError(f"there are only {len(self)} steps")
        steps = steps % len(self)
        parts = self._starts.searchsorted(steps, "right") - 1
        used = list(dict.fromkeys(parts.tolist()))
        pieces = [self._read(part, steps[parts == part] - self._starts[part]) for part in used]
        if len(pieces) == 1:
            return pieces[0]
        places = np.concatenate([np.flatnonzero(parts == part) for part in used])
        return torch.cat(pieces)[torch.from_numpy(places.argsort())]  # type: ignore[arg-type, return-value]


class Mix(_Joined):
    """Steps of several datasets with the same streams. Nothing is copied.

    An epoch is as long as all the parts together, and each part fills exactly its share of it.

    Args:
        parts: The tables to mix.
        weights: Their shares, in any unit. By default, their lengths.
    """

    def __init__(self, parts: Sequence[StepTable], weights: Sequence[float] | None = None) -> None:
        require(len(parts) > 0, "there is nothing to mix")
        super().__init__(parts[0], list(map(len, parts)))
        for number, part in enumerate(parts):
            part.schema.require_streams(self.schema, f"dataset {number} of the mix")
            same = [(p.schema.keys(), p.window, p.transitions) for p in (part, self)]
            require(same[0] == same[1], "the parts of a mix need the same streams and window")
            require(len(part) > 0, f"dataset {number} of the mix has no steps")
        shares = np.array(list(map(len, parts)) if weights is None else weights, float)
        require(len(shares) == len(parts), f"{len(parts)} datasets need {len(parts)} weights")
        require(shares.min() >= 0 < shares.sum() < np.inf, f"weights cannot be {weights}")
        self.parts, self._bounds = parts, np.append(0, shares.cumsum() / shares.sum())

    def epoch(self, rng: np.random.Generator) -> np.ndarray:
        def passes(part: StepTable, count: int) -> np.ndarray:
            return np.concatenate([part.epoch(rng) for _ in range(count // len(part) + 1)])[:count]

        return self._interleave(rng, len(self), passes)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return self._interleave(rng, count, lambda part, n: np.resize(part.draw(rng, n), n))

    def _interleave(
        self, rng: np.random.Generator, total: int, take: Callable[[StepTable, int], np.ndarray]
    ) -> np.ndarray:
        """Each part keeps its own order, which a streamed one needs."""
        counts = np.diff((self._bounds * total).round().astype(np.int64))
        steps = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        for number, places in enumerate([steps == number for number in range(len(counts))]):
            steps[places] = self._starts[number] + take(self.parts[number], counts[number])
        return steps

    def _read(self, part: int, steps: np.ndarray) -> TensorDict:
        return self.parts[part].batch(steps)


class StreamedSteps(_Joined):
    """Steps of a streamed dataset. An epoch shuffles groups of shards, and the steps within each.

    Its length is known from the index: a step for each reading of the clock. Where some of a
    group's readings make no step, as many of its other steps come twice.

    Args:
        dataset: A dataset opened with `stream=True`.
        make: Gives the steps of some of its episodes.
    """

    def __init__(self, dataset: Dataset, make: Callable[[Dataset], Steps]) -> None:
        shards = dataset.shard_numbers
        self._groups = dataset.shards.groups(np.unique(shards).tolist())
        self._parts = [dataset.subset(np.flatnonzero(np.isin(shards, x))) for x in self._groups]
        self._make, self._following = make, dict[int, int]()
        self._expect(0)
        self._current = 0, make(self._parts[0])
        clock = self._current[1].clock
        require(isinstance(clock, str), "a streamed dataset needs a stream as its clock")
        super().__init__(self._current[1], [x.counts(str(clock)).sum() for x in self._parts])

    def epoch(self, rng: np.random.Generator) -> np.ndarray:
        order = rng.permutation(len(self._parts)).tolist()
        self._following = dict(pairwise(order))
        return np.concatenate([rng.permutation(np.arange(*self._starts[i : i + 2])) for i in order])

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """From the first few groups."""
        available = int(self._starts[min(4, len(self._parts))])
        return np.sort(rng.choice(available, min(count, available), replace=False))

    def _expect(self, part: int) -> None:
        for shard in self._groups[part]:
            self._parts[part].shards.expect(shard)

    def _read(self, part: int, steps: np.ndarray) -> TensorDict:
        if self._current[0] != part:
            self._expect(part)
            self._current = part, self._make(self._parts[part])
        table, promised = self._current[1], self._starts[part + 1] - self._starts[part]
        require(
            len(table) > 0, f"shards {self._groups[part]} of {table.dataset.path} have no steps"
        )
        batch = table.batch(steps * len(table) // promised)
        if part in self._following:
            self._expect(self._following.pop(part))
        return batch
