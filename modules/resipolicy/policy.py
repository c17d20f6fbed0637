"""The master and its corrector as one artifact, and the two loops in which they act."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from modules.acting import Acting, Runner
from modules.imitation import ChunkRunner, DiffusionPolicy
from modules.nn.encoder import Encoder, Readings
from modules.resipolicy.corrector import Corrector
from vtdata.errors import require
from vtdata.schema import Schema
from vtdata.window import Window


class ResiPolicy(Acting):
    """Acts by ã = ã_MGP + Δã. Its `runner` gives an action a step, and has a `reflex` between.

    Args:
        master: The frozen diffusion policy.
        corrector: What predicts Δã.
    """

    def __init__(self, master: DiffusionPolicy, corrector: Corrector) -> None:
        super().__init__()
        self.master, self.corrector = master, corrector
        self.schema = Schema({**corrector.schema.sensors, **master.schema})
        self.window = joint_window(master.window, corrector.sensor, corrector.stride)

    @property
    def encoder(self) -> Encoder:  # type: ignore[override]
        return self.master.encoder

    def runner(self, episodes: int = 1) -> Runner:
        return CorrectedRunner(self, episodes)


def joint_window(master: Window, sensor: str, stride: int) -> Window:
    """The master's window, and one step's readings of the fast sensor."""
    own = master.history.get(sensor, stride)
    require(own == stride, f"the master reads {own} of {sensor}, but a step has {stride}")
    return Window(master.history | {sensor: stride}, master.horizon)


class CorrectedRunner(ChunkRunner):
    """Corrects each step's action as the step begins, and again at each reading within it.

    Within a step the corrector decides anew from the same state, with its window moved on. So
    only the readings at the steps' own times advance the GRU, as they do in training.
    """

    def __init__(self, policy: ResiPolicy, episodes: int) -> None:
        super().__init__(policy.master, episodes)
        self.corrector = corrector = policy.corrector
        self.reflex = self._react
        (size,) = corrector.schema[corrector.sensor].shape
        self._stepped = self._latest = self.origins.new_zeros(episodes, corrector.kernel, size)
        self._before = self._after = self.origins.new_zeros(episodes, corrector.width)
        self._fresh = np.ones(episodes, bool)

    def reset(self, ids: np.ndarray, rngs: Sequence[np.random.Generator]) -> None:
        super().reset(ids, rngs)
        self._fresh[ids] = True

    def act(self, readings: Readings) -> Tensor:
        name = self.corrector.sensor
        require(name in readings.keys(), f"the readings lack {name}")  # noqa: SIM118
        new = self._checked(readings[name], self.corrector.stride)
        if self._fresh.any():
            self._stepped[self._fresh], self._after[self._fresh] = new[self._fresh, :1], 0
            self._fresh[:] = False
        self._stepped = self._latest = _slide(self._stepped, new)
        self._before = self._after
        actions, self._after = self._corrected()
        return actions

    @torch.no_grad()
    def _react(self, reading: np.ndarray) -> np.ndarray:
        require(not self._fresh.any(), "a reflex corrects a step's action; ask for that first")
        self._latest = _slide(self._latest, self._checked(reading, 1))
        actions = self._corrected()[0].cpu().numpy()
        return actions if reading.ndim > 1 else actions[0]

    def _corrected(self) -> tuple[Tensor, Tensor]:
        planned = self.planned()
        place = torch.from_numpy(self.cursor).to(planned.device)
        delta, state = self.corrector.step(self._latest, planned, place, self._before)
        return self.decode((planned + delta).clamp(*self.policy.diffusion.bounds)), state

    def _checked(self, raw: Tensor | np.ndarray, count: int) -> Tensor:
        episodes, _, size = self._latest.shape
        raw = raw if isinstance(raw, Tensor) else torch.tensor(raw)
        if raw.numel() != episodes * count * size or raw.shape[-1] != size:
            wanted = f"{count} readings of {size} numbers for each of {episodes} episodes"
            require(False, f"{self.corrector.sensor} must hold {wanted}, not {tuple(raw.shape)}")
        return raw.to(self._latest).reshape(episodes, count, size)


def _slide(window: Tensor, new: Tensor) -> Tensor:
    return torch.cat([window[:, new.shape[1] :], new], dim=1)
