"""The base of M²-ResiPolicy's tasks."""

from abc import abstractmethod
from collections.abc import Callable

import mujoco
import numpy as np

from vtdata.errors import require
from vtdata.schema import ActionMeaning, Stream
from vtdata.sim.camera import Camera, RidingCamera
from vtdata.sim.mujoco_task import MujocoTask
from vtdata.sim.task import Readings
from vtdata.sim.touch import BatchTouch
from vtdata.sim.workcell.bench import PADS, SIDES, Rig
from vtdata.sim.workcell.drive import Drive
from vtdata.sim.workcell.fingertips import SIZE, fingertip_wrench, gel_pictures
from vtdata.sim.workcell.script import Script
from vtdata.window import Window

RATE, WRENCHES = 10.0, 6
WHOLE_TICKS = 12  # of the controller in a step, which lasts twelve and a half
NAMES = ("x", "y", "z", "rx", "ry", "rz", "grip")
FINGERTIP_NOISE = np.repeat([0.01, 1e-4], 3)


class Workcell(MujocoTask):
    """A UR5e with a gripper. An action is the pose and the opening to reach in the next 100 ms.

    A subclass adds its objects to `workbench(rig)`, names its three `phases`, and implements
    `arrange` and `progress`.

    Attributes:
        reflex: If set, it is called within a step with each wrench reading but the last,
            `(num_envs, 6)`, and returns the action that holds from then on.
        drive: The arms, with their true `pose`, `wrench` and `peak_force`.
        script: State for a scripted expert.
        measured: The latest reading of the wrench, `(num_envs, 6)`.
        fingertip: The latest reading of the fingertips, `(num_envs, 6)`.
        damaged: Which episodes have done damage, and so fail. A subclass may add to it.
        reached: Which phases each episode has completed, `(num_envs, 3)`.
    """

    renderer = Camera.renderer
    phases: tuple[str, str, str]

    def __init__(
        self,
        spec: mujoco.MjSpec,
        rig: Rig,
        num_envs: int,
        compliant: bool,
        max_steps: int,
        window: Window | None,
    ) -> None:
        super().__init__(spec.compile(), num_envs, max_steps)
        self.rig, self.script = rig, Script(num_envs)
        self.reflex: Callable[[np.ndarray], np.ndarray] | None = None
        self.touch = BatchTouch(self.sim, PADS)
        self.cameras = {
            "scene": Camera(self.sim, *rig.scene),
            "wrist": RidingCamera(self.sim, "gripper", *rig.wrist),
        }
        self.drive = Drive(self.sim, rig, compliant)
        self.damaged, self.reached = np.zeros(num_envs, bool), np.zeros((num_envs, 3), bool)
        self.fingertip = np.zeros((num_envs, 6))
        self._wrenches = np.zeros((num_envs, WRENCHES, 6), np.float32)
        self.measured, self._noise = self._wrenches[:, -1], np.repeat(rig.wrench_noise, 3)

        gel = Stream("touch", (SIZE, SIZE, 3), "uint8", rate=RATE)
        sensors = {
            **{n: Stream("image", c.shape, "uint8", rate=RATE) for n, c in self.cameras.items()},
            **{f"gel_{side}": gel for side in SIDES},
            "fingertip": Stream("wrench", (6,), unit="N, N m", rate=RATE),
            "proprio": Stream("state", (7,), unit="m, rad", rate=RATE, names=NAMES),
            "wrench": Stream("wrench", (6,), unit="N, N m", rate=RATE * WRENCHES),
        }
        meaning = ActionMeaning("cartesian", "absolute", "base", "rotation vector from tool-down")
        action = Stream("action", (7,), unit="m, rad", rate=RATE, meaning=meaning, names=NAMES)
        self.declare(sensors, action, window or Window(history={"wrench": WRENCHES}))

    @abstractmethod
    def arrange(self, ids: np.ndarray) -> None:
        """Place the objects of the simulations `ids`, drawing only from their `rngs`."""

    @abstractmethod
    def progress(self) -> np.ndarray:
        """Whether each phase's condition holds now, `(num_envs, 3)`. The last is success."""

    def monitor(self, ids: np.ndarray) -> None:
        """Called whenever the physics of `ids` has run, at least once a tick, to note damage."""

    def soften_pads(self, i: int, stiffness: float, friction: float) -> None:
        """Give simulation i's pads a stiffness and a friction other than the rig's."""
        for name in SIDES:
            servo, pad = self.sim.model.actuator(name).id, self.sim.model.geom(name).id
            self.sim.expand("actuator_gainprm")[i, servo, 0] = stiffness
            self.sim.expand("actuator_biasprm")[i, servo, 1] = -stiffness
            self.sim.expand("geom_friction")[i, pad, 0] = friction

    def randomise(self, ids: np.ndarray) -> None:
        for i in ids:
            rng = self.rngs[i]
            self.drive.place(i, self.rig.scatter * rng.uniform(-1, 1, 3))
            self.script.start(i, rng)
            self.measured[i] = self._noise * rng.standard_normal(6)
        self.damaged[ids] = self.reached[ids] = False
        self.arrange(ids)

    def begin(self, ids: np.ndarray) -> None:
        super().begin(ids)
        self.drive.start(ids)

    def advance(self, action: np.ndarray) -> None:
        goal, everyone = self._bound(action), np.arange(self.num_envs)
        noise = self._noise * [rng.standard_normal((WHOLE_TICKS + 1, 6)) for rng in self.rngs]
        # An even step ends with half a tick, and the odd step after it starts with the other half.
        even = self.steps % 2 == 0
        self._run(everyone[~even], 1)
        for tick in range(WHOLE_TICKS + 1):
            measured = (self.drive.wrench + noise[:, tick]).astype(np.float32)
            if tick % 2 == 0 and 0 < tick < WHOLE_TICKS:  # within a substep of each sixth
                self._wrenches[:, tick // 2 - 1] = measured
                if self.reflex is not None:
                    goal = self._bound(self.reflex(measured.copy()))
            self.drive.tick(goal, WHOLE_TICKS + even - tick, measured)
            self._run(*((everyone, 2) if tick < WHOLE_TICKS else (everyone[even], 1)))
        self.measured[:] = self.drive.wrench + noise[:, -1]
        self.damaged |= self.drive.stopped
        self.script.wander(self.rngs)

    def sense(self, ids: np.ndarray, first: bool) -> Readings:
        maps = self.touch.read(ids)  # first, since the partial forward spoils the forces
        self.sim.forward(ids, stage=mujoco.mjtStage.mjSTAGE_VEL)
        noise = FINGERTIP_NOISE * [self.rngs[i].standard_normal(6) for i in ids]
        self.fingertip[ids] = fingertip_wrench(maps) + noise
        gels = gel_pictures(maps, self.rig.gel_scale)
        slow = {
            **{name: camera.draw(ids, self.rngs) for name, camera in self.cameras.items()},
            **{f"gel_{side}": gels[:, i] for i, side in enumerate(SIDES)},
            "fingertip": self.fingertip[ids].astype(np.float32),
            "proprio": self.drive.pose[ids].astype(np.float32),
        }
        wrenches = self._wrenches[ids, -1:] if first else self._wrenches[ids]
        return {name: values[:, None] for name, values in slow.items()} | {"wrench": wrenches}

    def score(self) -> tuple[np.ndarray, np.ndarray]:
        now = self.progress()
        self.reached |= now
        self.reached[:, -1] = success = now[:, -1] & ~self.damaged
        return success.astype(float), success

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        return self.success | self.damaged, np.zeros(self.num_envs, bool)

    def findings(self, i: int) -> dict[str, bool | float]:
        harm = {"damage": bool(self.damaged[i]), "peak_force": float(self.drive.peak_force[i])}
        return dict(zip(self.phases, self.reached[i].tolist(), strict=True)) | harm

    def _bound(self, action: np.ndarray) -> np.ndarray:
        action, shape = np.asarray(action, float), (self.num_envs, len(NAMES))
        require(action.shape == shape, f"actions must have the shape {shape}, not {action.shape}")
        require(bool(np.isfinite(action).all()), "the action holds NaN or infinity")
        return action.clip(*self.rig.workspace)

    def _run(self, ids: np.ndarray, substeps: int) -> None:
        if len(ids):
            self.drive.run(ids, substeps)
            self.monitor(ids)
