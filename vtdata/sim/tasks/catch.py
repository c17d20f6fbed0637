"""Mobile Catch, the last phase of Catch_It: a hand on a mobile arm catches a thrown object."""

from functools import cache

import mujoco
import numpy as np

from vtdata.errors import require
from vtdata.schema import ActionMeaning
from vtdata.sim.allegro import PADS, PADS_PER_FINGER, RANGES
from vtdata.sim.hand_task import RATE, HandTask, View
from vtdata.sim.mobile import mobile_hand
from vtdata.sim.throws import FEATURES, NEAR, OBJECTS, add_object, throw
from vtdata.sim.touch import add_pads
from vtdata.sim.ur import UR
from vtdata.window import Window

# Lengths are in metres. The world's origin is under the base, and objects come from along x.
DURATION, IN_HAND = 2.5, 0.1
HOME = np.array([0.7, 0.0, 0.8, 0.0])  # the grasp's middle, and its roll about the fingers
WORKSPACE = np.array([0.1, 0.1, 0.1, 0.5])  # how far the target may go from home
PITCH = np.radians(35)  # of the fingers below level, so that the palm faces a typical flight
NORMAL, FINGERS = np.array([(np.sin(a), 0, np.cos(a)) for a in (PITCH, PITCH + np.pi / 2)])
SIDE = np.cross(FINGERS, NORMAL)
ELBOW_UP = (2.9, -1.4, 1.7, -2.9, -1.4, -1.7)
OPEN = np.array([0, 0.2, 0.2, 0.2] * 3 + [0.9, 0.5, 0.2, 0.2])
DRIVEN = [1, 2, 3, 5, 6, 7, 9, 10, 11, 12, 14, 15]  # the hand's other joints hold their angles
FIST = np.array([1.2, 1.2, 1.0] * 3 + [1.39, 1.0, 1.0])  # the expert's, of the driven joints
STRIDE = np.repeat([1.5, 0.025, 0.15], [2, 4, 12])  # m/s; m and rad; rad
EFFORT = np.repeat([0.2, 1.0, 0.0], [2, 4, 12]) * STRIDE
VIEW = View(eye=(1.2, 0.75, 1.4), target=(0.72, 0, 0.835), fov=28)


