"""What the tasks of dexterous hands share: joint targets in, and sight and touch or state out."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from vtdata.schema import ActionMeaning, Stream
from vtdata.sim.camera import Camera
from vtdata.sim.mujoco_task import MujocoTask
from vtdata.sim.task import Readings
from vtdata.sim.touch import BatchTouch, Pad, hand_map
from vtdata.window import Window

RATE, MAP_SIZE = 25.0, 32


class View(NamedTuple):
    """Where a camera is, what it looks at, and its field of view in degrees."""

    eye: Sequence[float]
    target: Sequence[float]
    fov: float


class HandTask(MujocoTask):
    """Actions span the actuators' control ranges, at 25 Hz.

    The sensors are `image`, `touch` and any `vectors`, or with `true_state` only `state`.

    A subclass builds a model (with `add_pads`, unless `true_state`), sets its own attributes, calls
    `equip`, and implements `state`, `randomise` and `score`. If it overrides `advance`, that must
    end in a full `forward`, as touch needs the forces.

    Attributes:
        substeps: How many steps of the model make one of the task.
    """

    def __init__(
        self, model: mujoco.MjModel, num_envs: int, max_steps: int, true_state: bool
    ) -> None:
        super().__init__(model, num_envs, max_steps)
        self.true_state = true_state
        self.substeps = round(1 / RATE / model.opt.timestep)
        low, high = model.actuator_ctrlrange.T
        self._middle, self._reach = (high + low) / 2, (high - low) / 2

    @abstractmethod
    def state(self) -> np.ndarray:
        """The true state, `(num_envs, size)`."""

    def vectors(self) -> dict[str, np.ndarray]:
        """The sensors beside sight and touch, such as `proprio`, each `(num_envs, size)`."""
        return {}

    def equip(
        self,
        view: View,
        pads: Sequence[Pad],
        fingers: Sequence[int],
        window: Window | None,
        meaning: ActionMeaning | None = None,
    ) -> None:
        """Set up the sensors and declare them. It calls `state` or `vectors` for their sizes.

        Args:
            view: The camera's.
            pads: Finger by finger, each from its base to its tip, and then those of the palm.
            fingers: How many pads each finger has.
            window: What a step observes. By default, the latest readings.
            meaning: That of the actions, with a `scale` for each, if they are not joint targets.
        """
        sensors = {}
        if not self.true_state:
            self.renderer, self.camera = Camera.renderer, Camera(self.sim, *view)
            sensors["image"] = Stream("image", self.camera.shape, "uint8", rate=RATE)
            self.touch, self._fingers = BatchTouch(self.sim, pads), fingers
            sensors["touch"] = Stream("touch", (3, MAP_SIZE, MAP_SIZE), unit="N", rate=RATE)
        for name, values in self._vectors().items():
            sensors[name] = Stream("state", values.shape[1:], rate=RATE)
        meaning = meaning or ActionMeaning("joint", "absolute", scale=tuple(self._reach.tolist()))
        action = Stream("action", (len(meaning.scale or ()),), rate=RATE, meaning=meaning)
        self.declare(sensors, action, window or Window())

    def controls(self, action: np.ndarray) -> np.ndarray:
        """The actuators' controls that actions stand for."""
        return self._middle + self._reach * action

    def advance(self, action: np.ndarray) -> None:
        self.sim.ctrl[:] = self.controls(action)
        stages = mujoco.mjtStage  # only touch needs the forces
        stage = stages.mjSTAGE_VEL if self.true_state else stages.mjSTAGE_ACC
        self.sim.step(nstep=self.substeps, stage=stage)

    def sense(self, ids: np.ndarray, first: bool) -> Readings:
        readings = {name: x[ids].astype(np.float32) for name, x in self._vectors().items()}
        if not self.true_state:
            readings["image"] = self.camera.draw(ids, self.rngs)
            readings["touch"] = hand_map(self.touch.read(ids), self._fingers, MAP_SIZE)
        return {name: values[:, None] for name, values in readings.items()}

    def _vectors(self) -> dict[str, np.ndarray]:
        return {"state": self.state()} if self.true_state else self.vectors()
