"""One progress bar for a whole fit."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from modules.learner import Learner


def progress(module: LightningModule) -> tuple[int, int, str]:
    """The work done, the work in all, and their unit, for our modules and for plain ones."""
    return module.progress() if isinstance(module, Learner) else Learner.progress(module)  # type: ignore[arg-type]


class Bar(ProgressBar):
    """Counts in the module's own unit, and gives the rate and the time left."""

    _enabled = True

    def enable(self) -> None:
        self._enabled = True

    def disable(self) -> None:
        self._enabled = False

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        done, total, unit = progress(module)
        self._bar = tqdm(
            total=total,
            initial=done,
            unit=f" {unit}",
            leave=False,
            mininterval=1,
            disable=not self._enabled,
        )

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if self._bar.update(progress(module)[0] - self._bar.n):
            latest = trainer.callback_metrics
            shown = [name for name in ("loss", "train_success_rate") if name in latest]
            self._bar.set_postfix({name: float(latest[name]) for name in shown}, refresh=False)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._bar.close()


class Finish(Callback):
    """Tells Lightning that the last batch is the last, so that it logs and validates there."""

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if isinstance(module, Learner):
            done, total, _unit = module.progress()
            trainer.should_stop |= 0 < total <= done