class Catch(HandTask):
    """Catch an object that is 0.25 m from the hand, and hold it until 2.5 s are up.

    Args:
        num_envs: How many simulations step together.
        tracking_error: The standard deviation, along each axis, of the hand's distance from the
            point of the flight that it meant to reach, in metres.
        true_state: Whether to observe a vector `state` in place of the three sensors.
        max_steps: When an episode is truncated, if its time is not yet up.
        window: What a step observes. By default, the latest readings.

    Attributes:
        object: The position of each object.
        kinds: Each object's place in `vtdata.sim.throws.OBJECTS`.
        lengths: How many steps each episode has until its time is up.
    """

    def __init__(
        self,
        num_envs: int = 1,
        tracking_error: float = 0.02,
        true_state: bool = False,
        max_steps: int = 50,
        window: Window | None = None,
    ) -> None:
        require(
            0 <= tracking_error <= 0.05,
            f"tracking_error must be from 0 to 0.05 m, not {tracking_error}",
        )
        super().__init__(_scene(0, not true_state), num_envs, max_steps, true_state)
        self.tracking_error, self.arm = tracking_error, UR(self.sim, "grasp")
        self._home_angles = self.arm.solve(HOME[:3], _rolled(HOME[3:]), ELBOW_UP)
        self._base = self.sim.qpos[:, :2]
        self.angles, self.object, self.quat = np.hsplit(self.sim.qpos[:, 8:], [16, 19])
        self._drive, _, self._grip = np.hsplit(self.sim.ctrl, [2, 8])
        self._contacts = self.sim.sensor("held").data[:, 0]
        self._target, self._effort = np.tile(HOME, (num_envs, 1)), np.zeros(num_envs)
        self.kinds, self.lengths, self._held = np.zeros((3, num_envs), np.int64)
        self._last_distance = np.zeros(num_envs)
        meaning = ActionMeaning("cartesian", "delta", "base", "roll", tuple(STRIDE.tolist()))
        self.equip(VIEW, PADS, PADS_PER_FINGER, window, meaning)

    @property
    def distance(self) -> np.ndarray:
        """From each object to the middle of the grasp."""
        return np.linalg.norm(self.object - self.arm.position, axis=1)

    def randomise(self, ids: np.ndarray) -> None:
        for i in ids:
            rng = self.rngs[i]
            offset, velocity, time = throw(rng, HOME[2], self.tracking_error)
            self.object[i], self.sim.qvel[i, 24:27] = HOME[:3] + offset, velocity
            self.lengths[i] = np.ceil((DURATION - time) * RATE)
            self.kinds[i], quat = rng.integers(len(OBJECTS)), rng.normal(size=4)
            self.quat[i] = quat / np.linalg.norm(quat)
        self.sim.set_models([_scene(kind, not self.true_state) for kind in self.kinds.tolist()])
        self.arm.angles[ids] = self.arm.targets[ids] = self._home_angles
        self.angles[ids] = self._grip[ids] = OPEN
        self._target[ids], self._held[ids], self._last_distance[ids] = HOME, 0, NEAR

    def advance(self, action: np.ndarray) -> None:
        command = action * STRIDE
        move, close = command[:, 2:6], command[:, 6:]
        self._drive[:], self._effort = command[:, :2], np.linalg.norm(action * EFFORT, axis=1)
        self._target = (self._target + move).clip(HOME - WORKSPACE, HOME + WORKSPACE)
        self.arm.reach(self._target[:, :3], _rolled(self._target[:, 3]))
        self._grip[:, DRIVEN] = (self._grip[:, DRIVEN] + close).clip(*RANGES[DRIVEN].T)
        self.sim.step(nstep=self.substeps)
        # Moving the origin to the base changes no physics, and makes the camera ride on it.
        self.object[:, :2] -= self._base
        self._base[:] = 0
        self.sim.forward()

    def vectors(self) -> dict[str, np.ndarray]:
        """`proprio`: the base's velocity, the arm's angles and speeds, and the hand's angles."""
        parts = [self.sim.qvel[:, :2], self.arm.angles, self.arm.speeds, self.angles]
        return {"proprio": np.hstack(parts)}

    def state(self) -> np.ndarray:
        """The robot, its targets, and the object's motion and kind, each near ±1."""
        speed, angles = self.sim.qvel, self.angles[:, DRIVEN]
        arm = [speed[:, :2], self.arm.speeds / 2, (self._target - HOME) / WORKSPACE]
        hand = [2 * angles - 1.4, self._grip[:, DRIVEN] - angles]
        offset = 15 * (self.object - self.arm.position)
        motion = [offset, speed[:, 24:27] / 2, np.tanh(speed[:, 27:] / 20), self.quat]
        held = np.column_stack([self._held > 0, self._held / RATE])
        return np.hstack([*arm, *hand, *motion, held, FEATURES[self.kinds]])

    def score(self) -> tuple[np.ndarray, np.ndarray]:
        """Catch_It's reward for this phase, scaled by a tenth as its learner scales it."""
        distance, touching = self.distance, self._contacts > 0
        approach, self._last_distance = self._last_distance - distance, distance
        holding = 0.01 * touching + 2 * touching * self._held / RATE
        self._held = (self._held + 1) * touching
        reward = approach + np.exp(-50 * distance**2) + holding + 0.1 * (1 - self._effort)
        last = self.steps + 1 >= np.minimum(self.lengths, self.max_steps)
        return reward, last & (distance < IN_HAND)

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        return self.distance > NEAR, self.steps >= self.lengths

    def expert(self) -> np.ndarray:
        """Close the hand as it gives way along the flight's line, and then follow the bounce."""
        velocity, steps = self.sim.qvel[:, 24:27], self.steps[:, None]
        offset = self.object - HOME[:3]
        along = np.vecdot(offset, velocity) / np.maximum(np.vecdot(velocity, velocity), 1e-9)
        meet = self.object - along[:, None] * velocity - 0.03 * (FINGERS + NORMAL)
        ahead = self.object - self.arm.position + 0.1 * velocity
        ahead[:, :2] -= 0.1 * self.sim.qvel[:, :2]
        flying, bouncing = steps < 2, (steps >= 2) & (steps < 14)
        move = flying * (meet - self._target[:, :3])
        move += bouncing * (ahead + 0.015 * (FINGERS + NORMAL))
        drive, roll = 25 * bouncing * ahead[:, :2], np.zeros((self.num_envs, 1))
        return (np.hstack([drive, move, roll, FIST - self._grip[:, DRIVEN]]) / STRIDE).clip(-1, 1)


def _rolled(roll: np.ndarray) -> np.ndarray:
    """The hand's axes, `(n, 3, 3)`, after a roll about its fingers."""
    axes = np.empty((len(roll), 3, 3))
    cos, sin = np.cos(roll)[:, None], np.sin(roll)[:, None]
    axes[..., 0], axes[..., 1] = cos * NORMAL + sin * SIDE, cos * SIDE - sin * NORMAL
    axes[..., 2] = FINGERS
    return axes


@cache
def _scene(kind: int, touch: bool) -> mujoco.MjModel:
    spec = mobile_hand()
    add_object(spec, OBJECTS[kind])
    spec.add_sensor(
        name="held",
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=mujoco.mjtObj.mjOBJ_GEOM,
        objname="object",
        intprm=(1, 0, 1),  # only the number of contacts
    )
    add_pads(spec, PADS if touch else [])
    return spec.compile()
