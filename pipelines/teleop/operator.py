"""A person's keys as a task's behaviour."""

import shutil
import time
from collections.abc import Iterator, Mapping

import numpy as np
from tensordict import TensorDictBase

from pipelines.teleop.keys import SHIFT, VERDICTS, Verdict, motion
from pipelines.teleop.screen import screen
from pipelines.teleop.terminal import show
from vtdata.episode import Episode
from vtdata.sim import Workcell, play

# How far the reference may lead the robot, so that a key held against an obstacle winds nothing up.
LEASH = np.array([0.04, 0.04, 0.04, 0.3, 0.3, 0.3, 1.0])


class Operator:
    """Moves the reference pose of a task with one simulation.

    Args:
        task: The task.
        keys: Gives the keys of each step.
        watched: Whether to draw, and to keep to real time.

    Attributes:
        title: What the status line starts with.
    """

    def __init__(self, task: Workcell, keys: Iterator[list[str]], watched: bool) -> None:
        self._task, self._keys, self._watched = task, keys, watched
        self._reference, self._fine, self._due = np.zeros(7), False, 0.0
        self.title = ""
        self._verdict: Verdict | None = None

    def demonstrate(self) -> Episode:
        """The task's next episode, until it ends or gets a verdict."""
        limit = self._task.max_steps
        episode = next(play(self._task, self._act))
        self._task.max_steps = limit
        return episode

    def judge(self, episode: Episode) -> Verdict:
        """The verdict on the episode just demonstrated. It waits for one, if there is none yet."""
        last = {name: values[-1] for name, values in episode.items()}
        outcome = next((x for x in ("success", "damage") if episode.info.get(x)), "failure")
        while not self._verdict:
            self._listen(last, f"{outcome}: keep, discard or restart?")
        return self._verdict

    def _act(self, observation: TensorDictBase) -> np.ndarray:
        """The next action. An episode waits for its first move, and a verdict makes it the last."""
        task = self._task
        readings = {name: values[0, -1] for name, values in task.readings.items()}
        pose, step = readings["proprio"], task.steps[0]
        if step == 0:
            self._reference, self._verdict = pose.astype(float), None
            move = np.zeros(7)
            while not move.any() and self._verdict in (None, "keep"):
                self._verdict = None
                move = self._listen(readings, "move to begin")
        else:
            move = self._listen(readings, f"recording, {step * task.period:.1f} s")
        if self._verdict:
            task.max_steps = step + 1
        wanted = (self._reference + move).clip(pose - LEASH, pose + LEASH)
        self._reference = wanted.clip(*task.rig.workspace)
        return self._reference[None]

    def _listen(self, readings: Mapping[str, np.ndarray], state: str) -> np.ndarray:
        """Show the readings until the next step is due, and give the motion asked for meanwhile."""
        if self._watched:
            status = f"{self.title} | {'fine' if self._fine else 'coarse'} | {state}"
            show(screen(readings, status, *shutil.get_terminal_size()))
            now = time.monotonic()
            self._due = max(self._due + self._task.period, now)  # lost time is not raced after
            time.sleep(self._due - now)
        keys = next(self._keys)
        self._fine ^= keys.count(SHIFT) % 2 == 1
        self._verdict = next((VERDICTS[key] for key in keys if key in VERDICTS), None)
        return motion(keys, self._fine)
