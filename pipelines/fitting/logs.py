"""A fit's CSV and TensorBoard logs. Each resumption adds a version."""

from pathlib import Path

from lightning.pytorch.loggers import CSVLogger, Logger, TensorBoardLogger

from pipelines.fitting.curves import LOGS


def standard_loggers(out: Path) -> list[Logger]:
    return [
        CSVLogger(out / LOGS, name="csv"),
        TensorBoardLogger(out / LOGS, name="tensorboard", default_hp_metric=False),
    ]
