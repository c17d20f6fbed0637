"""Fills replay from datasets and from a collector, encoding each observation once."""

from typing import Any

import numpy as np
from tensordict import TensorDictBase
from torch import Tensor

from modules.acceleration import compute_dtype
from modules.nn.encoder import Encoder
from modules.rl.replay import Replay
from vtdata.schema import Schema
from vtdata.sim.task import Task
from vtdata.steps import Steps

CHUNK = 256  # stored transitions encoded at once


class Experience:
    """Replay of a frozen encoder's tokens for `sensors`, in the precision of autocast."""

    def __init__(self, encoder: Encoder, sensors: Schema, task: Task, capacity: int) -> None:
        self._encoder, self._sensors = encoder, sensors
        like = encoder(task.fake_tensordict().select(*sensors)).values[0]
        like = like.to(compute_dtype(like.device.type))
        self._dtype = like.dtype
        self.replay = Replay(capacity, max(CHUNK, task.num_envs), like)
        self._waiting: TensorDictBase | None = None

    def encode(self, observation: TensorDictBase) -> Tensor:
        return self._encoder({name: observation[name] for name in self._sensors}).values.to(
            self._dtype
        )

    def add_stored(self, steps: Steps) -> None:
        """Add a dataset's transitions."""
        others = [name for name in steps.schema if name not in self._sensors]
        for moments in np.array_split(steps.moments, len(steps) // CHUNK + 1):
            distinct, where = np.unique([moments, moments + 1], return_inverse=True)
            rows = self.replay.store(self.encode(steps.read(distinct, self._sensors)))
            row, next_row = rows[where]
            self.replay.add(row=row, next_row=next_row, **steps.read(moments, others))

    def add_live(self, step: TensorDictBase) -> None:
        """Add one step of each environment, with the `tokens` that were acted on.

        It enters replay at the next call, whose tokens are its next observation. After a
        termination they show a new episode, but no value is taken from there.
        """
        rows = self.replay.store(step["tokens"])
        if self._waiting is not None:
            after, following = self._waiting["next"], rows.clone()
            if (truncated := after["truncated"][:, 0]).any():  # needs its true last observation
                following[truncated] = self.replay.store(self.encode(after[truncated]))
            self.replay.add(next_row=following, **_columns(self._waiting))
        self._waiting = step.set("row", rows)

    def state_dict(self) -> dict[str, Any]:
        state = self.replay.state_dict()
        if self._waiting is not None:
            state["waiting"] = _columns(self._waiting), self.encode(self._waiting["next"])
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.replay.load_state_dict(state)
        if "waiting" in state:
            columns, tokens = state["waiting"]
            self.replay.add(next_row=self.replay.store(tokens), **columns)


def _columns(step: TensorDictBase) -> dict[str, Tensor]:
    results = {name: step["next", name][:, 0] for name in ("reward", "terminated")}
    return {"row": step["row"], "action": step["action"], **results}
