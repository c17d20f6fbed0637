"""Sorts runs into rows, and labels each by what sets it apart."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

from pipelines.comparing.runs import Outcome, Run, is_seed
from pipelines.names import short_key, short_keys
from pipelines.run_folder import RunRecord

ENOUGH = 3  # settings in a label, unless more are needed to tell the rows apart


@dataclass(frozen=True)
class Row:
    """Runs that differ only by seed, or that the user gave one name.

    Attributes:
        runs: One for each seed.
        repeats: The other runs, each with the one that has its seed.
    """

    label: str
    runs: list[Run]
    repeats: dict[Run, Run]

    def outcomes(self, stage: str) -> list[Outcome]:
        """The results of a stage. One that several runs share is one sample."""
        found = [run.stages[stage] for run in self.runs if stage in run.stages]
        return list({outcome.identity: outcome for outcome in found}.values())


def sort_into_rows(runs: Sequence[Run], left_out: Container[Run]) -> list[Row]:
    """Runs that are left out count for the labels, so that a failure does not change them."""
    groups: dict[object, list[Run]] = defaultdict(list)
    for run in runs:
        if run not in left_out:
            groups[run.group or frozenset(run.settings.items())].append(run)
    examples = [next((run for run in group if run.record), group[0]) for group in groups.values()]
    rows = []
    for group, label in zip(groups.values(), _labels(examples, _typed(runs)), strict=True):
        first = {run.seeds: run for run in reversed(group)}
        repeats = {run: first[run.seeds] for run in group if first[run.seeds] is not run}
        rows.append(Row(label, [run for run in group if run not in repeats], repeats))
    return rows


def differing(settings: Sequence[Mapping[str, str]]) -> list[str]:
    """The keys whose value is not the same in all, or that some lack."""
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if len({one.get(key) for one in settings}) > 1]


def _labels(runs: list[Run], typed: dict[Run, str]) -> list[str]:
    """The user's name, else what they typed, with settings where that leaves rows alike."""
    all_typed = all(run in typed for run in runs)
    peers: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        peers[typed.get(run, "")].append(run)
    if not all_typed:
        peers[""] = runs
    settings = {start: _settings(alike) for start, alike in peers.items()}
    labels = []
    for run in runs:
        start = typed.get(run, "")
        plain = "default" if len(runs) > 1 else run.record.recipe if run.record else "all runs"
        labels.append(run.group or f"{start} {settings[start][run]}".strip() or plain)
    return labels


def _typed(runs: Sequence[Run]) -> dict[Run, str]:
    """The recipe and the overrides, where they differ, of each run that recorded them."""
    records = {run: run.record for run in runs if run.record}
    # Beside a run whose overrides are not known, any override may be what differs.
    keys = differing([r.record.overrides if r.record else {} for r in runs if r.record or r.stages])
    names = short_keys(key for key in keys if not is_seed(key))
    several_recipes = len({record.recipe for record in records.values()}) > 1
    labels = {}
    for run, record in records.items():
        # With several keys, spelling out all that a run left alone would bury what it changed.
        values = _in_use(next(iter(names)), run, record) if len(names) == 1 else {}
        values |= record.overrides
        words = [f"{name}={values[key]}" for key, name in names.items() if key in values]
        labels[run] = " ".join([record.recipe] * several_recipes + words)
    return labels


def _in_use(key: str, run: Run, record: RunRecord) -> dict[str, str]:
    """The value of a key that other runs overrode, if this run has just one."""
    chosen = record.choices | {"scale": record.settings["scale"]}
    if key in chosen:
        return {key: chosen[key]}
    values = {
        value
        for name, value in run.settings.items()
        if short_key(name) == short_key(key) or name.endswith(f".{key}")
    }
    return {key: values.pop()} if len(values) == 1 else {}


def _settings(runs: list[Run]) -> dict[Run, str]:
    """A few of the settings that differ: first classes, and last those that only some runs have."""
    keys = differing([run.settings for run in runs])
    columns = {key: tuple(run.settings.get(key) for run in runs) for key in keys}
    keys.sort(key=lambda key: (None in columns[key], not key.endswith("class_path")))

    def kinds(keys: list[str]) -> int:
        return len(set(zip(*(columns[key] for key in keys), strict=True))) or 1

    chosen: list[str] = []
    for key in keys:
        # A shared value, such as the task's, differs alike in every stage that uses it.
        echo = any(columns[key] == columns[other] for other in chosen)
        welcome = len(chosen) < ENOUGH and None not in columns[key] and not echo
        if welcome or kinds([*chosen, key]) > kinds(chosen):
            chosen.append(key)
    names = short_keys(chosen)
    return {
        run: " ".join(f"{names[key]}={run.settings[key]}" for key in chosen if key in run.settings)
        for run in runs
    }
