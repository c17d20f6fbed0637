"""Tasks whose simulations are one MuJoCo batch."""

from abc import abstractmethod

import mujoco
import numpy as np
from mujoco.batch import Batch

from vtdata.sim.task import Task


class MujocoTask(Task):
    """A subclass builds a model, calls `declare`, and implements `randomise`, `advance`, `sense`
    and `score`.

    Attributes:
        sim: The simulations.
    """

    def __init__(self, model: mujoco.MjModel, num_envs: int, max_steps: int) -> None:
        super().__init__(num_envs, max_steps)
        self.sim = Batch(model, num_envs, nthread=1)

    @abstractmethod
    def randomise(self, ids: np.ndarray) -> None:
        """Set up the simulations `ids`, which have been reset, drawing only from their `rngs`."""

    def begin(self, ids: np.ndarray) -> None:
        self.sim.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE)
        self.randomise(ids)
        self.sim.forward(ids)

    def check(self) -> None:
        if (unstable := self.sim.warning[..., 1].any(axis=1)).any():
            raise RuntimeError(f"the simulation diverged in episode {self.episodes[unstable][0]}")
