"""Reads pads from one `MjModel` and `MjData`."""

from collections.abc import Sequence
from functools import cache, partial

import mujoco
import numpy as np

from vtdata.sim.touch import shapes
from vtdata.sim.touch.pad import Pad
from vtdata.sim.touch.skin import GEL, Contacts, Skin


class Touch:
    """Pads on a model that needs nothing added to it.

    Args:
        model: The model. After compiling another, make another `Touch`.
        pads: Pads that share one grid.
        gel: How far in front of a pad an object shares in its load, in metres.
    """

    def __init__(self, model: mujoco.MjModel, pads: Sequence[Pad], gel: float = GEL) -> None:
        self.skin = Skin(model, pads, gel)
        self._model, self._hull = model, cache(partial(shapes.hull, model))
        self._owns = np.zeros((len(pads), model.ngeom + 1), bool)  # a flex is geom -1
        for owns, pad in zip(self._owns, pads, strict=True):
            owns[pad.ids(model)] = True

    def read(self, data: mujoco.MjData) -> np.ndarray:
        """Maps `(pads, 3, rows, columns)`, after `mj_step`, `mj_step2` or `mj_forward`."""
        maps = np.zeros(self.skin.shape, np.float32)
        pad, contact, side = np.nonzero(self._owns[:, data.contact.geom])
        if not len(pad):
            return maps
        wrenches = np.zeros((len(pad), 6))
        for wrench, i in zip(wrenches, contact, strict=True):
            mujoco.mj_contactForce(self._model, data, i, wrench)
        # A contact's normal points from its first geom, and its force acts on the second.
        frame = data.contact.frame[contact].reshape(-1, 3, 3) * (1 - 2 * side)[:, None, None]
        parts = data.contact.pos[contact, None], frame[:, :1], -wrenches.reshape(-1, 2, 3) @ frame
        contacts = Contacts(np.zeros_like(pad), pad, np.concatenate(parts, axis=1))
        _, pads, touched = self.skin.feel(contacts, _Single(self, data))
        maps[pads] = touched
        return maps


class _Single:
    """One simulation as a `World`."""

    def __init__(self, touch: Touch, data: mujoco.MjData) -> None:
        self._touch, self._data = touch, data

    def data(self, field: str) -> np.ndarray:
        return getattr(self._data, field)[None]

    def geoms(self, field: str, sims: np.ndarray, geoms: np.ndarray) -> np.ndarray:
        return getattr(self._touch._model, field)[geoms]

    def hull(self, sim: int, geom: int) -> np.ndarray:
        return self._touch._hull(geom)
