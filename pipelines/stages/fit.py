"""Training, through Lightning CLI."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Self

from jsonargparse import ArgumentParser, Namespace
from lightning import LightningModule, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException

from modules.learner import Learner
from pipelines.fitting.checkpoint import CHECKPOINT
from pipelines.fitting.cli import CONFIG, SUMMARY, FitCLI, hardware
from pipelines.fitting.curves import LOGS
from pipelines.stages.stage import Stage
from pipelines.store import link_or_copy
from vtdata.datamodule import DataModule
from vtdata.errors import InputError, require

# Where a fit runs and what it shows. The batch is global, so devices do not change the work.
TRAINER_INCIDENTALS = (
    "accelerator devices num_nodes strategy logger log_every_n_steps default_root_dir profiler "
    "enable_progress_bar enable_model_summary"
)


class Fit(Stage):
    """Its settings are a Lightning CLI config, which it saves as `fit.yaml` and runs."""

    incidental = (
        "checkpoint_seconds",
        "model.init_args.compile",
        "data.init_args.cache",
        "data.init_args.workers",
        *(f"trainer.{name}" for name in TRAINER_INCIDENTALS.split()),
    )
    resumable = True
    budgets = ("trainer.max_steps", "trainer.max_epochs", "model.init_args.env_steps")

    def __init__(self, config: Namespace) -> None:
        self._config = config
        require(config.out is None, "a stage chooses its own folder; remove `out`")
        built = self.parser().instantiate(config)
        self._extendable = getattr(built.model, "extendable", False)
        try:
            self._processes = Trainer(**vars(built.trainer) | hardware(built.trainer)).world_size
        except MisconfigurationException as error:
            raise InputError(str(error)) from None
        if isinstance(built.model, Learner):
            built.model.require_devices(self._processes)

    def run(self, out: Path) -> dict[str, Any]:
        # Inputs lie beside `out`, and relative paths to them survive a move.
        text = self.parser().dump(self._config, skip_none=False)
        (out / CONFIG).write_text(text.replace(f"{out.parent}/", "../"), encoding="utf-8")
        arguments = ["--config", str(out / CONFIG), "--out", str(out)]
        if self._processes > 1:  # Lightning starts the other ranks by running sys.argv again
            child = subprocess.run(
                [sys.executable, "-m", "pipelines", "fit", *arguments], check=False
            )
            require(child.returncode == 0, f"the fit failed with exit status {child.returncode}")
        else:
            FitCLI(arguments).fit()
        return json.loads((out / SUMMARY).read_bytes())

    def continue_from(self, earlier: Path, out: Path) -> None:
        if self._extendable:
            link_or_copy(earlier / CHECKPOINT, out / "earlier.ckpt")
            (out / "earlier.ckpt").replace(out / CHECKPOINT)
            shutil.copytree(earlier / LOGS, out / LOGS)

    @classmethod
    def setting_types(cls) -> dict[str, Any]:
        objects = {"model": LightningModule, "data": DataModule | None, "trainer": Trainer}
        return objects | {
            "seed_everything": int,
            "checkpoint_seconds": float,
            "ckpt_path": Path | None,
        }

    @classmethod
    def complete(cls, body: dict[str, Any], seed: int, trainer: dict[str, Any]) -> dict[str, Any]:
        own = body.get("trainer") or {}
        shared = {"trainer": trainer | own} if isinstance(own, dict) else {}
        return {"seed_everything": seed} | body | shared

    @classmethod
    def parser(cls) -> ArgumentParser:
        return FitCLI.settings_parser()

    @classmethod
    def create(cls, config: Namespace) -> Self:
        return cls(config)
