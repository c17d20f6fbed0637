"""Replay that stores each observation once."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from tensordict import TensorDict
from torch import Tensor
from torchrl.data import LazyTensorStorage, ReplayBuffer


class Transitions(NamedTuple):
    """A batch of B. `tokens` is `(B, N, D)`; `reward` and `terminated` are `(B,)`."""

    tokens: Tensor
    action: Tensor
    reward: Tensor
    terminated: Tensor
    next_tokens: Tensor


class Replay:
    """A TorchRL buffer of transitions that refer by row to a ring of encoded observations.

    A transition brings at most two observations, so a ring of twice the capacity outlives every
    reference to it. Rows take up main memory only once they are written.

    Args:
        capacity: The most transitions to hold; the oldest make way.
        lead: The most transitions that are ever added at once.
        like: An observation `(N, D)`, with the type and device to store.
    """

    def __init__(self, capacity: int, lead: int, like: Tensor) -> None:
        self._capacity, self._stored, self._added = capacity, 0, 0
        self._ring = like.new_empty(2 * (capacity + 2 * lead), *like.shape)
        self._buffer = ReplayBuffer(storage=LazyTensorStorage(capacity, device=like.device))

    def __len__(self) -> int:
        return len(self._buffer)

    def store(self, tokens: Tensor) -> Tensor:
        """Keep observations `(B, N, D)`, and return their rows."""
        rows = (self._stored + torch.arange(len(tokens), device=self._ring.device)) % len(
            self._ring
        )
        self._ring.index_copy_(0, rows, tokens.to(self._ring))
        self._stored += len(tokens)
        return rows

    def add(self, **columns: Tensor) -> None:
        """Keep transitions, given as `row`, `action`, `reward`, `terminated` and `next_row`."""
        batch = TensorDict(columns, [len(columns["row"])], device=self._ring.device)
        self._buffer.extend(batch[-self._capacity :])
        self._added += min(len(batch), self._capacity)

    def sample(self, count: int, size: int) -> Iterator[Transitions]:
        """`count` uniform batches, drawn in one call and filled with tokens one at a time."""
        drawn = self._buffer.sample(count * size)
        names = ("row", "action", "reward", "terminated", "next_row")
        for row, *results, next_row in zip(*(drawn[n].split(size) for n in names), strict=True):
            tokens, next_tokens = (self._ring.index_select(0, x) for x in (row, next_row))
            yield Transitions._make((tokens, *results, next_tokens))

    def state_dict(self) -> dict[str, Any]:
        oldest_first = torch.arange(self._added - len(self), self._added) % self._capacity
        return {
            # Saving a plain slice would write the whole ring, and cloning it would double memory.
            "tokens": torch.from_dlpack(self._ring[: self._stored]),
            "stored": self._stored,
            "transitions": self._buffer[oldest_first].to_dict() if len(self) else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Fill an empty replay. It may be larger than the saved one if that never overflowed."""
        self._ring[: len(state["tokens"])] = state["tokens"]
        self._stored = state["stored"]
        if state["transitions"]:
            self.add(**state["transitions"])
