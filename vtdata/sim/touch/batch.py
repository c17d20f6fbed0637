"""Reads pads from a batch, which gives its contacts only through sensors."""

from collections.abc import Sequence
from functools import lru_cache

import mujoco
import numpy as np
from mujoco.batch import Batch

from vtdata.errors import require
from vtdata.sim.touch import shapes
from vtdata.sim.touch.pad import Pad
from vtdata.sim.touch.skin import GEL, Contacts, Skin

SLOTS = 16  # contacts a geom; beyond these the weakest are lost
FIELDS = ("FOUND", "FORCE", "TORQUE", "POS", "NORMAL", "TANGENT")
WIDTH = 16  # numbers a slot
STRONGEST_FIRST = 2


def add_pads(spec: mujoco.MjSpec, pads: Sequence[Pad]) -> None:
    """Add the contact sensors that `BatchTouch` reads."""
    fields = sum(1 << int(getattr(mujoco.mjtConDataField, f"mjCONDATA_{name}")) for name in FIELDS)
    for name in dict.fromkeys(name for pad in pads for name in pad.names):
        spec.add_sensor(
            name=_sensor(name),
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_GEOM,
            objname=name,
            intprm=[fields, STRONGEST_FIRST, SLOTS],
        )


class BatchTouch:
    """Pads in every simulation of a batch.

    What they touch may differ between simulations and episodes, by `set_models` or by an expanded
    `geom_size`. The pads' own shapes, and which geoms can collide, are those of `sim.model`.

    Args:
        sim: The simulations, whose spec has been through `add_pads`. Step them after this.
        pads: Pads that share one grid.
        gel: How far in front of a pad an object shares in its load, in metres.
    """

    def __init__(self, sim: Batch, pads: Sequence[Pad], gel: float = GEL) -> None:
        self.skin = Skin(sim.model, pads, gel)
        self._world, self._sensors = _Batched(sim), sim.bind("sensordata")
        self._pads = np.array([i for i, pad in enumerate(pads) for _ in pad.names])
        sensors = [
            mujoco.mj_name2id(sim.model, mujoco.mjtObj.mjOBJ_SENSOR, _sensor(name))
            for pad in pads
            for name in pad.names
        ]
        require(-1 not in sensors, "call add_pads(spec, pads) before compiling the batch's model")
        self._starts = sim.model.sensor_adr[sensors]

    def read(self, ids: np.ndarray | None = None) -> np.ndarray:
        """Maps `(len(ids), pads, 3, rows, columns)`, after a step or a full `forward`."""
        ids = np.arange(len(self._sensors)) if ids is None else np.asarray(ids)
        maps = np.zeros((len(ids), *self.skin.shape), np.float32)
        found = self._sensors[ids[:, None], self._starts]
        row, sensor, slot = np.nonzero(found[..., None] > np.arange(SLOTS))
        if not len(row):
            return maps
        columns = (self._starts[sensor] + slot * WIDTH)[:, None] + np.arange(1, WIDTH)
        slots = self._sensors[ids[row, None], columns].reshape(-1, 5, 3)
        wrench, place, normal, tangent = slots[:, :2], slots[:, 2:4], slots[:, 3], slots[:, 4]
        frame = np.stack([normal, tangent, np.cross(normal, tangent)], axis=1)
        vectors = np.concatenate([place, -wrench @ frame], axis=1)
        contacts = Contacts(ids[row], self._pads[sensor], vectors)
        sims, pads, touched = self.skin.feel(contacts, self._world)
        rows = np.empty(len(self._sensors), int)
        rows[ids] = np.arange(len(ids))
        maps[rows[sims], pads] = touched
        return maps


class _Batched:
    """A batch as a `World`."""

    def __init__(self, sim: Batch) -> None:
        self._sim, self._hull = sim, lru_cache(1024)(shapes.hull)
        self._data = {name: sim.bind(name) for name in ("xpos", "xmat", "geom_xpos", "geom_xmat")}

    def data(self, field: str) -> np.ndarray:
        return self._data[field]

    def geoms(self, field: str, sims: np.ndarray, geoms: np.ndarray) -> np.ndarray:
        if isinstance(models := self._sim.models, tuple):
            return np.array([getattr(model, field) for model in models])[sims, geoms]
        if models is None and (own := self._sim.expanded(field)) is not None:
            return own[sims, geoms]
        return getattr(models or self._sim.model, field)[geoms]

    def hull(self, sim: int, geom: int) -> np.ndarray:
        models = self._sim.models or self._sim.model
        return self._hull(models[sim] if isinstance(models, tuple) else models, geom)


def _sensor(geom: str) -> str:
    return f"touch/{geom}"
