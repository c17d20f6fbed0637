"""Runs a recipe's stages in order, each unless its result is stored."""

import shutil
import time
from collections.abc import Sequence
from typing import Any

from pipelines.key import Key
from pipelines.plan import Step, plan
from pipelines.recipe import Recipe
from pipelines.report import render_report, shown
from pipelines.run_folder import REPORT, RunFolder
from pipelines.store import Result, Store
from vtdata.errors import InputError, require, unknown


class Runner:
    """Checks a recipe on construction.

    Args:
        recipe: What to run.
        force: Stages to run even if they are stored.
        keep: Stages whose present result is accepted even if it is out of date.
        until: The last stage to run.
    """

    def __init__(
        self,
        recipe: Recipe,
        force: Sequence[str] = (),
        keep: Sequence[str] = (),
        until: str | None = None,
    ) -> None:
        names = list(recipe.stages)
        for name in [*force, *keep, *([until] if until else [])]:
            if name not in names:
                raise unknown("stage", name, names)
        self._recipe, self._force = recipe, force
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

    def run(self) -> dict[str, dict[str, Any]]:
        """Run what is needed, write the report, and return each stage's metrics."""
        results: dict[str, Result] = {}
        metrics = {}
        for step in self._steps:
            key = step.key(results)
            with self._store.lock(key):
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
        if step.name in self._force:
            return None
        return self._store.find(key) or self._folder.store.find(key)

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
        seconds = round(time.perf_counter() - start, 2)
        return self._store.commit(key, {**metrics, "seconds": seconds})
