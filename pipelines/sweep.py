"""Which runs a sweep stands for. How they are launched is no concern of this file."""

import sys
import time
from collections.abc import Sequence
from dataclasses import replace

from tqdm import tqdm

from pipelines.job import Job
from pipelines.names import folder_names
from pipelines.recipe import Recipe, expand, load_recipe
from pipelines.run_folder import RunFolder
from pipelines.runner import Runner
from pipelines.store import Store
from vtdata.errors import blaming, require


class Sweep:
    """Checks every run on construction, and writes nothing until `queue`.

    Attributes:
        out: The folder that holds a folder for each run.
        jobs: One for each run.
    """

    def __init__(
        self,
        source: str,
        overrides: Sequence[str],
        force: Sequence[str] = (),
        keep: Sequence[str] = (),
        until: str | None = None,
    ) -> None:
        runs = expand(source, overrides)
        recipes = [load_recipe(source, run) for run in runs]
        names = folder_names([recipe.overrides for recipe in recipes])
        self.out = recipes[0].out
        require(self.out.is_dir() or not self.out.exists(), f"out: {self.out} is not a folder")
        store = Store(recipes[0].store) if recipes[0].store else RunFolder(self.out).store

        flags = [f"--force={stage}" for stage in force] + [f"--keep={stage}" for stage in keep]
        flags += [f"--until={until}"] if until else []
        flags += [f"--forced-at={time.time()}"] if force else []
        self.jobs: list[Job] = []
        self._runners: list[Runner] = []
        checking = tqdm(runs, "checking", leave=False, unit=" runs", disable=None)
        for run, recipe, name in zip(checking, recipes, names, strict=True):
            folder = RunFolder(self.out / name)
            if record := folder.record():
                require(
                    record.recipe == recipe.name,
                    f"{folder.path} holds a run of {record.recipe}; choose another out=",
                )
            with blaming(name):
                placed = replace(recipe, out=folder.path, store=store.root)
                self._runners.append(Runner(placed, force, keep, until))
            places = [f"out={folder.path}", f"store={store.root}"]
            command = (sys.executable, "-m", "pipelines", "run", source, *run, *places, *flags)
            self.jobs.append(Job(command, folder, store, _devices(recipe)))

    def explain(self) -> None:
        """Say for each stage of each run whether it would run, and why."""
        for job, runner in zip(self.jobs, self._runners, strict=True):
            print(f"[{job.name}]")
            runner.explain()

    def queue(self) -> list[Job]:
        """Record the runs that have work left as queued, and return their jobs."""
        left = []
        for job, runner in zip(self.jobs, self._runners, strict=True):
            if runner.is_done():
                print(f"{job.name}: cached")
            else:
                runner.queue()
                left.append(job)
        return left


def _devices(recipe: Recipe) -> int | None:
    fits = [stage["fit"] for stage in recipe.stages.values() if "fit" in stage]
    counts = [(recipe.trainer | (fit.get("trainer") or {})).get("devices", 1) for fit in fits]
    return max(counts, default=1) if all(type(n) is int and n > 0 for n in counts) else None
