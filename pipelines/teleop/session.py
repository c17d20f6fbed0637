"""A sitting at the keyboard, recorded into a dataset."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import vtdata
from pipelines.stages.stage import Stage
from pipelines.teleop.keys import Verdict
from pipelines.teleop.operator import Operator
from pipelines.teleop.script import read_script
from pipelines.teleop.terminal import full_screen, has_terminal, typed
from vtdata import Recorder
from vtdata.errors import InputError, require, require_positive, unknown
from vtdata.sim import TASKS, TaskFactory, Workcell

PATIENCE = 3000  # steps an episode: a person is slower than the task's own limit allows


class Teleop(Stage):
    """Records the episodes that a person keeps, after those that the folder already holds.

    Args:
        task: A Workcell task.
        script: A file of keys to replay, in place of the keyboard.
        episodes: Stop after keeping this many more. By default, go on until told to quit.
        seed: Episode i's scene depends on this and i alone.
    """

    def __init__(
        self,
        task: TaskFactory,
        script: Path | None = None,
        episodes: int | None = None,
        seed: int = 0,
    ) -> None:
        if episodes is not None:
            require_positive(episodes=episodes)
        cell = task(1)
        if not isinstance(cell, Workcell):
            raise InputError(f"teleop drives a Workcell, which {type(cell).__name__} is not")
        cell.reseed(seed)
        self.task, self.script, self.episodes, self.seed = cell, script, episodes, seed
        self.provenance = cell.provenance() | {"policy": "teleop"}

    @classmethod
    def of_task(cls, name: str, settings: dict[str, Any]) -> Self:
        """For the task called `name`, which gets the settings that are not the sitting's own."""
        cells = {
            key: x for key, x in TASKS.items() if isinstance(x, type) and issubclass(x, Workcell)
        }
        if name not in cells:
            raise unknown("Workcell task", name, cells)
        own = {key: settings[key] for key in settings.keys() & {"keys", "episodes", "seed"}}
        options = {"max_steps": PATIENCE} | {k: x for k, x in settings.items() if k not in own}
        own["script"] = own.pop("keys", None)  # jsonargparse keeps the name `keys` for itself
        task = {"class_path": f"vtdata.sim.{cells[name].__name__}", "init_args": options}
        return cls.create(cls.parse(own | {"task": task}, "teleop"))

    def run(self, out: Path) -> dict[str, Any]:
        task, watched = self.task, not self.script or has_terminal()
        keys = read_script(self.script) if self.script else typed()
        if self.script and watched:  # the keyboard can still stop a replay
            keys = (replayed + live for replayed, live in zip(keys, typed(), strict=True))
        operator = Operator(task, keys, watched)
        with (
            full_screen() if watched else nullcontext(),
            Recorder(out, task.schema, task.window, self.provenance) as recorder,
        ):
            number, before, verdict = self._first_unused(out), len(recorder), ""
            while verdict != "quit" and len(recorder) - before != self.episodes:
                operator.title = f"{type(task).__name__} {number} | {len(recorder)} kept"
                verdict = self._attempt(number, operator, recorder)
                number += verdict != "restart"
            return {"kept": len(recorder) - before, "episodes": len(recorder)}

    def _attempt(self, number: int, operator: Operator, recorder: Recorder) -> Verdict:
        """`play` sets the clocks, so that they are those of a collection whatever the lag."""
        self.task.reseed(self.seed, "teleop", number)
        episode = operator.demonstrate()
        recorder.start()
        for name, values in episode.items():
            for value, time in zip(values, episode.times(name), strict=True):
                recorder.push(name, value, time)
        if (verdict := operator.judge(episode)) == "keep":
            origin = {"seed": self.seed, "episode": number, "replayed": bool(self.script)}
            recorder.finish(episode.info | origin)
        recorder.discard()
        return verdict

    def _first_unused(self, out: Path) -> int:
        """The number after the folder's last episode of this seed. It must be of this task."""
        dataset = vtdata.open(out)
        for key, ours in self.provenance.items():
            theirs = dataset.provenance.get(key)
            require(theirs == ours, f"cannot add to {out}: its {key} is {theirs}, not {ours}")
        infos = (dataset[i].info for i in range(len(dataset)))
        return 1 + max((x["episode"] for x in infos if x["seed"] == self.seed), default=-1)
