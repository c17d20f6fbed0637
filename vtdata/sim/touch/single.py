"""Reads pads from an `MjModel` and its `MjData`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
        return self.read_all([data])[0]

    def read_all(self, datas: Sequence[mujoco.MjData]) -> np.ndarray:
        """The maps of several simulations of this model or its copies, for much less than apart."""
        maps = np.zeros((len(datas), *self.skin.shape), np.float32)
        found = [self._contacts(sim, data) for sim, data in enumerate(datas)]
        if any(len(each.sim) for each in found):
            contacts = Contacts(*map(np.concatenate, zip(*found, strict=True)))
            sims, pads, touched = self.skin.feel(contacts, _Several(self._model, datas, self._hull))
            maps[sims, pads] = touched
        return maps

    def _contacts(self, sim: int, data: mujoco.MjData) -> Contacts:
        contacts = data.contact
        pad, which, side = np.nonzero(self._owns[:, contacts.geom])
        wrenches = np.zeros((len(pad), 6))
        for wrench, i in zip(wrenches, which.tolist(), strict=True):
            mujoco.mj_contactForce(self._model, data, i, wrench)
        # A contact's normal points from its first geom, and its force acts on the second.
        frame = contacts.frame[which].reshape(-1, 3, 3) * (1 - 2 * side)[:, None, None]
        parts = contacts.pos[which, None], frame[:, :1], -wrenches.reshape(-1, 2, 3) @ frame
        return Contacts(np.full_like(pad, sim), pad, np.concatenate(parts, axis=1))


@dataclass
class _Several:
    """Simulations of one model as a `World`."""

    model: mujoco.MjModel
    datas: Sequence[mujoco.MjData]
    faces: Callable[[int], np.ndarray]

    def data(self, field: str) -> np.ndarray:
        return np.array([getattr(data, field) for data in self.datas])

    def geoms(self, field: str, sims: np.ndarray, geoms: np.ndarray) -> np.ndarray:
        return getattr(self.model, field)[geoms]

    def hull(self, sim: int, geom: int) -> np.ndarray:
        return self.faces(geom)
