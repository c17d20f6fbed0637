"""Checks a whole recipe before any of it runs."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from jsonargparse import Namespace

from modules.artifact import ARTIFACT
from pipelines.diagnosis import import_class, root_cause
from pipelines.inputs import pinned
from pipelines.key import Key, content_digest
from pipelines.recipe import REFERENCE, Recipe, substitute
from pipelines.sources import Sources
from pipelines.stages import KINDS, Stage
from pipelines.store import Result
from vtdata.errors import InputError, require, unknown
from vtdata.hub import is_address, local_folder


class Step:
    """One checked stage of a recipe.

    Attributes:
        needs: The stages whose results it reads.
    """

    def __init__(self, name: str, recipe: Recipe, sources: Sources) -> None:
        self.name, self._sources = name, sources
        self.stage, self._where, body = _stage_class(name, recipe.stages[name])
        self._body = pinned(self.stage.complete(body, recipe.seed, recipe.trainer))
        self.needs = list(dict.fromkeys(REFERENCE.findall(repr(self._body))))
        earlier = list(recipe.stages)[: list(recipe.stages).index(name)]
        for need in self.needs:
            if need not in recipe.stages:
                raise unknown(f"stage referred to by {name}:", need, earlier)
            require(
                need in earlier, f"{name} refers to the stage {need}, which must come before it"
            )

        config = self.stage.parse(self._body, self._where)
        self._settings = {
            key: value
            for key, value in _flatten(config)
            if not any(f"{key}.".startswith(f"{left_out}.") for left_out in self.stage.incidental)
        }
        for key, value in self._settings.items():
            if isinstance(value, Path) and not REFERENCE.search(str(value)):
                require(
                    is_address(value) or value.exists(),
                    f"{self._where}.{key}: {value} does not exist",
                )
        try:
            self.stage.create(config)
        except (ValueError, ImportError) as error:
            raise InputError(f"{self._where}: {root_cause(error)}") from None
        classes = [_import_path(self.stage), *_class_paths(self._settings.items())]
        self._code = sources.fingerprint(classes)

    def key(self, results: Mapping[str, Result]) -> Key:
        """Its key, once the stages that it needs have these results."""
        settings, inputs, code = {}, {}, dict(self._code)
        for name, value in self._settings.items():
            if isinstance(value, Path | str) and REFERENCE.search(str(value)):
                inputs[name] = substitute(str(value), lambda need: results[need].digest)
                value = Path(substitute(str(value), lambda need: str(results[need].path)))
            elif isinstance(value, Path) and is_address(value):
                inputs[name] = str(value)
                value = (
                    value if "/datasets/" in str(value) else local_folder(value, [ARTIFACT.header])
                )
            elif isinstance(value, Path):
                inputs[name] = content_digest(value)
            else:
                settings[name] = _import_path(value) if callable(value) else value
                continue
            if (value / ARTIFACT.header).is_file():  # loading it runs the code of its classes
                code |= self._sources.fingerprint(_class_paths(_flatten(ARTIFACT.read(value))))
        settings = json.loads(json.dumps(settings, default=str))
        return Key(self.stage.__name__.lower(), settings, inputs, code)

    def create(self, folder_of: Callable[[str], str]) -> Stage:
        """The stage, with its references replaced by folders."""
        return self.stage.create(self.stage.parse(substitute(self._body, folder_of), self._where))


def plan(recipe: Recipe) -> list[Step]:
    sources = Sources()
    return [Step(name, recipe, sources) for name in recipe.stages]


def _stage_class(name: str, entry: Any) -> tuple[type[Stage], str, dict[str, Any]]:
    """A stage's class, the dotted place of its settings, and those settings."""
    require(
        isinstance(name, str) and re.fullmatch(r"\w[\w-]*", name) is not None,
        f"the stage name {name!r} must be text of letters, digits, _ and -",
    )
    require(
        isinstance(entry, dict) and bool(entry), f"the stage {name} needs a kind, such as `fit:`"
    )
    custom = "class_path" in entry
    for key in entry:
        if key not in (valid := ("class_path", "init_args") if custom else KINDS):
            raise unknown(f"key in the stage {name}:", key, valid)
    require(custom or len(entry) == 1, f"the stage {name} has several kinds: {', '.join(entry)}")
    kind = "init_args" if custom else next(iter(entry))
    cls = import_class(entry["class_path"] if custom else KINDS[kind], name)
    if not issubclass(cls, Stage):
        raise InputError(f"{name}: {entry['class_path']} is not a pipelines.stages.Stage")
    body = entry.get(kind) or {}
    require(isinstance(body, dict), f"{name}.{kind} must be a mapping, not {body!r}")
    return cls, f"{name}.{kind}", body


def _flatten(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Leaves by dotted key. A list of plain values is one leaf."""
    if isinstance(value, Namespace):
        value = vars(value)
    elif isinstance(value, list | tuple) and not all(isinstance(x, int | float) for x in value):
        value = dict(enumerate(value))
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _flatten(inner, f"{prefix}{key}.")
    else:
        yield prefix[:-1], value


def _class_paths(leaves: Any) -> list[str]:
    return [
        _import_path(value) if callable(value) else value
        for key, value in leaves
        if callable(value) or key.endswith("class_path")
    ]


def _import_path(value: Any) -> str:
    return f"{value.__module__}.{value.__name__}"
