"""The scripted expert of Plug and Assembly."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vtdata.robot.rotations import length
from vtdata.sim.workcell import OPEN, Script

# In metres, radians and newtons. Moves are those of one step.
STRIDE, GAIN = (0.011, 0.06), 0.6
BITE = 0.009  # how far below the part's top the TCP goes
AJAR, CLOSING, SQUEEZE = 0.014, 0.008, 0.01  # of the opening, over and under the part's width
HELD, PRESSING = 20.0, 2.0
HOVER = 0.015  # of the part's tip over the fixture
YIELD, INSIST = 0.3, 0.6  # the shares of the controller's give that it adds, and takes back
TREMOR = np.array([0.0007, 0.0007, 0.0004, 0.002, 0.002, 0.008, 0])


class View(NamedTuple):
    """What the expert sees and feels, with a row for each episode.

    Attributes:
        pose: The TCP's pose and the opening.
        force: The measured force on the tool.
        grip: The measured force of the grasp.
        position: The part's position.
        turn: Its rotation vector.
        fixture: Where the fixture appears to be: x, y and yaw.
        gap: How far the part's underside is above the fixture.
    """

    pose: np.ndarray
    force: np.ndarray
    grip: np.ndarray
    position: np.ndarray
    turn: np.ndarray
    fixture: np.ndarray
    gap: np.ndarray


@dataclass(frozen=True)
class Fitter:
    """Steers by the present alone, so that it mends its own tremor and any other mistake.

    All that it remembers is having begun to let go.

    Attributes:
        script: Its noise and its memory.
        half: Half the sides of the part's box.
        reach: How far the pins or the tenon stand out.
        top: The height at which it expects the fixture.
        compliance: How far the arm gives way to a newton.
    """

    script: Script
    half: tuple[float, float, float]
    reach: float
    top: float
    compliance: float

    def act(self, view: View) -> np.ndarray:
        over = length(view.fixture[:, :2] - view.position[:, :2])[:, 0] < 0.005
        self.script.move_on(over & (view.gap < 0.0005) & (view.force[:, 2] > PRESSING))
        work = np.where(view.grip[:, None] > HELD, self._fit(view), self._fetch(view))
        let_go = view.pose.copy()
        let_go[:, 6] = 2 * self.half[0] + AJAR
        return self.script.choose(work, let_go)

    def _fetch(self, view: View) -> np.ndarray:
        """Come down a funnel onto the part, and close."""
        pose, width = view.pose, 2 * self.half[0]
        goal = np.zeros_like(pose)
        goal[:, :3], goal[:, 5] = view.position, view.turn[:, 2]
        goal[:, 2] += 2 * self.half[2] - BITE
        astray, far = (length((goal - pose)[:, :axes])[:, 0] for axes in (2, 3))
        goal[:, 2] += np.interp(astray, (0.003, 0.02), (0, 0.035))
        closing = far < np.interp(pose[:, 6], (width + 0.004, width + AJAR), (0.008, 0.004))
        closed = np.maximum(pose[:, 6] - CLOSING, width - SQUEEZE)
        goal[:, 6] = np.where(closing, closed, np.interp(far, (0.004, 0.03), (width + AJAR, OPEN)))
        goal[closing & (view.grip > 1), 6] = width - SQUEEZE
        shake = np.interp(far, (0.004, 0.03), (0.5, 2))
        return self.script.towards(pose, goal, STRIDE, GAIN) + self._tremor(shake)

    def _fit(self, view: View) -> np.ndarray:
        """Lift the part clear, bring it down a funnel onto the holes, and feel it in."""
        pose, tip = view.pose, view.position[:, 2] - self.reach - self.top
        goal = pose.copy()
        goal[:, :2] += view.fixture[:, :2] - view.position[:, :2]
        goal[:, 3:6] -= view.turn
        goal[:, 5] += view.fixture[:, 2]
        astray = length((goal - pose)[:, :2])[:, 0]
        action = self.script.towards(pose, goal, STRIDE, GAIN)

        # Down in the stand or in the holes, the eye gives way to touch.
        free = np.interp(tip - 0.005 * (astray > 0.02), (-0.002, 0.004), (0, 1))
        sideways = [0, 1, 5]
        action[:, sideways] -= (1 - free[:, None]) * (action - pose)[:, sideways]
        action[:, :2] += YIELD * self.compliance * view.force[:, :2]

        height = np.interp(astray, (0.0025, 0.005, 0.03), (-0.05, HOVER, HOVER + 0.005))
        descent = np.interp(tip, (-self.reach, 0.004 - self.reach, 0.004, 0.015), (1.5, 3, 3, 5))
        action[:, 2] += (GAIN * (height - tip)).clip(-descent / 1000, STRIDE[0])
        entered = (view.gap < self.reach - 0.003) & (astray < 0.0025)
        action[:, 2] -= entered * INSIST * self.compliance * view.force[:, 2]

        action[:, 6] = 2 * self.half[0] - SQUEEZE
        shake = np.interp(tip, (0, HOVER), (0.3, 1)) * np.interp(astray, (0.005, 0.03), (1, 2))
        return action + self._tremor(shake)

    def _tremor(self, strength: np.ndarray) -> np.ndarray:
        return self.script.tremor * TREMOR * strength[:, None]
