"""The taxel model: contacts give a pad's load, and what sinks into its gel gives the patch."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from vtdata.errors import require, require_positive
from vtdata.sim.touch.gel import Placed, World, fronts, geoms_at, strangers
from vtdata.sim.touch.pad import Pad, Surface, lay, unit_grid
from vtdata.sim.touch.spread import dots, spread

GEL = 0.0005
FACING = 0.05  # a contact is felt if the cosine between its normal and the pad's is above this


class Contacts(NamedTuple):
    """Contacts with pads.

    Attributes:
        sim: Each contact's simulation.
        pad: Its pad.
        vectors: Its position, its normal out of the pad, and the force and the torque on the pad,
            in the world's frame, `(contacts, 4, 3)`.
    """

    sim: np.ndarray
    pad: np.ndarray
    vectors: np.ndarray


class Skin:
    """Pads on a model, which turn contacts into taxel maps.

    Attributes:
        shape: That of one simulation's maps, (pads, 3, rows, columns).
        surfaces: Where the pads lie. Each of its fields has a row for each pad.
    """

    def __init__(self, model: mujoco.MjModel, pads: Sequence[Pad], gel: float) -> None:
        grids = {tuple(pad.grid) for pad in pads}
        require(len(grids) == 1, f"pads that are read together need one grid, not {sorted(grids)}")
        require_positive(gel=gel)
        self.shape, self._gel = (len(pads), 3, *pads[0].grid), np.float32(gel)
        self.surfaces = Surface(*map(np.array, zip(*(lay(p, model) for p in pads), strict=True)))
        self._grid = unit_grid(*pads[0].grid)
        self._top = self.surfaces.heights.max(axis=1)
        self._flat = np.ptp(self.surfaces.heights, axis=1) < gel
        self._strangers = np.array([strangers(model, pad.ids(model)) for pad in pads])

    def feel(self, contacts: Contacts, world: World) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The simulation, the pad and the map `(3, rows, columns)` of each pad that is touched."""
        placed = self._place(world, contacts.sim, contacts.pad)
        local = contacts.vectors.copy()
        local[:, 0] -= placed.origin
        local = local @ placed.axes
        push = -(local[:, 1] * local[:, 2]).sum(axis=1)
        felt = np.flatnonzero((local[:, 1, 2] > FACING) & (push > 1e-9))
        if not len(felt):
            return felt, felt, np.zeros((0, *self.shape[1:]), np.float32)

        key = contacts.sim * self.shape[0] + contacts.pad
        felt = felt[key[felt].argsort(kind="stable")]
        sim, pad, local = contacts.sim[felt], contacts.pad[felt], local[felt]
        new = np.diff(key[felt], prepend=-1) != 0
        first, row = np.flatnonzero(new), new.cumsum() - 1  # of each touched pad; of each contact
        placed = Placed(*(field[felt[first]] for field in placed))
        # Friction on a curved pad can pull; such a contact still says where the load is.
        weight = np.maximum(-local[:, 2, 2], FACING * push[felt])
        weight /= np.add.reduceat(weight, first)[row]

        near = geoms_at(world, sim, contacts.vectors[felt, 0], self._strangers[pad])
        front = fronts(world, placed, np.logical_or.reduceat(near, first), self._grid)
        depth = np.maximum(self.surfaces.heights[pad[first]] + self._gel - front, np.float32(0))
        depth /= np.maximum(depth.sum(axis=1, keepdims=True), self._gel)
        patch = depth.reshape(-1, *self.shape[2:])
        # The contact points count as one taxel's share, so a patch that falls between taxels shows.
        patch += dots(row, local[:, 0, :2] / placed.half[row], weight / depth.shape[1], patch.shape)
        load = self._load(pad, local, weight, first)
        return placed.sim, pad[first], spread(patch, placed.half, *load)

    def _place(self, world: World, sim: np.ndarray, pad: np.ndarray) -> Placed:
        body = self.surfaces.body[pad]
        turn = world.data("xmat")[sim, body].reshape(-1, 3, 3)
        offset = (turn @ self.surfaces.origin[pad, :, None])[..., 0]
        origin = world.data("xpos")[sim, body] + offset
        return Placed(sim, origin, turn @ self.surfaces.axes[pad], self.surfaces.half[pad])

    def _load(
        self, pad: np.ndarray, local: np.ndarray, weight: np.ndarray, first: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The force, the centre of pressure and the twist on each pad, as `spread` takes them."""
        point, _, force, torque = local.swapaxes(0, 1)
        # A contact lies below a flat pad's surface, so its shear has a moment about the surface.
        sunk = self._flat[pad] * (self._top[pad] - point[:, 2])
        tipping = torque[:, 1::-1] * (1, -1) - sunk[:, None] * force[:, :2]
        twist = point[:, 0] * force[:, 1] - point[:, 1] * force[:, 0] + torque[:, 2]
        parts = [force, weight[:, None] * point[:, :2], tipping, twist[:, None]]
        net = np.add.reduceat(np.concatenate(parts, axis=1), first)
        net[:, 2] = np.maximum(-net[:, 2], 0)
        centre = net[:, 3:5] + net[:, 5:7] / np.where(net[:, 2:3] > 0, net[:, 2:3], np.inf)
        return net[:, :3], centre, net[:, 7]
