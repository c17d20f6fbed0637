"""Chip: carry a brittle potato chip from a stand to a plate."""

from typing import Literal

import mujoco
import numpy as np

from vtdata.errors import require, unknown
from vtdata.robot.rotations import length, to_vector
from vtdata.sim.tasks.handling import (
    SLIDE,
    UNSEEN,
    add_force_sensor,
    add_sprung,
    come_down,
    displacement,
    yawed,
)
from vtdata.sim.workcell import OPEN, Rig, Sight, Workcell, workbench
from vtdata.sim.workcell.bench import BOX, CYLINDER, DRAWN_ONLY, SIDES
from vtdata.window import Window

Shape = Literal["oval", "round", "square"]

MESH = mujoco.mjtGeom.mjGEOM_MESH
GOLD, GREY, WHITE, BLUE = (1, 0.78, 0.15, 1), (0.3, 0.3, 0.33, 1), (1, 1, 1, 1), (0.2, 0.4, 0.9, 1)
RIG = Rig(
    home=(0.45, -0.05, 0.09),
    force_limit=25.0,
    gel_scale=0.01,
    wrist=Sight((0.0, -0.08, 0.04), (0.0, 0.0, -0.02), 55),
)
WIDTH, THICKNESS, MASS = 0.04, 0.005, 0.003
OUTLINES = {"oval": (12, 0.052), "round": (16, WIDTH), "square": (4, WIDTH)}  # sides and length
STAND, PLATE, SUPPORT = range(3)  # mocap bodies
# The middle of each uniform draw and how far it may go either way.
STAND_RANGE, PLATE_RANGE = (
    ((0.45, -0.055, 0.025), (0.025, 0.015, 0)),
    ((0.45, 0.06, 0.016), (0.025, 0.015, 0)),
)
YAW, PLATE_RADIUS, PLATE_STIFFNESS = 0.25, 0.042, 3000
WIDTH_ERROR, PLATE_ERROR, FRICTION = 0.0025, 0.002, (0.3, 0.7)
STRENGTH, LONGEST_FALL = 3.5, 0.015
LIFTED, ON_PLATE, RELEASED = 0.005, 0.015, 0.002

# The expert's.
GRIP, HELD, TOUCHED = 1.3, 0.8, 1.0  # in newtons
GRASP_HEIGHT, CREEP, GRIP_TREMOR = 0.004, 0.0005, 0.00008


