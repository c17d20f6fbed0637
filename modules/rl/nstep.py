"""Replay of n-step transitions between stacked frames, for an encoder that is still learning."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from tensordict import TensorDict, TensorDictBase, cat
from torch import Tensor
from torchrl.data import LazyTensorStorage, ReplayBuffer

from modules.nn.encoder import Encoder
from modules.rl.frames import START, Frames
from vtdata.errors import require

Columns = dict[str, Tensor]


class Leaps(NamedTuple):
    """B transitions. The target of each is `reward + discount · Q(next_inputs)`."""

    inputs: dict[str, Tensor]
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_inputs: dict[str, Tensor]


def leap(steps: Sequence[Columns], gamma: float) -> Columns:
    """Join consecutive steps of each simulation into one transition, up to its episode's end."""
    first = steps[0]
    reward, discount = torch.zeros_like(first["reward"]), torch.ones_like(first["reward"])
    next_row, running = first["next_row"], torch.ones_like(first["done"])
    for step in steps:
        reward = reward + discount * step["reward"] * running
        # Only termination ends the sum: a truncated episode would have gone on.
        discount = (discount * gamma * ~step["terminated"]).where(running, discount)
        next_row = step["next_row"].where(running, next_row)
        running = running & ~step["done"]
    results = {"reward": reward, "discount": discount, "next_row": next_row}
    return {"row": first["row"], "action": first["action"], **results}


class FrameReplay(Frames):
    """A ring of frames, and a TorchRL buffer of transitions that refer to it by row.

    An episode of T steps takes T + 1 rows, its true last observation included. The ring therefore
    turns faster than the buffer, whose oldest transitions are passed over once they are stale.

    Args:
        encoder: Normalises the readings, and says which to keep and on which device.
        rate: The steps in a second.
        capacity: A transition is kept until this many more observations have come.
        dtype: The type in which to store frames.
        num_envs: How many simulations step together.
        n_step: The most steps that a transition spans.
        gamma: The discount of each.
    """

    def __init__(
        self,
        encoder: Encoder,
        rate: float | None,
        capacity: int,
        dtype: torch.dtype,
        num_envs: int,
        n_step: int,
        gamma: float,
    ) -> None:
        # No frame of a transition is more than this many rows older than the transition itself.
        lead = 2 * num_envs * (n_step + max(encoder.window.history.values(), default=1))
        super().__init__(encoder, rate, capacity + lead, dtype)
        self._lifetime, self._gamma, self._device = capacity, gamma, self._stacks.device
        self._buffer = ReplayBuffer(storage=LazyTensorStorage(capacity, device=self._device))
        self._rows = torch.full((num_envs,), START, device=self._device)
        self._waiting: deque[Columns] = deque()
        self._n_step = n_step

    def __len__(self) -> int:
        return len(self._buffer)

    def begin(self, observation: TensorDictBase, first: Tensor) -> dict[str, Tensor]:
        """Keep the observations that are their episode's `first`, and return all, normalised."""
        if first.any():
            rows = self.add(observation[first], self._rows.new_full((int(first.sum()),), START))
            self._rows = self._rows.masked_scatter(first.to(self._device), rows)
        return self[self._rows]

    def follow(self, step: TensorDictBase) -> None:
        """Keep the action and the outcome of a step from the observations of `begin`."""
        after = step["next"]
        columns = {name: after[name][:, 0] for name in ("reward", "terminated", "done")}
        columns |= {"action": step["action"], "row": self._rows}
        columns["next_row"] = self._rows = self.add(after, self._rows)
        self._waiting.append({name: x.to(self._device, copy=True) for name, x in columns.items()})
        if len(self._waiting) == self._n_step:
            self._buffer.extend(self._transitions(self._waiting))
            self._waiting.popleft()

    def sample(self, size: int) -> Leaps:
        """A uniform batch."""
        drawn = self._live(self._buffer.sample(2 * size))
        while len(drawn) < size:
            drawn = cat([drawn, self._live(self._buffer.sample(2 * size))])
        drawn = drawn[:size]
        results = (drawn[name] for name in ("action", "reward", "discount"))
        return Leaps._make((self[drawn["row"]], *results, self[drawn["next_row"]]))

    def mean_reward(self) -> Tensor:
        """The mean size of a transition's reward, divided among the steps that it may span."""
        return self._buffer[:]["reward"].abs().mean() / self._n_step

    def state_dict(self) -> dict[str, Any]:
        """The steps that still wait for their successors are saved as shorter transitions."""
        waiting = list(self._waiting)
        parts: Any = [self._transitions(waiting[i:]) for i in range(len(waiting))]
        if len(self):
            held = self._buffer[:]
            parts.insert(0, held[held["stamp"].argsort(stable=True)])
        return {
            # Saving a plain slice would write the whole ring, and cloning it would double memory.
            "rings": {name: torch.from_dlpack(x[: self.added]) for name, x in self._rings.items()},
            "stacks": self._stacks[: self.added].clone(),
            "added": self.added,
            "transitions": cat(parts).to_dict() if parts else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Fill an empty replay. It may be larger than the saved one if that never came round."""
        rows, self.added = len(state["stacks"]), state["added"]
        require(
            rows == min(self.added, len(self._stacks)),
            "to resume, keep the checkpoint's capacity, num_envs and n_step",
        )
        self._stacks[:rows] = state["stacks"]
        for name, ring in self._rings.items():
            ring[:rows] = state["rings"][name]
        if columns := state["transitions"]:
            saved = TensorDict(columns, [len(columns["row"])], device=self._device)
            self._buffer.extend(saved[-self._lifetime :])

    def _transitions(self, steps: Sequence[Columns]) -> Any:
        columns = leap(steps, self._gamma)
        columns["stamp"] = torch.full_like(columns["row"], self.added)
        return TensorDict(columns, [len(self._rows)], device=self._device)

    def _live(self, transitions: Any) -> Any:
        return transitions[transitions["stamp"] >= self.added - self._lifetime]
