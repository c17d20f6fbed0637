"""Reads a fit's CSV logs, without importing Lightning."""

import csv
from pathlib import Path

LOGS = "logs"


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
