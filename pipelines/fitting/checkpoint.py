"""A fit's one checkpoint, from which it resumes."""

import pickle
import time
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from vtdata.errors import InputError, require

CHECKPOINT = "last.ckpt"


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """Memory-mapped, and without running any code that the file holds."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (RuntimeError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is not a readable checkpoint: {error}") from None


class DirectIO(TorchCheckpointIO):
    """Lightning's own holds a second copy in memory, which a replay buffer cannot afford."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        draft = Path(f"{path}.partial")
        draft.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            torch.save(checkpoint, file)
        draft.replace(path)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(path)


class KeepLatest(Checkpoint):
    """Saves at the end, and every `seconds` or less often if saving is slow."""

    def __init__(self, path: Path, seconds: float) -> None:
        self._path, self._seconds, self._due = path, seconds, 0.0
        self._random_state: torch.Tensor | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._due = time.monotonic() + self._seconds
        if self._random_state is not None:
            torch.set_rng_state(self._random_state.clone())
            torch.cuda.manual_seed_all(torch.initial_seed() + trainer.global_step)
        if trainer.global_rank:  # ranks share their weights' seed, but not their masks and noise
            torch.manual_seed(int(torch.randint(2**31, ())) + trainer.global_rank)

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if trainer.strategy.broadcast(time.monotonic() >= self._due):
            self._save(trainer, module)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._save(trainer, module)

    def state_dict(self) -> dict[str, Any]:
        return {"random_state": torch.get_rng_state()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._random_state = state["random_state"]

    def _save(self, trainer: Trainer, module: LightningModule) -> None:
        start = time.monotonic()
        finite = all(weight.isfinite().all() for weight in module.parameters())
        require(
            finite, "training diverged: the weights hold NaN or infinity; lower the learning rate"
        )
        for logger in trainer.loggers:
            logger.save()
        trainer.save_checkpoint(self._path)
        now = time.monotonic()
        self._due = now + self._seconds * max(1, 5 * (now - start))
