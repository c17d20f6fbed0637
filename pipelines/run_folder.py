"""The folder that a run leaves for its user."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pipelines.store import RECORD, Result, Store
from vtdata.errors import require

METRICS, REPORT, HISTORY = "metrics.json", "report.html", "history.jsonl"
RUN, LOG = "run.json", "run.log"

State = Literal["queued", "started", "waiting", "failed", "stopped", "finished"]


@dataclass(frozen=True)
class RunRecord:
    """What was asked of a run, and how far it got.

    Attributes:
        detail: The key that it is waiting for, why it failed, or the stage it stopped after.
    """

    recipe: str
    overrides: dict[str, str]
    choices: dict[str, str]
    settings: dict[str, Any]
    state: State
    detail: str = ""


class RunFolder:
    """Each stage is a relative link into the folder's own store, so a copy of it works anywhere."""

    def __init__(self, path: Path) -> None:
        self.path, self.store = path, Store(path / ".store")

    def require_free(self, stages: Iterable[str]) -> None:
        """Raise if a run here would replace anything that no run made."""
        require(self.path.is_dir() or not self.path.exists(), f"out: {self.path} is not a folder")
        taken = [] if self.store.root.exists() else [METRICS, REPORT, HISTORY]
        taken += [] if self.record() else [RUN]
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

    def record(self) -> RunRecord | None:
        try:
            return RunRecord(**json.loads((self.path / RUN).read_bytes()))
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return None

    def write_record(self, record: RunRecord) -> None:
        self.write(RUN, json.dumps(asdict(record), indent=2) + "\n")

    def mark(self, state: State, detail: str = "") -> None:
        """Change the state in the record, if there is one."""
        if record := self.record():
            self.write_record(replace(record, state=state, detail=detail))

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
        self.store.root.mkdir(parents=True, exist_ok=True)
        draft = self.store.root / f".{name}.{os.getpid()}"
        draft.write_text(text, encoding="utf-8")
        draft.replace(self.path / name)
