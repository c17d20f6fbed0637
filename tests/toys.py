"""A task that is learned in seconds."""

import numpy as np

from vtdata import Stream, Window
from vtdata.sim import Task


class Guess(Task):
    """Each step shows a number in [-0.5, 0.5] and pays for an action near it.

    `clock` holds the episode's number and step. Odd episodes terminate after `brief` steps.
    """

    def __init__(self, num_envs=1, max_steps=5, brief=3):
        super().__init__(num_envs, max_steps)
        self.brief, (self.shown, self.miss) = brief, np.zeros((2, num_envs))
        sensors = {
            "image": Stream("image", (8, 8, 3), "uint8", rate=10),
            "skin": Stream("touch", (3, 8, 8), rate=10),
            "clock": Stream("state", (2,), rate=10),
        }
        self.declare(sensors, Stream("action", (1,), rate=10), Window())

    def begin(self, ids):
        self.shown[ids] = [self.rngs[i].uniform(-0.5, 0.5) for i in ids]

    def advance(self, action):
        self.miss = np.abs(action[:, 0] - self.shown)
        self.begin(np.flatnonzero(self.running))

    def sense(self, ids, first):
        shown = self.shown[ids].reshape(-1, 1, 1, 1, 1)
        return {
            "image": (np.ones((8, 8, 3)) * (128 + 200 * shown)).astype(np.uint8),
            "skin": (np.ones((3, 8, 8)) * shown).astype(np.float32),
            "clock": np.float32([self.episodes[ids], self.steps[ids]]).T[:, None],
        }

    def score(self):
        return -self.miss, (self.episodes % 2 == 1) & (self.steps + 1 >= self.brief)
