"""What the corrector learns (§III-C): the expert's action less the frozen master's."""

import numpy as np
import torch
from tensordict import TensorDict
from torch import Tensor

from modules.imitation import DiffusionPolicy
from vtdata.steps import Steps, StepTable

BATCH = 256


def residual_targets(expert: Tensor, master: Tensor) -> Tensor:
    """Δã* = ã_exp − ã_MGP, for normalised actions `(..., A)`."""
    return expert - master


def planning_steps(steps: np.ndarray, execute: int, phase: np.ndarray | int = 0) -> np.ndarray:
    """When the chunk in use at each step was drawn: at 0, `phase`, `phase + execute` and so on."""
    return np.maximum(steps - (steps - phase) % execute, 0)


class Residuals(StepTable):
    """Whole episodes, each once for every phase of the master's replanning.

    The master draws its chunk for each step once. A batch `(B, T, ...)` holds each step's `wrench`,
    the `planned` action in use, its `place` in the chunk, the `target`, and which steps `count`.

    Args:
        steps: The demonstrations, through a window with a step's readings of `sensor`.
        master: The frozen policy.
        sensor: The fast stream.
        seed: For the master's noise.
    """

    def __init__(self, steps: Steps, master: DiffusionPolicy, sensor: str, seed: int) -> None:
        self._execute = execute = master.execute
        self._starts = np.flatnonzero(np.diff(steps.moments, prepend=-2) > 1)
        self._lengths = np.diff(self._starts, append=len(steps))
        generator, parts = torch.Generator().manual_seed(seed), []
        for first in range(0, len(steps), BATCH):
            batch = steps[first : first + BATCH]
            readings = {name: batch[name] for name in master.encoder.schema}
            noise = torch.randn(len(batch), *master.diffusion.shape, generator=generator)
            drawn = master.draw(readings, noise)[:, :execute]
            expert = master.target(batch["action"].to(drawn), readings)[:, :execute]
            parts.append((batch[sensor].float(), drawn.cpu(), expert.cpu()))
        self._wrench, self._master, self._expert = map(torch.cat, zip(*parts, strict=True))

    def __len__(self) -> int:
        return len(self._starts) * self._execute

    def batch(self, steps: np.ndarray) -> TensorDict:
        episodes, phases = np.divmod(steps[:, None], self._execute)
        starts, lengths = self._starts[episodes], self._lengths[episodes]
        times = np.arange(lengths.max())
        now = np.minimum(times, lengths - 1)
        drawn = planning_steps(now, self._execute, phases)
        chosen = starts + drawn, now - drawn
        fields = {
            "wrench": self._wrench[starts + now],
            "planned": self._master[chosen],
            "place": torch.from_numpy(now - drawn),
            "target": residual_targets(self._expert[chosen], self._master[chosen]),
            "count": torch.from_numpy(times < lengths),
        }
        return TensorDict(fields, now.shape)
