"""What a stage's result depends on."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from vtdata.cache import known_sha256


@dataclass(frozen=True)
class Key:
    """Equal keys stand for equal work. Each mapping is flat, by dotted setting or by module."""

    kind: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    code: dict[str, str]

    @property
    def name(self) -> str:
        """The result's folder in a store."""
        text = json.dumps(asdict(self), sort_keys=True)
        return f"{self.kind}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"

    def changes_from(self, old: "Key") -> list[str]:
        """Why this key is not the old one, in words."""

        def changed(new: dict[str, Any], was: dict[str, Any]) -> list[str]:
            return [name for name in new | was if new.get(name) != was.get(name)]

        return [
            *(
                f"{name} changed from {old.settings.get(name)} to {self.settings.get(name)}"
                for name in changed(self.settings, old.settings)
            ),
            *(f"the content of {name} changed" for name in changed(self.inputs, old.inputs)),
            *(f"the code of {name} changed" for name in changed(self.code, old.code)),
        ]

    def extends(self, old: "Key", budgets: Iterable[str]) -> bool:
        """Whether this is the old key with nothing changed but a budget raised."""
        raised = {
            name: now
            for name in budgets
            if (now := self.settings.get(name) or 0) > (old.settings.get(name) or 0) > 0
        }
        return bool(raised) and replace(old, settings=old.settings | raised) == self


def files_in(folder: Path) -> dict[str, Path]:
    """The files below a folder, by relative path. Folders behind links count; hidden ones don't."""
    found = {}
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            found[path.name] = path
        elif path.is_dir() and not path.name.startswith("."):
            found |= {f"{path.name}/{name}": file for name, file in files_in(path).items()}
    return found


def content_digest(path: Path) -> str:
    """A digest of a file's bytes, or of the names and bytes of a folder's files."""
    digest = hashlib.sha256()
    for name, file in (files_in(path) if path.is_dir() else {"": path}).items():
        digest.update(os.fsencode(name) + b"\0" + bytes.fromhex(known_sha256(file)))
    return digest.hexdigest()
