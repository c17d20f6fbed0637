"""Runs a recipe's stages in order, each unless its result is stored."""

import json
import math
import shutil
import time
from collections.abc import Sequence
from typing import Any

from pipelines.key import Key
from pipelines.plan import Step, plan
from pipelines.recipe import Recipe
from pipelines.report import render_report, shown
from pipelines.run_folder import METRICS, REPORT, RunFolder, RunRecord, State
from pipelines.store import Busy, Result, Store
from vtdata.errors import InputError, require, unknown


class Runner:
    """Checks a recipe on construction.

    Args:
        recipe: What to run.
        force: Stages to run even if they are stored.
        keep: Stages whose present result is accepted even if it is out of date.
        until: The last stage to run.
        forced_at: When the forcing was asked for. A result made since then will do, so that the
            runs of a sweep make a common stage once.
    """

    def __init__(
        self,
        recipe: Recipe,
        force: Sequence[str] = (),
        keep: Sequence[str] = (),
        until: str | None = None,
        forced_at: float = math.inf,
    ) -> None:
        names = list(recipe.stages)
        for name in [*force, *keep, *([until] if until else [])]:
            if name not in names:
                raise unknown("stage", name, names)
        self._recipe, self._force, self._forced_at = recipe, force, forced_at
        self._folder = RunFolder(recipe.out)
        self._store = Store(recipe.store) if recipe.store else self._folder.store
        self._folder.require_free(names)
        self._kept: dict[str, Result] = {}
        for name in keep:
            require(name not in force, f"{name} cannot be both kept and forced")
            if (result := self._folder.current(name)) is None:
                raise InputError(f"--keep {name}: {recipe.out} has no result of that stage")
            self._kept[name] = result
        self._steps = plan(recipe)[: names.index(until) + 1 if until else None]
        last = self._steps[-1].name
        self._end = self._record("finished") if last == names[-1] else self._record("stopped", last)

    def explain(self) -> None:
        """Say for each stage whether it would run, and why."""
        results: dict[str, Result] = {}
        for step in self._steps:
            waiting = [need for need in step.needs if need not in results]
            if step.name in self._kept:
                results[step.name], verdict = self._kept[step.name], "kept"
            elif waiting:
                verdict = f"would run if the result of {' or '.join(waiting)} is new"
            elif found := self._stored(step, key := step.key(results)):
                results[step.name], verdict = found, "cached"
            else:
                verdict = f"would run: {self._reason(step, key)}"
            print(f"{step.name}: {verdict}")

    def is_done(self) -> bool:
        """Whether the folder already shows all that `run` would leave there."""
        results: dict[str, Result] = {}
        for step in self._steps:
            result = self._folder.current(step.name)
            if result is None or step.name in self._force or result.key != step.key(results):
                return False
            results[step.name] = result
        written = all((self._folder.path / name).exists() for name in (METRICS, REPORT))
        return written and self._folder.record() == self._end

    def queue(self) -> None:
        """Record that the run is to come, so that no comparison overlooks it."""
        self._folder.write_record(self._record("queued"))

    def run(self, wait: bool = True) -> dict[str, dict[str, Any]]:
        """Run what is needed, write the report, and return each stage's metrics.

        Args:
            wait: Whether to wait for a stage that another run is making, or to raise `Busy`.
        """
        self._folder.write_record(self._record("started"))
        try:
            metrics = self._run_stages(wait)
        except Busy as busy:
            self._folder.mark("waiting", str(busy))
            raise
        except Exception as error:
            self._folder.mark("failed", _in_a_line(error))
            raise
        self._folder.write_record(self._end)
        return metrics

    def _record(self, state: State, detail: str = "") -> RunRecord:
        recipe = self._recipe
        settings = json.loads(json.dumps(recipe.settings(), default=str))
        return RunRecord(recipe.name, recipe.overrides, recipe.choices, settings, state, detail)

    def _run_stages(self, wait: bool) -> dict[str, dict[str, Any]]:
        results: dict[str, Result] = {}
        metrics = {}
        for step in self._steps:
            key = step.key(results)
            with self._store.lock(key, wait):
                found = self._kept.get(step.name) or self._stored(step, key)
                result = self._store.adopt(found) if found else self._make(step, key, results)
            results[step.name] = result
            self._folder.show(step.name, result)
            metrics[step.name] = result.metrics | {"cached": found is not None}
            if result.key != key:
                metrics[step.name]["kept"] = True
            self._folder.write_metrics(metrics)
            figures = ", ".join(f"{name} {shown(x)}" for name, x in result.metrics.items())
            status = "kept" if result.key != key else "cached" if found else "done"
            print(f"{step.name}: {status} ({figures})", flush=True)
        folders = {name: result.path for name, result in results.items()}
        self._folder.write(REPORT, render_report(self._recipe, metrics, folders))
        print(f"report: {self._folder.path / REPORT}")
        return metrics

    def _stored(self, step: Step, key: Key) -> Result | None:
        found = self._store.find(key) or self._folder.store.find(key)
        if found and step.name in self._force and not found.made_since(self._forced_at):
            return None
        return found

    def _reason(self, step: Step, key: Key) -> str:
        if step.name in self._force:
            return "forced"
        if self._store.partial(key).exists():
            return "it was interrupted"
        previous = self._folder.current(step.name)
        changes = key.changes_from(previous.key) if previous else []
        more = [f"{len(changes) - 4} more changes"] if len(changes) > 4 else []
        return "; ".join(changes[:4] + more) or "it has no result yet"

    def _make(self, step: Step, key: Key, results: dict[str, Result]) -> Result:
        print(f"{step.name}: running, as {self._reason(step, key)}", flush=True)
        start, out = time.perf_counter(), self._store.partial(key)
        stage = step.create(lambda need: str(results[need].path))
        if out.exists() and not stage.resumable:
            shutil.rmtree(out)
        out.mkdir(exist_ok=True)
        if not any(out.iterdir()) and step.name not in self._force:
            shorter = [
                r for r in self._store.results(key.kind) if key.extends(r.key, stage.budgets)
            ]
            if shorter:
                longest = max(
                    shorter, key=lambda r: [r.key.settings.get(b) or 0 for b in stage.budgets]
                )
                stage.continue_from(longest.path, out)
        try:
            metrics = stage.run(out) or {}
        except InputError as error:
            raise InputError(f"{step.name}: {error}") from None
        except Exception as error:
            error.add_note(f"(in the stage {step.name})")
            raise
        seconds = round(time.perf_counter() - start, 2)
        return self._store.commit(key, {**metrics, "seconds": seconds})


def _in_a_line(error: Exception) -> str:
    kind = [] if isinstance(error, InputError) else [f"{type(error).__name__}:"]
    return " ".join([*kind, *str(error).splitlines()[:1], *getattr(error, "__notes__", [])[-1:]])
