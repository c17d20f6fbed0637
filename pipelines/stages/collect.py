"""Simulator rollouts as a dataset."""

from pathlib import Path
from typing import Any, Literal

from tqdm import tqdm

from pipelines.stages.stage import Stage
from vtdata.errors import require, require_positive
from vtdata.sim.rollout import RandomWalk, play
from vtdata.sim.task import TaskFactory
from vtdata.writer import Writer


class Collect(Stage):
    """Records whole episodes until there are enough `steps`, or else `episodes`.

    Args:
        task: The task to run.
        policy: `random` for a random walk, or the task's scripted `expert`.
        steps: The fewest steps to record.
        episodes: The number of episodes to record.
        seed: Episode i depends on this and i alone.
        num_envs: How many simulations step together.
    """

    incidental = ("num_envs",)

    def __init__(
        self,
        task: TaskFactory,
        policy: Literal["random", "expert"] = "random",
        steps: int | None = None,
        episodes: int | None = None,
        seed: int = 0,
        num_envs: int = 32,
    ) -> None:
        require((steps is None) != (episodes is None), "give either steps or episodes, not both")
        self.unit, self.budget = ("episodes", episodes or 0) if steps is None else ("steps", steps)
        require_positive(**{self.unit: self.budget})
        self.task, self.policy, self.seed = task(num_envs), policy, seed

    def run(self, out: Path) -> dict[str, Any]:
        task = self.task
        task.reseed(self.seed, "collect")
        behaviour = RandomWalk(task) if self.policy == "random" else lambda _: task.expert()
        provenance = task.provenance() | {"policy": self.policy, "seed": self.seed}
        totals, successes = {"episodes": 0, "steps": 0}, 0
        with (
            Writer(out, task.schema, task.window, provenance) as writer,
            tqdm(total=self.budget, unit=f" {self.unit}", leave=False, mininterval=0.5) as bar,
        ):
            for episode in play(task, behaviour):
                writer.add(episode)
                totals["episodes"] += 1
                totals["steps"] += len(episode["action"])
                successes += episode.info["success"]
                if totals[self.unit] >= self.budget:
                    break
                bar.update(totals[self.unit] - bar.n)
        return {**totals, "success_rate": successes / totals["episodes"]}
