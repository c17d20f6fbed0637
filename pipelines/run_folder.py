"""The folder that a run leaves for its user."""

import json
import os
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from pipelines.store import RECORD, Result, Store
from vtdata.errors import require

METRICS, REPORT, HISTORY = "metrics.json", "report.html", "history.jsonl"


class RunFolder:
    """Each stage is a relative link into the folder's own store, so a copy of it works anywhere."""

    def __init__(self, path: Path) -> None:
        self.path, self.store = path, Store(path / ".store")

    def require_free(self, stages: Iterable[str]) -> None:
        """Raise if a run here would replace anything that no run made."""
        require(self.path.is_dir() or not self.path.exists(), f"out: {self.path} is not a folder")
        taken = [] if self.store.root.exists() else [METRICS, REPORT, HISTORY]
        for name in stages:
            place = self.path / name
            linked = place.is_symlink() and place.readlink().parts[0] == ".store"
            if not linked and not (place / RECORD).is_file():
                taken.append(name)
        for name in taken:
            free = not os.path.lexists(self.path / name)
            require(
                free, f"{self.path / name} was not made by a run; move it, or choose another out="
            )

    def current(self, stage: str) -> Result | None:
        """The result that the folder shows for a stage."""
        return Result.at(self.path / stage)

    def show(self, stage: str, result: Result) -> None:
        """Link a stage to a result. The history says which ones it showed before."""
        link, target = self.path / stage, Path(".store", self.store.adopt(result).path.name)
        if link.is_symlink() and link.readlink() == target:
            return
        if link.is_dir() and not link.is_symlink():  # copied by a tool that follows links
            self.store.set_aside(link)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        entry = {"time": datetime.now().isoformat(" ", "seconds"), "stage": stage}
        with (self.path / HISTORY).open("a") as history:
            print(json.dumps(entry | {"folder": str(target)} | result.metrics), file=history)

    def write_metrics(self, metrics: dict[str, dict[str, Any]]) -> None:
        self.write(METRICS, json.dumps(metrics, indent=2) + "\n")

    def write(self, name: str, text: str) -> None:
        draft = self.store.root / f".{name}"
        draft.write_text(text, encoding="utf-8")
        draft.replace(self.path / name)