class Chip(Workcell):
    """Pinch a chip by its edges, hard enough to hold it and not to break it, and set it down.

    Args:
        num_envs: How many simulations step together.
        compliant: Whether actions go through the impedance controller, or straight to the servos.
        stiffness: The range of the chip's stiffness from edge to edge, in newtons a metre.
        shape: The chip's outline.
        height_error: How much higher the plate stands than in the demonstrations, in metres.
        side_error: How much further along y it stands.
        max_steps: When an episode is truncated.
        window: What a step observes. By default, six wrenches and the latest of all else.

    Attributes:
        position: The middle of each chip.
        plate: The middle of each plate's top, as it appears.
    """

    phases = ("pick", "move", "place")

    def __init__(
        self,
        num_envs: int = 1,
        compliant: bool = True,
        stiffness: tuple[float, float] = (700.0, 1500.0),
        shape: Shape = "oval",
        height_error: float = 0.0,
        side_error: float = 0.0,
        max_steps: int = 100,
        window: Window | None = None,
    ) -> None:
        if shape not in OUTLINES:
            raise unknown("shape", shape, OUTLINES)
        require(
            len(stiffness) == 2 and 100 <= stiffness[0] <= stiffness[1] <= 10_000,
            f"stiffness must be [least, most], from 100 to 10000 N/m, not {stiffness}",
        )
        self._stiffness, self._moved = stiffness, displacement(height_error, side_error)
        super().__init__(_scene(shape), RIG, num_envs, compliant, max_steps, window)
        sim, model = self.sim, self.sim.model
        self.position, self.plate = sim.body("chip").xpos, sim.mocap_pos[:, PLATE]
        self._axes, self._free = sim.body("chip").xmat.reshape(-1, 3, 3), sim.joint("chip")
        self._loads = sim.sensordata[:, model.sensor("chip/left").adr[0] :][:, :9]
        self._springs = [model.joint(f"chip/{side}").id for side in SIDES]
        self._halves = [model.geom(f"chip/{side}").id for side in SIDES]

    def arrange(self, ids: np.ndarray) -> None:
        sim = self.sim
        places, edges = sim.mocap_pos, sim.model.jnt_qposadr[self._springs]
        for i in ids:
            rng = self.rngs[i]
            for body, (middle, most) in enumerate((STAND_RANGE, PLATE_RANGE)):
                places[i, body] = middle + rng.uniform(-1, 1, 3) * most
            places[i, PLATE] += self._moved
            places[i, SUPPORT] = places[i, PLATE] + (0, 0, PLATE_ERROR * rng.uniform(-1, 1))
            sim.mocap_quat[i, STAND] = turn = yawed(rng.uniform(-YAW, YAW))
            self._free.qpos[i] = *places[i, STAND] + (0, 0, THICKNESS / 2), *turn
            error = rng.uniform(-WIDTH_ERROR, WIDTH_ERROR)
            sim.qpos[i, edges] = sim.expand("qpos_spring")[i, edges] = error / 2
            sim.expand("jnt_stiffness")[i, self._springs] = 2 * rng.uniform(*self._stiffness)
            sim.expand("geom_friction")[i, self._halves, 0] = rng.uniform(*FRICTION)

    def monitor(self, ids: np.ndarray) -> None:
        crushed = length(self._loads[ids].reshape(-1, 3, 3)).max(axis=(1, 2)) > STRENGTH
        dropped = self._free.qvel[ids, 2] < -np.sqrt(2 * 9.81 * LONGEST_FALL)
        self.damaged[ids] |= crushed | dropped

    def progress(self) -> np.ndarray:
        offset, loads = self.position - self.plate, length(self._loads.reshape(-1, 3, 3))[..., 0]
        held = (loads[:, :2] > 0).all(axis=1) & ~self.damaged
        lifted = held & (self.position[:, 2] > STAND_RANGE[0][2] + THICKNESS / 2 + LIFTED)
        over = length(offset[:, :2])[:, 0] < ON_PLATE
        lying = (offset[:, 2] < THICKNESS / 2 + PLATE_ERROR + 0.001) & (self._axes[:, 2, 2] > 0.98)
        free = (loads == 0).all(axis=1) & (self.drive.pose[:, 6] > WIDTH + WIDTH_ERROR + RELEASED)
        picked, moved = self.reached[:, 0], self.reached[:, 1]
        return np.column_stack([lifted, picked & held & over, moved & over & lying & free])

    def expert(self) -> np.ndarray:
        """Close until the fingertips feel enough, carry, and let go once the plate is felt.

        It sees the chip and the plate, and is told none of their hidden properties.
        """
        pose, script, grip = self.drive.pose, self.script, -self.fingertip[:, 2]
        opening = self.drive.reference[:, 6]
        # Quick while even the widest chip is clear of the pads, and then a creep that force ends.
        pace = np.maximum(CREEP, 0.5 * (opening - WIDTH - WIDTH_ERROR)).clip(max=0.005)
        squeeze = opening - pace * ((GRIP - grip) / HELD).clip(-1, 1)
        squeeze += GRIP_TREMOR * script.tremor[:, 6]

        way = self.position + np.array([0, 0, GRASP_HEIGHT]) - pose[:, :3]
        fetch = come_down(script, pose, way, to_vector(self._axes)[:, 2], 0.03)
        around = length(way)[:, 0] < np.where(opening < OPEN - 0.002, 0.008, 0.005)
        fetch[:, 6] = np.where(around, squeeze, np.minimum(opening + 0.006, OPEN))

        way = self.plate - self.position
        carry = come_down(script, pose, way, 0, 0.035)
        descent = np.interp(-way[:, 2], (0.009, 0.025), (0.002, 0.008))
        carry[:, 2] = np.maximum(carry[:, 2], pose[:, 2] - descent)
        carry[:, 6] = squeeze

        over = length(way[:, :2])[:, 0] < ON_PLATE
        script.move_on(over & (self.measured[:, 2] > TOUCHED))
        let_go = np.column_stack([pose[:, :6], np.minimum(opening + 0.005, OPEN)])
        return script.choose(np.where(grip[:, None] > HELD, carry, fetch), let_go)


