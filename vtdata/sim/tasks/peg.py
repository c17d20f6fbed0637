"""MSDP's Peg Insertion: a Panda seats a triangular peg in a hole whose pose it must see or feel."""

from typing import Any

import mujoco
import numpy as np

from vtdata.errors import require
from vtdata.sim.panda import add_panda
from vtdata.sim.tabletop import BLUE, ORANGE, Layout, Tabletop, table
from vtdata.window import Window

# Lengths are in metres. Poses are (x, y, z, yaw); the hole's is at the middle of its floor.
PEG_INRADIUS, PEG_LENGTH = 0.015, 0.11
HOLE_DEPTH = 0.03
SIDES = np.array([(np.cos(a), np.sin(a)) for a in np.radians([0, 120, 240])])  # outward normals
BLOCK = np.array([(0.04, 0.07), (-0.05, 0.07), (-0.05, -0.07), (0.04, -0.07)])
SEATED = 0.003  # the largest gap between the peg's tip and the hole's floor that is a success
ABOVE_HOLE = 0.01  # the radius within which the reward's second stage applies

CENTRE = np.array([0.5, 0.0, 0.0, 0.0])
HOLE_SPREAD = np.array([0.075, 0.075, 0.0, np.radians(40)])
START_SPREAD = np.array([0.05, 0.05, 0.015, 0.2])
STRIDE = (0.015, 0.015, 0.015, 0.2)
LAYOUT = Layout(
    home=(0.5, 0.0, 0.08, 0.0),
    stride=STRIDE,
    workspace=((0.39, -0.11, -0.01, -1.0), (0.61, 0.11, 0.11, 1.0)),
    eye=(0.88, 0, 0.56),
    target=(0.5, 0, 0.035),
    fov=25,
)


class Peg(Tabletop):
    """Insert a triangular peg, from a camera, joint readings and a wrist force-torque sensor.

    Args:
        num_envs: How many simulations step together.
        clearance: The gap between each side of the peg and its wall, in metres.
        pixel_noise: The standard deviation of the image's noise, as a share of full scale.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, the latest readings and four wrenches.
        friction: The coefficient of friction between the peg and what it touches.
    """

    def __init__(
        self,
        num_envs: int = 1,
        clearance: float = 0.002,
        pixel_noise: float = 0.03,
        max_steps: int = 50,
        window: Window | None = None,
        friction: float = 0.3,
    ) -> None:
        require(0 < clearance <= 0.01, f"clearance must be from 0 to 0.01 m, not {clearance}")
        super().__init__(
            _scene(clearance, friction), LAYOUT, num_envs, pixel_noise, max_steps, window
        )
        self.clearance = clearance
        self.hole = np.zeros((num_envs, 4))

    def randomise(self, ids: np.ndarray) -> None:
        draws = np.array([self.rngs[i].uniform(-1, 1, 8) for i in ids]).reshape(-1, 2, 4)
        self.hole[ids] = CENTRE + HOLE_SPREAD * draws[:, 0]
        self.place_fixture(ids, self.hole[ids])
        self.arm.place(ids, START_SPREAD * draws[:, 1])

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


def _scene(clearance: float, friction: float) -> mujoco.MjModel:
    spec = table(friction)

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
