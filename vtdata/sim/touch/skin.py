"""The taxel model: contacts give a pad's load, and what sinks into its gel gives the patch."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import mujoco
import numpy as np

from vtdata.errors import require, require_positive
from vtdata.sim.touch import shapes
from vtdata.sim.touch.pad import Pad, Surface, lay, lines, unit_grid
from vtdata.sim.touch.spread import dots, spread

GEL = 0.0005
FACING = 0.05  # a contact is felt if the cosine between its normal and the pad's is above this
NEAR = 0.002  # how far a contact may lie outside the box around its geom, in metres


class Contacts(NamedTuple):
    """Contacts with pads, in the world's frame.

    Attributes:
        sim: Each contact's simulation.
        pad: Its pad.
        vectors: Its position, its normal out of the pad, and the force and the torque on the pad,
            `(contacts, 4, 3)`.
    """

    sim: np.ndarray
    pad: np.ndarray
    vectors: np.ndarray


class World(Protocol):
    """The simulations that contacts are in."""

    def data(self, field: str) -> np.ndarray:
        """A field of `MjData`, with a row for each simulation."""

    def geoms(self, field: str, sims: np.ndarray, geoms: np.ndarray) -> np.ndarray:
        """A field of `MjModel`, for each of `geoms` in the matching one of `sims`."""

    def hull(self, sim: int, geom: int) -> np.ndarray:
        """The faces of a mesh."""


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
        self.shape, self._gel = (len(pads), 3, *pads[0].grid), gel
        self.surfaces = Surface(*map(np.array, zip(*(lay(p, model) for p in pads), strict=True)))
        self._grid = unit_grid(*pads[0].grid)
        self._top = self.surfaces.heights.max(axis=1)
        self._flat = np.ptp(self.surfaces.heights, axis=1) < gel
        self._strangers = np.array([_strangers(model, pad.ids(model)) for pad in pads])

    def feel(self, contacts: Contacts, world: World) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The simulation, the pad and the map `(3, rows, columns)` of each pad that is touched."""
        sim, pad, vectors = contacts
        origin, axes = self._frames(world, sim, pad)
        local = vectors.copy()
        local[:, 0] -= origin
        local = local @ axes
        push = -(local[:, 1] * local[:, 2]).sum(axis=1)
        felt = np.flatnonzero((local[:, 1, 2] > FACING) & (push > 1e-9))
        if not len(felt):
            return felt, felt, np.zeros((0, *self.shape[1:]), np.float32)

        _, first, row = np.unique(
            (sim * self.shape[0] + pad)[felt], return_index=True, return_inverse=True
        )
        lead = felt[first]  # one contact of each touched pad
        sims, pads = sim[lead], pad[lead]
        point, _, force, torque = local[felt].swapaxes(0, 1)

        # Friction on a curved pad can pull; such a contact still says where the load is.
        load = np.maximum(-force[:, 2], FACING * push[felt])
        sunk = (self._flat[pads][row] * (self._top[pads][row] - point[:, 2]))[:, None]
        moment = load[:, None] * point[:, :2] + torque[:, 1::-1] * (1, -1) - sunk * force[:, :2]
        twist = point[:, 0] * force[:, 1] - point[:, 1] * force[:, 0] + torque[:, 2]
        net = np.zeros((len(lead), 7))
        np.add.at(net, row, np.column_stack([force, moment, load, twist]))
        net[:, 2] = np.maximum(-net[:, 2], 0)

        # The contact points count as one taxel's share, so a patch that falls between taxels shows.
        half, shape = self.surfaces.half[pads], (len(lead), *self.shape[2:])
        patch = dots(row, point[:, :2] / half[row], load / net[row, 5] / self._grid.shape[1], shape)
        on, geoms = self._touching(world, sim[felt], pad[felt], vectors[felt, 0], row)
        depth = self._depth(world, sims[on], pads[on], geoms, origin[lead[on]], axes[lead[on]])
        deepest = np.zeros((len(lead), depth.shape[1]), np.float32)
        rank = np.arange(len(on)) - np.searchsorted(on, on)
        for nth in range(rank.max(initial=-1) + 1):
            chosen = on[rank == nth]
            deepest[chosen] = np.maximum(deepest[chosen], depth[rank == nth])
        deepest /= np.maximum(deepest.sum(axis=1, keepdims=True), self._gel)
        patch += deepest.reshape(shape)
        return sims, pads, spread(patch, half, net[:, :3], net[:, 3:5] / net[:, 5:6], net[:, 6])

    def _frames(self, world: World, sim: np.ndarray, pad: np.ndarray) -> tuple[np.ndarray, ...]:
        """The origins and axes of pads in the world."""
        body = self.surfaces.body[pad]
        turn = world.data("xmat")[sim, body].reshape(-1, 3, 3)
        offset = (turn @ self.surfaces.origin[pad, :, None])[..., 0]
        return world.data("xpos")[sim, body] + offset, turn @ self.surfaces.axes[pad]

    def _touching(
        self, world: World, sim: np.ndarray, pad: np.ndarray, point: np.ndarray, row: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The distinct pairs of a row and a geom that may collide at one of its contacts.

        A batch's contact sensors do not say which geom they met.
        """
        contact, geom = np.nonzero(self._strangers[pad])
        sim = sim[contact]
        offset = point[contact] - world.data("geom_xpos")[sim, geom]
        inside = (offset[:, None] @ world.data("geom_xmat")[sim, geom].reshape(-1, 3, 3))[:, 0]
        kinds, sizes = (world.geoms(field, sim, geom) for field in ("geom_type", "geom_size"))
        near = (np.abs(inside) < shapes.half_extents(kinds, sizes) + NEAR).all(axis=1)
        count = self._strangers.shape[1]
        return np.divmod(np.unique(row[contact[near]] * count + geom[near]), count)

    def _depth(
        self,
        world: World,
        sim: np.ndarray,
        pad: np.ndarray,
        geom: np.ndarray,
        origin: np.ndarray,
        axes: np.ndarray,
    ) -> np.ndarray:
        """How far each geom is into the gel over each taxel of its pad, `(geoms, taxels)`."""
        back = world.data("geom_xmat")[sim, geom].reshape(-1, 3, 3).mT
        offset = origin - world.data("geom_xpos")[sim, geom]
        through = lines(back @ offset[..., None], back @ axes, self.surfaces.half[pad])
        kinds, sizes = (world.geoms(field, sim, geom) for field in ("geom_type", "geom_size"))
        hulls = [
            world.hull(i, each) if kind == shapes.MESH else None
            for i, each, kind in zip(sim.tolist(), geom.tolist(), kinds.tolist(), strict=True)
        ]
        enter, leave = shapes.cross(kinds, sizes, hulls, through, self._grid)
        depth = self.surfaces.heights[pad] + np.float32(self._gel) - enter
        return np.maximum(depth, 0) * (np.maximum(enter, 0) < leave)  # and not behind the pad


def _strangers(model: mujoco.MjModel, own: np.ndarray) -> np.ndarray:
    """Which geoms may collide with a pad's."""
    kind, affinity = model.geom_contype[:, None], model.geom_conaffinity[:, None]
    allowed = ((kind & affinity[own].T) | (affinity & kind[own].T)).any(axis=1)
    weld = model.body_weldid[model.geom_bodyid]
    parent, mine = model.body_weldid[model.body_parentid[weld]], weld[own[0]]
    jointed = ((parent == mine) | (weld == parent[own[0]])) & (weld > 0) & (mine > 0)
    allowed &= (weld != mine) & ~jointed
    allowed[model.pair_geom1[np.isin(model.pair_geom2, own)]] = True
    allowed[model.pair_geom2[np.isin(model.pair_geom1, own)]] = True
    return allowed
