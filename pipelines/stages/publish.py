"""A dataset or an artifact on the Hugging Face Hub."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipelines.stages.stage import Stage
from vtdata import layout
from vtdata.errors import require
from vtdata.publishing import Publication, fenced


@dataclass(kw_only=True)
class Publish(Publication, Stage):
    """Reports the `address` of the commit that holds it. Its other settings are `Publication`'s.

    Args:
        source: The folder of a dataset or an artifact.
    """

    source: Path

    def run(self, out: Path) -> dict[str, Any]:
        address = self.publish()
        (out / "address.txt").write_text(f"{address}\n")
        return {"address": address}

    def publish(self) -> str:
        if (self.source / layout.DATASET.header).exists():
            return self.dataset(self.source)
        from modules.artifact import ARTIFACT, FILES

        found = (self.source / ARTIFACT.header).exists()
        require(found, f"{self.source} is neither a dataset nor an artifact")
        header = ARTIFACT.read(self.source)
        usage = f'import modules\n\nmodel = modules.load("hf://{self.repo}")'
        about = {"class": header["spec"]["class_path"], "learned from": header["provenance"]}
        default = (
            f"---\ntags: [robotics]\n---\n\nIt takes raw readings.\n\n{fenced(about, 'json')}\n"
        )
        files = {name: self.source / name for name in FILES}
        return self.send("model", self.source, {}, files, default, fenced(usage, "python"))
