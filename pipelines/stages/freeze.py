"""A part of a checkpoint as an artifact."""

from pathlib import Path
from typing import Any, Literal

from modules.artifact import write
from pipelines.fitting.checkpoint import CHECKPOINT, read_checkpoint
from pipelines.stages.stage import Stage
from vtdata.errors import require, unknown


class Freeze(Stage):
    """Writes what `modules.load` reads.

    Args:
        source: A fit's folder, or a checkpoint file.
        part: Which of the model's networks to take.
    """

    def __init__(self, source: Path, part: Literal["encoder", "policy"]) -> None:
        self.source, self.part = source, part

    def run(self, out: Path) -> dict[str, Any]:
        path = self.source / CHECKPOINT if self.source.is_dir() else self.source
        require(path.is_file(), f"{self.source} is not a fit's folder: it has no {CHECKPOINT}")
        parts = read_checkpoint(path).get("parts", {})
        if self.part not in parts:
            raise unknown("part of this model:", self.part, parts)
        write(out, **parts[self.part])
        return {"weights": sum(x.numel() for x in parts[self.part]["weights"].values())}
