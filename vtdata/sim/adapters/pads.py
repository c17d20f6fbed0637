"""Taxel pads on robosuite's grippers."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import mujoco
import numpy as np

from vtdata.sim.adapters.scene import Simulation
from vtdata.sim.touch import Pad, shapes
from vtdata.sim.touch.skin import GEL, Contacts, Skin

SIDES = ("left", "right")


class SharedTouch:
    """Pads in several simulations of one scene, felt together: one by one costs several times more.

    It is the skin's `World`.
    """

    def __init__(self, simulations: Sequence[Simulation], pads: Sequence[Pad]) -> None:
        self._simulations, self._model = simulations, simulations[0][0]
        self._skin = Skin(self._model, pads, GEL)
        self._hull = cache(partial(shapes.hull, self._model))
        self._owner = np.full(self._model.ngeom, -1)
        for number, pad in enumerate(pads):
            self._owner[pad.ids(self._model)] = number

    def read(self, ids: np.ndarray) -> np.ndarray:
        """Maps `(len(ids), pads, 3, rows, columns)`."""
        self._datas = [self._simulations[i][1] for i in ids]
        found = [self._contacts(row, *self._simulations[i]) for row, i in enumerate(ids)]
        rows, pads, sides, points, frames, wrenches = map(np.concatenate, zip(*found, strict=True))
        maps = np.zeros((len(ids), *self._skin.shape), np.float32)
        if len(rows):
            frames = frames.reshape(-1, 3, 3) * (1 - 2 * sides)[:, None, None]  # out of the pad
            parts = points[:, None], frames[:, :1], -wrenches.reshape(-1, 2, 3) @ frames
            rows, pads, touched = self._skin.feel(Contacts(rows, pads, np.hstack(parts)), self)
            maps[rows, pads] = touched
        return maps

    def data(self, field: str) -> np.ndarray:
        return np.array([getattr(data, field) for data in self._datas])

    def geoms(self, field: str, sims: np.ndarray, geoms: np.ndarray) -> np.ndarray:
        return getattr(self._model, field)[geoms]

    def hull(self, sim: int, geom: int) -> np.ndarray:
        return self._hull(geom)

    def _contacts(
        self, row: int, model: mujoco.MjModel, data: mujoco.MjData
    ) -> tuple[np.ndarray, ...]:
        contacts = data.contact
        owners = self._owner[contacts.geom]
        which, sides = np.nonzero(owners >= 0)
        wrenches = np.zeros((len(which), 6))
        for wrench, i in zip(wrenches, which.tolist(), strict=True):
            mujoco.mj_contactForce(model, data, i, wrench)
        rows, pads = np.full(len(which), row), owners[which, sides]
        return rows, pads, sides, contacts.pos[which], contacts.frame[which], wrenches


def finger_pads(env: Any) -> dict[str, Pad]:
    """Pads by stream name, for each gripper whose two fingers each have a box for a pad."""
    model, data = env.sim.model._model, env.sim.data._data
    mujoco.mj_kinematics(model, data)
    grippers = [gripper for robot in env.robots for gripper in robot.gripper.values()]
    pads = {}
    for number, gripper in enumerate(grippers):
        names = [gripper.important_geoms.get(f"{side}_fingerpad", []) for side in SIDES]
        if any(len(n) != 1 or model.geom(n[0]).type[0] != mujoco.mjtGeom.mjGEOM_BOX for n in names):
            continue
        [left], [right] = names
        pointing = data.site(gripper.important_sites["grip_site"]).xmat[2::3]
        for side, own, other in zip(SIDES, (left, right), (right, left), strict=True):
            facing = data.geom(other).xpos - data.geom(own).xpos
            # The Robotiq's pad stands only a third of a millimetre proud of its fingertip.
            tips = [n for n in gripper.important_geoms[f"{side}_finger"] if "fingertip" in n]
            normal, along = (_nearest_axis(model, data, own, way) for way in (facing, pointing))
            name = f"touch_{side}_{number}" if len(grippers) > 1 else f"touch_{side}"
            pads[name] = Pad((own, *tips), normal, along)
    return pads


def _nearest_axis(
    model: mujoco.MjModel, data: mujoco.MjData, geom: str, direction: np.ndarray
) -> list[float]:
    """The axis of a geom that is nearest to a direction in the world, in its body's frame."""
    axes = data.geom(geom).xmat.reshape(3, 3).T
    axes = np.vstack([axes, -axes])
    body = data.xmat[model.geom(geom).bodyid[0]].reshape(3, 3)
    return (axes[np.argmax(axes @ direction)] @ body).round(9).tolist()
