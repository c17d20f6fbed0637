"""The Micro-Residual Corrector (§III-C): a strided convolution over the wrench, and a GRU."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from modules.nn.mlp import mlp
from modules.nn.normaliser import Normaliser
from modules.part import Part
from vtdata.errors import require, require_positive
from vtdata.schema import Schema


class Corrector(Part):
    """Maps the raw wrench so far to a correction Δã of the master's normalised action.

    Args:
        schema: The fast sensor, and `action`.
        stride: How many of its readings come in a step.
        execute: How many actions the master takes of each chunk.
        span: How many steps' readings the convolution covers.
        width: The size of the convolution's output and of the GRU's state.
        sees_master: Whether it is also told the action that it corrects and its place in the chunk.
    """

    def __init__(
        self,
        schema: Schema,
        stride: int,
        execute: int,
        span: int = 2,
        width: int = 64,
        sees_master: bool = True,
    ) -> None:
        super().__init__()
        require_positive(stride=stride, execute=execute, span=span, width=width)
        sensors, (size,) = schema.sensors, schema["action"].shape
        one_vector = [len(stream.shape) for stream in sensors.values()] == [1]
        require(one_vector, f"the corrector reads one vector sensor, not {', '.join(sensors)}")
        ((self.sensor, stream),) = sensors.items()
        self.schema, self.execute, self.sees_master = schema, execute, sees_master
        self.stride, self.kernel, self.width = stride, span * stride, width
        self.normaliser = Normaliser(sensors)
        self.convolution = nn.Conv1d(stream.shape[0], width, self.kernel, stride)
        self.gru = nn.GRU(width + sees_master * (size + execute), width, batch_first=True)
        self.head = mlp(width, [width], size)
        for x in self.head[-1].parameters():  # it starts as the master alone
            nn.init.zeros_(x)

    def force_features(self, wrench: Tensor) -> Tensor:
        """Raw readings `(B, kernel + (T − 1)·stride, 6)` → one feature a step, `(B, T, width)`."""
        return nn.functional.silu(self.convolution(self.normaliser(self.sensor, wrench).mT)).mT

    def forward(self, wrench: Tensor, planned: Tensor, place: Tensor) -> Tensor:
        """Δã `(B, T, A)` for whole episodes.

        Args:
            wrench: `(B, T·stride, 6)`. Each step has the readings up to its own time.
            planned: The master's normalised actions, `(B, T, A)`.
            place: Where each of them stands in its chunk, `(B, T)`.
        """
        before = wrench[:, :1].expand(-1, self.kernel - self.stride, -1)
        return self._correct(torch.cat([before, wrench], dim=1), planned, place, None)[0]

    def step(
        self, wrench: Tensor, planned: Tensor, place: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One step's Δã `(B, A)` and state `(B, width)`, from the latest `kernel` readings."""
        delta, state = self._correct(wrench, planned[:, None], place[:, None], state[None])
        return delta[:, 0], state[0]

    def _correct(
        self, wrench: Tensor, planned: Tensor, place: Tensor, state: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        x = self.force_features(wrench)
        if self.sees_master:
            x = torch.cat([x, planned, nn.functional.one_hot(place, self.execute).to(x)], dim=2)
        states, last = self.gru(x, state)
        return self.head(states), last


CorrectorFactory = Callable[[Schema, int, int], Corrector]
"""`Corrector`, or in YAML its `class_path` and the arguments after `execute`."""
