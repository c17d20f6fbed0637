"""What the workcell's scripted experts are made of."""

from collections.abc import Sequence

import numpy as np

from vtdata.robot.rotations import shorten

MEMORY = 0.7  # the share of a tremor that lasts into the next step


class Script:
    """The state of a batch of scripted experts. Asking for an action does not change their noise.

    Attributes:
        phase: A number for the expert to keep, which is 0 as an episode starts.
        habit: Standard normal noise that holds for an episode, `(n, 7)`, to scale onto waypoints.
        tremor: Standard normal noise that wanders from step to step, `(n, 7)`.
    """

    def __init__(self, num_envs: int) -> None:
        self.phase = np.zeros(num_envs, int)
        self.habit, self.tremor = np.zeros((2, num_envs, 7))

    def start(self, i: int, rng: np.random.Generator) -> None:
        """Begin episode i."""
        self.phase[i] = 0
        self.habit[i], self.tremor[i] = rng.standard_normal((2, 7))

    def wander(self, rngs: Sequence[np.random.Generator]) -> None:
        """Move the tremor on by a step."""
        fresh = np.array([rng.standard_normal(7) for rng in rngs])
        self.tremor = MEMORY * self.tremor + np.sqrt(1 - MEMORY**2) * fresh

    def move_on(self, *done: np.ndarray) -> None:
        """Take each expert that is in phase k to the next, if `done[k]` holds for it."""
        self.phase += np.select([self.phase == k for k in range(len(done))], done, False)

    def choose(self, *values: np.ndarray) -> np.ndarray:
        """Each expert's row of `values[phase]`."""
        return np.stack(values)[self.phase, np.arange(len(self.phase))]

    @staticmethod
    def towards(
        pose: np.ndarray, goal: np.ndarray, stride: tuple[float, float], gain: float = 1.0
    ) -> np.ndarray:
        """The action that goes a share `gain` of the way from `pose` to `goal`, both `(n, 7)`.

        It moves and turns by at most `stride`, and takes the goal's opening as it is.
        """
        move = shorten(gain * (goal - pose)[:, :6], stride)
        return np.column_stack([pose[:, :6] + move, goal[:, 6]])
