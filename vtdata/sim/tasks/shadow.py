"""ViTaS's Pen, Block and Egg Rotate: a Shadow hand turns an object to a goal, and holds it."""

from typing import ClassVar, Literal, get_args

import mujoco
import numpy as np

from vtdata.errors import unknown
from vtdata.sim.hand_task import HandTask, View
from vtdata.sim.shadow_hand import FINGERS, PADS, shadow_scene
from vtdata.sim.touch import add_pads
from vtdata.window import Window

Goal = Literal["fixed", "random"]

UP = np.array([0.0, 0.0, 1.0])
FIXED_GOAL = np.array([0.53887393, 0, 0, -0.84238643])  # about -115° around the vertical
TOLERANCE, BONUS = 0.1, 100.0
START_SPREAD = 0.005  # the standard deviation of where the object is let go, in metres
SETTLING_STEPS = 10
DROPPED = 0.04  # the height below which an object has left the hand
JOINTS = 24


class Rotate(HandTask):
    """Turn an object in the hand, from a camera and the hand's taxels.

    Args:
        num_envs: How many simulations step together.
        goal: Whether all episodes share a goal, or each draws its own and observes it as `goal`.
        true_state: Whether to observe only `state`, and compute no image or touch.
        max_steps: When an episode is truncated. Nothing ends it sooner.
        window: What a step observes. By default, the latest readings.

    Attributes:
        goals: The rotation matrix that each episode asks for.
    """

    shape: ClassVar[str]
    view: ClassVar[View] = View(eye=(1.24, 0.95, 0.55), target=(1, 0.875, 0.185), fov=25)
    axes: ClassVar[slice] = slice(0, 3)
    """Those of the object's own axes whose directions count."""

    def __init__(
        self,
        num_envs: int = 1,
        goal: Goal = "fixed",
        true_state: bool = False,
        max_steps: int = 100,
        window: Window | None = None,
    ) -> None:
        if goal not in get_args(Goal):
            raise unknown("goal", goal, get_args(Goal))
        spec = shadow_scene(self.shape)
        add_pads(spec, [] if true_state else PADS)
        model = spec.compile()
        super().__init__(model, num_envs, max_steps, true_state)
        self.random_goal = goal == "random"
        self.goals = np.tile(_matrix(FIXED_GOAL), (num_envs, 1, 1))
        self._release = model.qpos0[JOINTS:]
        self._rotations = self.sim.body("object").xmat.reshape(num_envs, 3, 3)
        self.equip(self.view, PADS, FINGERS, window)

    def draw_turn(self, rng: np.random.Generator) -> np.ndarray:
        """A quaternion: any angle, around the vertical if the goal is fixed and else any axis."""
        return _turn(rng, any_axis=self.random_goal)

    def draw_start(self, rng: np.random.Generator) -> np.ndarray:
        """The quaternion at which the object is let go."""
        return self.draw_turn(rng)

    def randomise(self, ids: np.ndarray) -> None:
        """Let the object go over a closing hand, again until it stays there."""
        pending = ids
        while len(pending):
            self.sim.reset(pending, stage=mujoco.mjtStage.mjSTAGE_NONE)
            for i in pending:
                self.sim.qpos[i, -4:] = self.draw_start(self.rngs[i])
                self.sim.qpos[i, -7:-4] += self.rngs[i].normal(0, START_SPREAD, 3)
            self.sim.ctrl[pending] = self.controls(np.zeros(1))
            self.sim.step(pending, SETTLING_STEPS * self.substeps)
            pending = pending[self.sim.qpos[pending, -5] <= DROPPED]
        if self.random_goal:
            self.goals[ids] = [_matrix(self.draw_turn(self.rngs[i])) for i in ids]

    def distance(self) -> np.ndarray:
        """The angle from each object's rotation to its goal, in radians."""
        trace = (self._rotations * self.goals).sum(axis=(1, 2))
        return np.arccos(((trace - 1) / 2).clip(-1, 1))

    def score(self) -> tuple[np.ndarray, np.ndarray]:
        distance = self.distance()
        return BONUS * (distance < TOLERANCE) - distance, distance < TOLERANCE

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)

    def state(self) -> np.ndarray:
        """Joint angles and speeds; the object's place, axes, velocities and turn to the goal."""
        qpos, qvel, axes = self.sim.qpos, self.sim.qvel, self._rotations[..., self.axes]
        parts = (
            qpos[:, :JOINTS],
            qvel[:, :JOINTS],
            qpos[:, -7:-4] - self._release[:3],
            axes,
            qvel[:, -6:-3],
            self._rotations @ qvel[:, -3:, None],  # MuJoCo gives it in the object's frame
            self.goals[..., self.axes] @ axes.mT,
        )
        return np.hstack([part.reshape(self.num_envs, -1) for part in parts])

    def vectors(self) -> dict[str, np.ndarray]:
        if not self.random_goal:
            return {}
        return {"goal": self.goals[..., self.axes].reshape(self.num_envs, -1)}


class Block(Rotate):
    """Turn a 5 cm cube. Its goals, fixed or random, are turns around the vertical."""

    shape = "block"

    def draw_turn(self, rng: np.random.Generator) -> np.ndarray:
        return _turn(rng, any_axis=False)


class Egg(Rotate):
    """Turn a 6 × 6 × 8 cm ellipsoid. The fixed goal stands it on end."""

    shape = "egg"


class Pen(Rotate):
    """Point a pen, however it is turned around its own length. The fixed goal is upright."""

    shape = "pen"
    view = Rotate.view._replace(eye=(0.78, 1.02, 0.52), fov=35)
    axes = slice(2, 3)

    def draw_start(self, rng: np.random.Generator) -> np.ndarray:
        return self._release[3:]

    def distance(self) -> np.ndarray:
        """The angle that is left when the last of the x-y-z Euler angles is made the goal's."""
        x, y, z = np.stack([self._rotations[..., 2], self.goals[..., 2]]).T
        euler = np.stack([np.arctan2(-y, z), np.arctan2(x, np.hypot(y, z))])
        halves = (euler[..., 0] - euler[..., 1]) / 2
        return 2 * np.arccos(np.abs(np.cos(halves).prod(axis=0)))


def _turn(rng: np.random.Generator, any_axis: bool) -> np.ndarray:
    half = rng.uniform(-np.pi, np.pi) / 2
    axis = rng.uniform(-1, 1, 3) if any_axis else UP
    return np.array([np.cos(half), *np.sin(half) * axis / np.linalg.norm(axis)])


def _matrix(quaternion: np.ndarray) -> np.ndarray:
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, quaternion / np.linalg.norm(quaternion))
    return matrix.reshape(3, 3)
