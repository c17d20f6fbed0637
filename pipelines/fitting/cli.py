"""Lightning CLI, with our defaults and one output folder."""

import json
import logging
import os
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import torch
from jsonargparse import Namespace
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import Logger, WandbLogger
from lightning.pytorch.plugins.io import CheckpointIO
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from modules.acceleration import has_bf16
from modules.learner import Learner
from pipelines.diagnosis import require_values
from pipelines.fitting.checkpoint import CHECKPOINT, DirectIO, KeepLatest
from pipelines.fitting.curves import read_curves
from pipelines.fitting.logs import standard_loggers
from pipelines.fitting.progress import Bar, Finish, progress
from pipelines.inputs import pinned, register_paths
from pipelines.pictures import save_picture
from vtdata.datamodule import DataModule

CONFIG, SUMMARY = "fit.yaml", "summary.json"
register_paths()


class FitCLI(LightningCLI):
    """Fits into one folder: `fit.yaml`, `last.ckpt`, `logs/`, `pictures/` and `summary.json`."""

    def __init__(self, arguments: list[str]) -> None:
        quieten()
        super().__init__(
            args=arguments,
            run=False,
            seed_everything_default=0,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_kwargs={"prog": "python -m pipelines fit"},
        )

    @staticmethod
    @cache
    def settings_parser() -> LightningArgumentParser:
        """A parser of the same settings that raises instead of exiting, and runs nothing."""
        quieten()
        parser = LightningArgumentParser(exit_on_error=False)
        parser.add_argument("--seed_everything", type=int, default=0)
        FitCLI.add_core_arguments_to_parser(parser)
        return parser

    @staticmethod
    def add_core_arguments_to_parser(parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.set_defaults(
            {
                "trainer.devices": 1,
                "trainer.enable_model_summary": False,
                "trainer.num_sanity_val_steps": 0,
            }
        )
        parser.add_lightning_class_args(LightningModule, "model", subclass_mode=True)
        parser.add_lightning_class_args(DataModule, "data", subclass_mode=True, required=False)
        parser.add_argument(
            "--out",
            type=Path | None,
            help="The folder to write; a fit that stopped there resumes. By default, a new one.",
        )
        parser.add_argument("--ckpt_path", type=Path | None, help="A checkpoint to resume from.")
        parser.add_argument(
            "--checkpoint_seconds", type=float, default=10.0, help="The least time between saves."
        )

    def before_instantiate_classes(self) -> None:
        require_values(self.config.as_dict(), {}, "")
        for key, value in list(self.config.items()):
            if isinstance(value, Path | list):
                self.config[key] = pinned(value)

    def instantiate_trainer(self, **_: Any) -> Trainer:
        given = self.config_init.trainer
        self.out = self.config.out or _new_folder(Path(given.default_root_dir or "runs"))
        self.out.mkdir(parents=True, exist_ok=True)
        loggers = [x for x in _listed(given.logger) if isinstance(x, Logger)]
        for logger in loggers:
            if isinstance(logger, WandbLogger) and logger.save_dir == ".":
                logger._wandb_init["dir"] = logger._save_dir = str(self.out)
        callbacks = [*_listed(given.callbacks), Finish()]
        callbacks.append(KeepLatest(self.out / CHECKPOINT, self.config.checkpoint_seconds))
        if given.enable_progress_bar is not False and not _any(callbacks, ProgressBar):
            callbacks.append(Bar())
        plugins = _listed(given.plugins)
        return super().instantiate_trainer(
            **hardware(given),
            default_root_dir=self.out,
            logger=[*standard_loggers(self.out), *loggers],
            callbacks=callbacks,
            enable_checkpointing=True,
            plugins=plugins if _any(plugins, CheckpointIO) else [*plugins, DirectIO()],
        )

    def fit(self) -> None:
        """Train, from the folder's checkpoint if it has one."""
        first = self.trainer.is_global_zero
        if first and not (self.out / CONFIG).exists():
            config = self.config.clone()
            config.out = None
            (self.out / CONFIG).write_text(self.parser.dump(config, skip_none=False), "utf-8")
        start = self.out / CHECKPOINT if (self.out / CHECKPOINT).exists() else self.config.ckpt_path
        if first and start:
            print(f"resuming from {start}", flush=True)
        if first and not self.config.out:
            print(f"writing to {self.out}", flush=True)
        try:
            self.trainer.fit(self.model, datamodule=self.datamodule, ckpt_path=start)
        except SystemExit:
            if self.trainer.interrupted and not self.trainer.received_sigterm:
                raise KeyboardInterrupt from None
            raise SystemExit(143) from None  # Lightning would report success after SIGTERM
        finally:
            for logger in self.trainer.loggers:
                if isinstance(logger, WandbLogger) and first:
                    logger.experiment.finish()  # or the next stage would log into this run
        if first:
            self._summarise()

    def _summarise(self) -> None:
        done, _, unit = progress(self.model)
        latest = {name: curve[max(curve)] for name, curve in read_curves(self.out).items()}
        if isinstance(self.model, Learner):
            for name, network in self.model.networks().items():
                latest[f"{name}_parameters"] = sum(x.numel() for x in network.parameters())
            for caption, tiles in self.model.pictures().items():
                save_picture(self.out, caption, tiles)
        (self.out / SUMMARY).write_text(json.dumps({unit: done} | latest, indent=1))


def hardware(trainer: Namespace) -> dict[str, Any]:
    """The accelerator and precision for Trainer settings that may leave them open."""
    found = "cuda" if torch.cuda.is_available() else "cpu"
    accelerator = found if trainer.accelerator == "auto" else trainer.accelerator
    device = found if accelerator == "gpu" else accelerator
    bf16 = device in (found, "cpu") and has_bf16(device)
    return {
        "accelerator": accelerator,
        "precision": trainer.precision or ("bf16-mixed" if bf16 else "32-true"),
    }


def _new_folder(parent: Path) -> Path:
    """Ranks after the first are new processes, which learn its choice from the environment."""
    if "LOCAL_RANK" not in os.environ or "PIPELINES_FIT_OUT" not in os.environ:
        parent.mkdir(parents=True, exist_ok=True)
        made = tempfile.mkdtemp(prefix=time.strftime("fit-%Y%m%d-%H%M%S-"), dir=parent.absolute())
        os.environ["PIPELINES_FIT_OUT"] = made
    return Path(os.environ["PIPELINES_FIT_OUT"])


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value] if value else []


def _any(objects: list[Any], cls: type) -> bool:
    return any(isinstance(x, cls) for x in objects)


def quieten() -> None:
    """Drop the libraries' banners and tips, and keep their real warnings."""
    for name in ("lightning.pytorch", "lightning.fabric", "torchrl"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", ".*LeafSpec")  # Lightning's own use of torch
    warnings.filterwarnings("ignore", "LightningCLI's args parameter")
