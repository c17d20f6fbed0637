"""Recordings in another format as a dataset."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipelines.stages.stage import Stage
from pipelines.tables import printable
from vtdata.importers import Format, Options, convert


@dataclass(kw_only=True)
class Import(Options, Stage):
    """Says what it leaves out. Its other settings are `vtdata.importers.Options`.

    Args:
        format: What the source is.
        source: A file, a folder or an `hf://` address.
    """

    format: Format
    source: Path

    def run(self, out: Path) -> dict[str, Any]:
        dataset = convert(self.format, self.source, out, self)
        for label, key in (("left out", "left_out"), ("note on", "remarks")):
            for what, why in dataset.provenance[key].items():
                print(printable(f"{label} {what}: {why}"))
        return {
            "episodes": len(dataset),
            "streams": len(dataset.schema),
            "left_out": len(dataset.provenance["left_out"]),
        }
