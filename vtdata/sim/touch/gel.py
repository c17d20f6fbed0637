"""The patch: how far what a pad touches is into the gel over each of its taxels."""

from typing import NamedTuple, Protocol

import mujoco
import numpy as np

from vtdata.sim.touch import shapes
from vtdata.sim.touch.pad import lines

NEAR = 0.002  # how far a contact may lie outside the box around its geom, in metres


class World(Protocol):
    """The simulations that pads are in."""

    def data(self, field: str) -> np.ndarray:
        """A field of `MjData`, with a row for each simulation."""

    def geoms(self, field: str, sims: np.ndarray, geoms: np.ndarray) -> np.ndarray:
        """A field of `MjModel`, for each of `geoms` in the matching one of `sims`."""

    def hull(self, sim: int, geom: int) -> np.ndarray:
        """The faces of a mesh."""


class Placed(NamedTuple):
    """Pads in the world: each one's simulation, origin, axes as columns, and half its size."""

    sim: np.ndarray
    origin: np.ndarray
    axes: np.ndarray
    half: np.ndarray


def strangers(model: mujoco.MjModel, own: np.ndarray) -> np.ndarray:
    """Which geoms may collide with the geoms `own`, which are on one body."""
    kind, affinity = model.geom_contype[:, None], model.geom_conaffinity[:, None]
    allowed = ((kind & affinity[own].T) | (affinity & kind[own].T)).any(axis=1)
    weld = model.body_weldid[model.geom_bodyid]
    parent, mine = model.body_weldid[model.body_parentid[weld]], weld[own[0]]
    jointed = ((parent == mine) | (weld == parent[own[0]])) & (weld > 0) & (mine > 0)
    allowed &= (weld != mine) & ~jointed
    allowed[model.pair_geom1[np.isin(model.pair_geom2, own)]] = True
    allowed[model.pair_geom2[np.isin(model.pair_geom1, own)]] = True
    return allowed


def geoms_at(world: World, sims: np.ndarray, points: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Which of the geoms `among`, `(points, geoms)`, have each point in the box around them.

    A batch's contact sensors do not say which geom they met.
    """
    point, geom = np.nonzero(among)
    which = sims[point], geom
    offset = points[point] - world.data("geom_xpos")[which]
    inside = (offset[:, None] @ world.data("geom_xmat")[which].reshape(-1, 3, 3))[:, 0]
    half = shapes.half_extents(world.geoms("geom_type", *which), world.geoms("geom_size", *which))
    near = np.zeros_like(among)
    near[point, geom] = (np.abs(inside) < half + NEAR).all(axis=1)
    return near


def fronts(world: World, pads: Placed, touching: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The least z over each taxel of the geoms that its pad is `touching`, `(pads, taxels)`."""
    pad, geom = np.nonzero(touching)
    which = pads.sim[pad], geom
    back = world.data("geom_xmat")[which].reshape(-1, 3, 3).mT
    offset = pads.origin[pad] - world.data("geom_xpos")[which]
    through = lines(back @ offset[..., None], back @ pads.axes[pad], pads.half[pad])
    kinds = world.geoms("geom_type", *which)
    hulls = [
        world.hull(sim, each) if kind == shapes.MESH else None
        for sim, each, kind in zip(which[0].tolist(), geom.tolist(), kinds.tolist(), strict=True)
    ]
    enter, leave = shapes.cross(kinds, world.geoms("geom_size", *which), hulls, through, grid)
    enter[(leave < enter) | (leave < 0)] = shapes.FAR  # missed, or behind the pad

    nearest = np.full((len(touching), grid.shape[1]), shapes.FAR, np.float32)
    rank = np.arange(len(pad)) - np.searchsorted(pad, pad)
    for nth in range(rank.max(initial=-1) + 1):  # each pad's nth geom at once
        chosen = pad[rank == nth]
        nearest[chosen] = np.minimum(nearest[chosen], enter[rank == nth])
    return nearest
