"""Rates of us and a peer, taken in turns so that both meet the same machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lightning import Callback, Trainer

from modules.rl import PPO, SAC
from pipelines.fitting.cli import quieten

WARM_UP, SECONDS, TURN = 3, 8.0, 0.5


@dataclass(frozen=True)
class Result:
    case: str
    unit: str
    ours: float
    peer: str
    theirs: float
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    def __str__(self) -> str:
        rates = f"{self.ours:,.0f} {self.unit}, {self.peer} {self.theirs:,.1f}"
        return f"{self.case}: {rates}: {self.ratio:.1f}× {self.note}".rstrip()


class Race:
    """Times our laps, and after each `TURN` of them lets the peer run until it has had as long."""

    def __init__(
        self, peer: Callable[[], Any], warm_up: int = WARM_UP, seconds: float = SECONDS
    ) -> None:
        for _ in range(warm_up):
            peer()
        self._peer, self._start, self._length = peer, 0.0, seconds
        self._laps, self._seconds = -warm_up, 0.0
        self._peer_laps, self._peer_seconds = 0, 0.0

    def lap(self) -> bool:
        """Call after each piece of our work. Returns whether the time is up."""
        self._laps += 1
        if self._laps > 0:
            self._seconds += time.perf_counter() - self._start
        if self._seconds - self._peer_seconds >= TURN:
            while self._peer_seconds < self._seconds:
                start = time.perf_counter()
                self._peer()
                self._peer_seconds += time.perf_counter() - start
                self._peer_laps += 1
        self._start = time.perf_counter()
        return self._seconds >= self._length

    def rates(self) -> tuple[float, float]:
        """Our laps a second, and the peer's."""
        return self._laps / self._seconds, self._peer_laps / self._peer_seconds


def race_calls(
    ours: Callable[[], Any], peer: Callable[[], Any], *, seconds: float = SECONDS
) -> tuple[float, float]:
    race = Race(peer, seconds=seconds)
    while not race.lap():
        ours()
    return race.rates()


def race_fit(
    model: SAC | PPO, precision: Any, peer: Callable[[], Any], warm_up: int = WARM_UP
) -> tuple[float, float]:
    """Our laps are the training steps of a real `Trainer.fit`, once they update."""
    race = Race(peer, warm_up)

    class Timer(Callback):
        def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
            trainer.should_stop = model.updates > 0 and race.lap()

    quieten()
    Trainer(
        accelerator="cpu",
        precision=precision,
        callbacks=[Timer()],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(model)
    return race.rates()
