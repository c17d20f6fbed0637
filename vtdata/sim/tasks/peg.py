"""MSDP's Peg Insertion: a Panda seats a triangular peg in a hole whose pose it must see or feel."""

from typing import Any

import mujoco
import numpy as np

from vtdata.errors import require
from vtdata.schema import ActionMeaning, Stream
from vtdata.sim.camera import Camera
from vtdata.sim.panda import Panda, add_panda
from vtdata.sim.task import Readings, Task
from vtdata.window import Window

# Lengths are in metres. Poses are (x, y, z, yaw); the hole's is at the middle of its floor.
PEG_INRADIUS, PEG_LENGTH = 0.015, 0.11
HOLE_DEPTH = 0.03
SIDES = np.array([(np.cos(a), np.sin(a)) for a in np.radians([0, 120, 240])])  # outward normals
BLOCK = np.array([(0.04, 0.07), (-0.05, 0.07), (-0.05, -0.07), (0.04, -0.07)])
GREY, BLUE, ORANGE = (0.5, 0.5, 0.5, 1), (0.15, 0.45, 0.95, 1), (1, 0.5, 0.1, 1)
SEATED = 0.003  # the largest gap between the peg's tip and the hole's floor that is a success
ABOVE_HOLE = 0.01  # the radius within which the reward's second stage applies

CENTRE = np.array([0.5, 0.0, 0.0, 0.0])
HOLE_SPREAD = np.array([0.075, 0.075, 0.0, np.radians(40)])
HOME = (0.5, 0.0, 0.08, 0.0)
START_SPREAD = np.array([0.05, 0.05, 0.015, 0.2])
WORKSPACE = np.array([(0.39, -0.11, -0.01, -1.0), (0.61, 0.11, 0.11, 1.0)])
STRIDE = (0.015, 0.015, 0.015, 0.2)

RATE, WRENCHES, SUBSTEPS = 20.0, 4, 12


class Peg(Task):
    """Insert a triangular peg, from a camera, joint readings and a wrist force-torque sensor.

    Args:
        num_envs: How many simulations step together.
        clearance: The gap between each side of the peg and its wall, in metres.
        pixel_noise: The standard deviation of the image's noise, as a share of full scale.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, the latest readings and four wrenches.
    """

    renderer = Camera.renderer

    def __init__(
        self,
        num_envs: int = 1,
        clearance: float = 0.002,
        pixel_noise: float = 0.03,
        max_steps: int = 50,
        window: Window | None = None,
    ) -> None:
        require(0 < clearance <= 0.01, f"clearance must be from 0 to 0.01 m, not {clearance}")
        super().__init__(_scene(clearance), num_envs, max_steps)
        self.clearance = clearance
        self.hole = np.zeros((num_envs, 4))
        self.arm = Panda(self.sim, HOME)
        self.camera = Camera(
            self.sim, eye=(0.88, 0, 0.56), target=(0.5, 0, 0.035), fov=25, noise=pixel_noise
        )
        self._sensors = self.sim.bind("sensordata")
        self._wrenches = np.zeros((num_envs, WRENCHES, 6))

        sensors = {
            "image": Stream("image", self.camera.shape, "uint8", rate=RATE),
            "proprio": Stream("state", (14,), unit="rad, rad/s", rate=RATE),
            "wrench": Stream("wrench", (6,), unit="N, N m", rate=RATE * WRENCHES),
        }
        meaning = ActionMeaning("cartesian", "delta", frame="base", rotation="yaw", scale=STRIDE)
        action = Stream("action", (4,), rate=RATE, meaning=meaning)
        self.declare(sensors, action, window or Window(history={"wrench": WRENCHES}))

    def randomise(self, ids: np.ndarray) -> None:
        draws = np.array([self.rngs[i].uniform(-1, 1, 8) for i in ids]).reshape(-1, 2, 4)
        self.hole[ids] = hole = CENTRE + HOLE_SPREAD * draws[:, 0]
        self.sim.mocap_pos[ids, 0] = hole[:, :3]
        self.sim.mocap_quat[ids, 0, 0] = np.cos(hole[:, 3] / 2)
        self.sim.mocap_quat[ids, 0, 3] = np.sin(hole[:, 3] / 2)
        self.arm.place(ids, START_SPREAD * draws[:, 1])

    def advance(self, action: np.ndarray) -> None:
        self.arm.reach((self.arm.pose + action * STRIDE).clip(*WORKSPACE))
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

    def score(self) -> tuple[np.ndarray, np.ndarray]:
        """The paper's two stages (A.1). Short of success it is negative: lingering never pays."""
        distance, height, twist = self._misalignment()
        approach = -1 - 5 * np.maximum(distance, ABOVE_HOLE)
        lowered = 1 - np.clip(height / (2 * HOLE_DEPTH), 0, 1)
        insert = 0.5 + 0.5 * lowered - 0.75 * np.minimum(twist, 1)
        # Inside the hole the tip is at most two clearances from its middle, towards a corner.
        seated = (height < SEATED) & (distance < 2 * self.clearance + 0.001)
        return approach + (distance < ABOVE_HOLE) * insert + 3 * seated, seated

    def expert(self) -> np.ndarray:
        """Hover over the hole until aligned with it, then go down."""
        distance, height, twist = self._misalignment()
        aligned = (distance + 2 * PEG_INRADIUS * twist < self.clearance) | (
            height < HOLE_DEPTH / 1.2
        )
        goal = self.hole.copy()
        goal[:, 2] = np.where(aligned, -0.005, HOLE_DEPTH + 0.008)
        return ((goal - self.arm.pose) / STRIDE).clip(-1, 1)

    def _misalignment(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The tip's distance from the hole's axis, its height over the floor, and its yaw error."""
        x, y, z, yaw = (self.arm.pose - self.hole).T
        return np.hypot(x, y), z, np.abs(yaw)


def _scene(clearance: float) -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.timestep = 1 / RATE / SUBSTEPS
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.default.geom.friction[0] = 0.3
    spec.default.geom.solref[0] = 2 * spec.option.timestep  # as stiff as the step allows
    spec.default.geom.solimp[:2] = 0.95, 0.99
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), rgba=GREY)

    def add_prism(body: mujoco.MjsBody, outline: Any, low: float, high: float, **geom: Any) -> None:
        vertices = [(x, y, z) for x, y in outline for z in (low, high)]
        mesh = spec.add_mesh(name=f"prism{len(spec.meshes)}", uservert=np.ravel(vertices))
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, **geom)

    # The block is three convex pieces, each beyond one side of the hole. The table is its floor.
    block = spec.worldbody.add_body(name="block", mocap=True, pos=CENTRE[:3])
    for normal in SIDES:
        add_prism(block, _beyond(BLOCK, normal, PEG_INRADIUS + clearance), 0, HOLE_DEPTH, rgba=BLUE)
    tool = add_panda(spec, PEG_LENGTH)
    add_prism(tool, -2 * PEG_INRADIUS * SIDES, -PEG_LENGTH, 0, mass=0.1, rgba=ORANGE)
    return spec.compile()


def _beyond(polygon: np.ndarray, normal: np.ndarray, distance: float) -> list[np.ndarray]:
    """The corners of the part of a convex polygon that lies past a line."""
    heights = polygon @ normal - distance
    corners = list(polygon[heights > 0])
    for i in range(len(polygon)):
        if heights[i] * heights[i - 1] < 0:
            share = heights[i] / (heights[i] - heights[i - 1])
            corners.append(polygon[i] + share * (polygon[i - 1] - polygon[i]))
    return corners
