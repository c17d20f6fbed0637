"""The JSON file that makes a folder a dataset or an artifact, and says which version it is."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vtdata.errors import InputError, require
from vtdata.files import replace_file


@dataclass(frozen=True)
class Format:
    """A kind of folder. Its header is written last, so a folder that has one is whole."""

    name: str
    header: str
    version: int

    def write(self, folder: Path, content: dict[str, Any]) -> None:
        text = json.dumps({"format": self.name, "version": self.version} | content, indent=1)
        replace_file(folder / self.header, f"{text}\n".encode())

    def read(self, folder: Path) -> dict[str, Any]:
        path = folder / self.header
        require(folder.exists(), f"no {self.name} at {folder}: the folder does not exist")
        require(path.is_file(), f"no finished {self.name} at {folder}: it has no {self.header}")
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}") from None
        ours = isinstance(content, dict) and content.get("format") == self.name
        require(ours, f"{path} does not describe a {self.name}")
        require(
            content.get("version") in range(1, self.version + 1),
            f"{path} has format version {content.get('version')}, but this release reads "
            f"up to version {self.version}; upgrade the package",
        )
        return content
