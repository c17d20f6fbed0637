"""Finds run folders, and reads what a comparison needs from them."""

import glob
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pipelines.fitting.curves import read_curves
from pipelines.key import Key
from pipelines.run_folder import HISTORY, LOG, METRICS, REPORT, RunFolder, RunRecord
from pipelines.store import RECORD
from vtdata.errors import InputError, require

SEEDS = ("seed", "seed_everything")


@dataclass(frozen=True)
class Outcome:
    """What one stage of a run gave. It needs only the record and the logs, not the weights."""

    path: Path
    key: Key
    digest: str
    metrics: dict[str, float]

    @cached_property
    def identity(self) -> str:
        """Equal for runs that share this result."""
        return self.key.name

    @cached_property
    def curves(self) -> dict[str, dict[int, float]]:
        return read_curves(self.path)


@dataclass(frozen=True, eq=False)
class Run:
    """A run folder, as it was when read.

    Attributes:
        record: None in a folder from before runs kept one.
        fault: Why its results cannot be used.
        group: The name that the user gave its row.
    """

    path: Path
    record: RunRecord | None
    stages: dict[str, Outcome] = field(default_factory=dict)
    fault: str = ""
    group: str = ""

    @property
    def name(self) -> str:
        path = self.path.absolute()
        return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)

    @property
    def stopped_after(self) -> str:
        return self.record.detail if self.record and self.record.state == "stopped" else ""

    @cached_property
    def settings(self) -> dict[str, str]:
        """All that its stages' keys hold but seeds and code, by `stage.setting`."""
        settings = {}
        made: dict[str, str] = {}
        for stage, outcome in self.stages.items():
            settings[stage] = outcome.key.kind
            for name, value in _whole_lists(outcome.key.settings).items():
                if not is_seed(name):
                    settings[f"{stage}.{name}"] = _text(value)
            for name, content in outcome.key.inputs.items():
                # An earlier stage's content varies with the seed, so its name stands for it.
                digest, slash, inside = content.partition("/")
                source = made.get(digest, digest[:12])
                settings[f"{stage}.{name}"] = source + slash + inside
            made.setdefault(outcome.digest, stage)
        return settings

    @cached_property
    def seeds(self) -> tuple[str, ...]:
        """Those of its fits, if it has any: a policy scored on other episodes is no new sample."""
        keys = [outcome.key for outcome in self.stages.values()]
        seeds = [
            _text(value)
            for key in [key for key in keys if key.kind == "fit"] or keys
            for name, value in key.settings.items()
            if is_seed(name) and value is not None
        ]
        return tuple(seeds or ([str(self.record.settings["seed"])] if self.record else []))

    @property
    def seed(self) -> str:
        return "/".join(dict.fromkeys(self.seeds))


def find_runs(arguments: Sequence[str]) -> list[Run]:
    """The runs in or below each `[NAME=]FOLDER`, where the folder may be a pattern. Each once."""
    runs: dict[Path, Run] = {}
    for argument in arguments:
        group, folders = _interpret(argument)
        found = [path for folder in folders for path in _runs_in(folder, set())]
        require(bool(found), f"{argument} holds no run")
        for path in found:
            run = runs.get(place := path.resolve()) or read_run(path)
            if group and run.group not in ("", group):
                raise InputError(f"{run.name} cannot be in both {run.group} and {group}")
            runs[place] = replace(run, group=group or run.group)
    return list(runs.values())


def read_run(path: Path) -> Run:
    record = RunFolder(path).record()
    if record and record.state == "failed":
        log = f"; see {LOG} there" if (path / LOG).exists() else ""
        return Run(path, record, fault=f"failed: {record.detail}{log}")
    if record and record.state not in ("finished", "stopped"):
        return Run(path, record, fault="not started" if record.state == "queued" else "unfinished")
    if not record and not (path / REPORT).exists():
        return Run(path, record, fault="unfinished")
    try:
        metrics = json.loads((path / METRICS).read_bytes())
        stages = {name: _outcome(path / name, values) for name, values in metrics.items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        return Run(path, record, fault=f"damaged: {error}")
    # Without a record, an interrupted rerun shows as stages that the metrics have not reached.
    if not record and {file.parent.name for file in path.glob(f"*/{RECORD}")} - set(stages):
        return Run(path, record, fault="unfinished")
    return Run(path, record, stages)


def _outcome(path: Path, metrics: dict[str, Any]) -> Outcome:
    record = json.loads((path / RECORD).read_bytes())
    numbers = {name: x for name, x in metrics.items() if type(x) in (int, float)}
    return Outcome(path, Key(**record["key"]), record["digest"], numbers)


def _interpret(argument: str) -> tuple[str, list[Path]]:
    """A name and its folders. Both may hold `=`, so the longest end that exists is the folder."""
    for start in [0, *(i + 1 for i, character in enumerate(argument) if character == "=")]:
        text = os.path.expanduser(argument[start:])  # noqa: PTH111
        matches = [text] if os.path.lexists(text) else sorted(glob.glob(text))  # noqa: PTH207
        if matches:
            return argument[: max(start - 1, 0)], list(map(Path, matches))
    raise InputError(f"{argument}: no such folder")


def _runs_in(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if not folder.is_dir() or (folder / RECORD).exists() or folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    children = sorted(child for child in folder.iterdir() if not child.name.startswith("."))
    below = [path for child in children for path in _runs_in(child, seen)]
    run = RunFolder(folder)
    # A store with no runs beside it was left by a run that never finished a stage.
    if run.record() or (folder / HISTORY).exists() or (run.store.root.exists() and not below):
        yield folder
    yield from below


def _whole_lists(settings: dict[str, Any]) -> dict[str, Any]:
    """A key lists `swap.0` and `swap.1`, which read better as one `swap`."""
    joined: dict[str, Any] = {}
    for name, value in settings.items():
        parent, _, index = name.rpartition(".")
        if index.isdigit() and int(index) == len(joined.get(parent, [])):
            joined.setdefault(parent, []).append(value)
        else:
            joined[name] = value
    return joined


def is_seed(setting: str) -> bool:
    return setting.rpartition(".")[2] in SEEDS


def _text(value: Any) -> str:
    """A value as an override would spell it."""
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    return value if isinstance(value, str) else json.dumps(value)