def _scene(shape: Shape) -> mujoco.MjSpec:
    """The plate and the chip are each drawn by one body, and felt through others."""
    spec = workbench(RIG)
    stand, plate, support = (
        spec.worldbody.add_body(name=x, mocap=True) for x in ("stand", "plate", "support")
    )
    stand.add_geom(type=BOX, size=(0.009, 0.015, 0.02), pos=(0, 0, -0.02), rgba=GREY)
    for radius, top, colour in ((PLATE_RADIUS, 0, WHITE), (ON_PLATE, 1e-4, BLUE)):
        disc = {"type": CYLINDER, "size": (radius, 0.02, 0), "pos": (0, 0, top - 0.02)}
        plate.add_geom(rgba=colour, **disc, **DRAWN_ONLY)
    _add_prism(spec, "plate", _outline(16, 2 * PLATE_RADIUS, 2 * PLATE_RADIUS), (-0.04, 0))
    solid = add_sprung(support, "solid", PLATE_STIFFNESS)
    solid.add_geom(type=MESH, meshname="plate", mass=0.1, rgba=UNSEEN)
    spec.add_exclude(bodyname1="world", bodyname2="solid")

    sides, long = OUTLINES[shape]
    outline, faces = _outline(sides, WIDTH, long), (-THICKNESS / 2, THICKNESS / 2)
    chip = spec.worldbody.add_body(name="chip")
    chip.add_freejoint(name="chip")
    _add_prism(spec, "chip", outline, faces)
    chip.add_geom(type=MESH, meshname="chip", rgba=GOLD, **DRAWN_ONLY | {"mass": MASS / 3})
    for finger, side in SIDES.items():
        name = f"chip/{finger}"
        _add_prism(spec, name, outline * np.where(side * outline[:, :1] > 0, 1, (0, 1)), faces)
        half = chip.add_body(name=name)
        half.add_joint(name=name, type=SLIDE, axis=(side, 0, 0), stiffness=2000, damping=2)
        # A contact's stiffness goes with the mass behind it, so a chip's needs a high impedance.
        hard = {"solimp": (0.999, 0.999, 0.001, 0.5, 2), "priority": 3}
        half.add_geom(name=name, type=MESH, meshname=name, mass=MASS / 3, rgba=UNSEEN, **hard)
    spec.add_exclude(bodyname1="chip/left", bodyname2="chip/right")
    for part in (*SIDES, "gripper"):
        add_force_sensor(spec, f"chip/{part}", "chip", part)
    return spec


def _outline(sides: int, width: float, long: float) -> np.ndarray:
    """A polygon's corners, with a side facing each finger."""
    angles = 2 * np.pi * (np.arange(sides) + 0.5) / sides
    corners = np.column_stack([np.cos(angles), np.sin(angles)])
    return corners / corners.max(axis=0) * (width / 2, long / 2)


def _add_prism(
    spec: mujoco.MjSpec, name: str, outline: np.ndarray, zs: tuple[float, float]
) -> None:
    spec.add_mesh(name=name, uservert=np.ravel([(x, y, z) for x, y in outline for z in zs]))
