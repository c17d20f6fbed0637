"""What MSDP's tasks share: a Panda over a table, with a camera and a force-torque sensor."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from vtdata.errors import require
from vtdata.schema import ActionMeaning, Stream
from vtdata.sim.camera import Camera
from vtdata.sim.mujoco_task import MujocoTask
from vtdata.sim.panda import Panda, add_panda
from vtdata.sim.task import Readings
from vtdata.window import Window

RATE, WRENCHES, SUBSTEPS = 20.0, 4, 12
GREY, BLUE, ORANGE = (0.5, 0.5, 0.5, 1), (0.15, 0.45, 0.95, 1), (1, 0.5, 0.1, 1)
GREEN, YELLOW = (0.1, 0.8, 0.2, 1), (1, 0.95, 0.2, 1)
ROUND_PEG_RADIUS = 0.012

Range = tuple[float, float]
"""The least and the greatest value of a uniform draw."""


@dataclass(frozen=True)
class Layout:
    """Where a task's arm moves and its camera looks, in metres and radians.

    Attributes:
        home: The tip's pose, (x, y, z, yaw), that episodes start around.
        stride: How far a full action puts the target from the tip. Without a yaw, yaw is held.
        workspace: The least and the greatest target.
        eye: Where the camera is.
        target: What it looks at.
        fov: Its field of view, in degrees.
    """

    home: tuple[float, float, float, float]
    stride: tuple[float, ...]
    workspace: tuple[Sequence[float], Sequence[float]]
    eye: Sequence[float]
    target: Sequence[float]
    fov: float


class Tabletop(MujocoTask):
    """Actions displace the arm's tip. The sensors are `image`, `proprio` and `wrench`.

    A subclass adds an arm and objects to `table()`, and implements `randomise` and `score`.
    """

    renderer = Camera.renderer

    def __init__(
        self,
        model: mujoco.MjModel,
        layout: Layout,
        num_envs: int,
        pixel_noise: float,
        max_steps: int,
        window: Window | None,
    ) -> None:
        super().__init__(model, num_envs, max_steps)
        self.layout = layout
        self.arm = Panda(self.sim, layout.home)
        self.camera = Camera(self.sim, layout.eye, layout.target, layout.fov, noise=pixel_noise)
        self._sensors = self.sim.bind("sensordata")
        self._wrenches = np.zeros((num_envs, WRENCHES, 6))

        sensors = {
            "image": Stream("image", self.camera.shape, "uint8", rate=RATE),
            "proprio": Stream("state", (14,), unit="rad, rad/s", rate=RATE),
            "wrench": Stream("wrench", (6,), unit="N, N m", rate=RATE * WRENCHES),
        }
        meaning = ActionMeaning(
            "cartesian",
            "delta",
            frame="base",
            rotation="yaw" if len(layout.stride) == 4 else None,
            scale=layout.stride,
        )
        action = Stream("action", (len(layout.stride),), rate=RATE, meaning=meaning)
        self.declare(sensors, action, window or Window(history={"wrench": WRENCHES}))

    @property
    def tip(self) -> np.ndarray:
        """The part of the tip's pose that actions move, `(num_envs, actions)`."""
        return self.arm.pose[:, : len(self.layout.stride)]

    def towards(self, goal: np.ndarray) -> np.ndarray:
        """The actions that take each tip straight towards a goal."""
        action = (goal - self.tip) / self.layout.stride
        return action / np.abs(action).max(axis=1, keepdims=True, initial=1)

    def place_fixture(self, ids: np.ndarray, pose: np.ndarray) -> None:
        """Put the scene's mocap body at `pose`, `(len(ids), 4)`."""
        self.sim.mocap_pos[ids, 0] = pose[:, :3]
        self.sim.mocap_quat[ids, 0, 0] = np.cos(pose[:, 3] / 2)
        self.sim.mocap_quat[ids, 0, 3] = np.sin(pose[:, 3] / 2)

    def advance(self, action: np.ndarray) -> None:
        self.arm.reach((self.tip + action * self.layout.stride).clip(*self.layout.workspace))
        sensed = self.sim.rollout(SUBSTEPS, record=("sensordata",))["sensordata"]
        self._wrenches = sensed.reshape(self.num_envs, WRENCHES, -1, 6).mean(axis=2)
        self.sim.forward(stage=mujoco.mjtStage.mjSTAGE_POS)

    def sense(self, ids: np.ndarray, first: bool) -> Readings:
        joints = np.hstack([self.arm.angles[ids], self.arm.speeds[ids]])
        wrenches = self._sensors[ids, None] if first else self._wrenches[ids]
        return {
            "image": self.camera.draw(ids, self.rngs)[:, None],
            "proprio": joints.astype(np.float32)[:, None],
            "wrench": wrenches.astype(np.float32),
        }


def table(friction: float = 0.3) -> mujoco.MjSpec:
    """An empty table. `friction` is the coefficient of every contact in the scene."""
    require(0 < friction <= 2, f"friction must be above 0 and at most 2, not {friction}")
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.timestep = 1 / RATE / SUBSTEPS
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.default.geom.friction[0] = friction
    spec.default.geom.solref[0] = 2 * spec.option.timestep  # as stiff as the step allows
    spec.default.geom.solimp[:2] = 0.95, 0.99
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), rgba=GREY)
    return spec


def add_panda_with_round_peg(spec: mujoco.MjSpec, length: float, rgba: Sequence[float]) -> None:
    """Add the arm. Its joints must be the scene's first."""
    add_panda(spec, length).add_geom(
        type=mujoco.mjtGeom.mjGEOM_CAPSULE,
        fromto=(0, 0, 0, 0, 0, ROUND_PEG_RADIUS - length),
        size=(ROUND_PEG_RADIUS, 0, 0),
        mass=0.1,
        rgba=rgba,
    )


def require_range(name: str, value: Range) -> None:
    """Raise an `InputError` unless `value` is two positive numbers in order."""
    require(
        np.shape(value) == (2,) and 0 < value[0] <= value[1] < np.inf,
        f"{name} must be [least, greatest], both above 0, not {value}",
    )
