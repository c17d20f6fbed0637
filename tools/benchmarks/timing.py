"""Rates, after a warm-up."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lightning import Callback, Trainer

from modules.rl import SAC
from pipelines.fitting.cli import quieten

WARM_UP, SECONDS = 3, 8.0


@dataclass(frozen=True)
class Result:
    case: str
    unit: str
    ours: float
    peer: str
    theirs: float

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    def __str__(self) -> str:
        rates = f"{self.ours:,.0f} {self.unit}, {self.peer} {self.theirs:,.1f}"
        return f"{self.case}: {rates}: {self.ratio:.1f}×"


class Stopwatch:
    """Counts laps for `SECONDS`, once `WARM_UP` laps are over."""

    def __init__(self) -> None:
        self._laps, self._start, self.rate = -WARM_UP, 0.0, 0.0

    def lap(self) -> bool:
        """Whether the time is up."""
        self._laps += 1
        if self._laps <= 0:
            self._start = time.perf_counter()
            return False
        elapsed = time.perf_counter() - self._start
        self.rate = self._laps / elapsed
        return elapsed >= SECONDS


def calls_per_second(work: Callable[[], Any]) -> float:
    watch = Stopwatch()
    work()
    while not watch.lap():
        work()
    return watch.rate


def training_steps_per_second(model: SAC, precision: Any) -> float:
    """Through a real `Trainer.fit`, counting only the steps that update."""
    watch = Stopwatch()

    class Timer(Callback):
        def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
            trainer.should_stop = model.updates > 0 and watch.lap()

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
    return watch.rate
