"""A fit's CSV and TensorBoard logs. Each resumption adds a version."""

import csv
from pathlib import Path

from lightning.pytorch.loggers import CSVLogger, Logger, TensorBoardLogger

LOGS = "logs"


def standard_loggers(out: Path) -> list[Logger]:
    return [
        CSVLogger(out / LOGS, name="csv"),
        TensorBoardLogger(out / LOGS, name="tensorboard", default_hp_metric=False),
    ]


def read_curves(out: Path) -> dict[str, dict[int, float]]:
    """Each logged quantity by step, without the steps that a resumption did again."""
    curves: dict[str, dict[int, float]] = {}
    files = (out / LOGS).glob("csv/version_*/metrics.csv")
    for path in sorted(files, key=lambda path: int(path.parent.name.removeprefix("version_"))):
        with path.open(newline="") as file:
            rows = [
                row for row in csv.DictReader(file) if None not in row.values()
            ]  # not cut short
        if rows:
            start = int(float(rows[0]["step"]))
            curves = {name: {s: x for s, x in c.items() if s < start} for name, c in curves.items()}
        for row in rows:
            step = int(float(row.pop("step")))
            for name, text in row.items():
                if text and name != "epoch":
                    curves.setdefault(name, {})[step] = float(text)
    return {name: curve for name, curve in curves.items() if curve}
