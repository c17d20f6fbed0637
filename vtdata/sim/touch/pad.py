"""Where a pad's taxels are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np

from vtdata.errors import require, require_positive, unknown
from vtdata.sim.touch import shapes


@dataclass(frozen=True)
class Pad:
    """A grid of taxels over one side of some geoms, following their surface if it is curved.

    In the pad's frame z is `normal`, y is `along` and x is y × z. Columns count along x and rows
    along y. Shear is the force on the pad along x and y, and pressure that along -z.

    Attributes:
        geoms: The name of a geom, or of several on one body.
        normal: The way that the pad faces, in the frame of that body.
        along: The way that rows count, in that frame. By default z, or y if the pad faces along z.
        grid: How many rows and columns there are.
        size: The width (x) and length (y) in metres. By default the grid spans the geoms.
    """

    geoms: str | Sequence[str]
    normal: Sequence[float]
    along: Sequence[float] | None = None
    grid: tuple[int, int] = (32, 32)
    size: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        require(len(self.geoms) > 0, "a pad needs a geom")
        require(min(self.grid) >= 2, f"a pad needs at least 2×2 taxels, not {self.grid}")
        if self.size is not None:
            require_positive(width=self.size[0], length=self.size[1])
        self.axes()

    @property
    def names(self) -> tuple[str, ...]:
        """The names of its geoms."""
        return (self.geoms,) if isinstance(self.geoms, str) else tuple(self.geoms)

    def axes(self) -> np.ndarray:
        """Its x, y and z as columns, in its body's frame."""
        z = np.array(self.normal, float)
        require(z.shape == (3,) and any(z), f"normal must be a direction, not {self.normal}")
        z /= np.linalg.norm(z)
        default = (0, 1, 0) if abs(z[2]) > 0.9 else (0, 0, 1)
        x = np.cross(default if self.along is None else self.along, z)
        require(bool(np.linalg.norm(x) > 1e-6), "along must not be parallel to normal")
        x /= np.linalg.norm(x)
        return np.column_stack([x, np.cross(z, x), z])

    def ids(self, model: mujoco.MjModel) -> np.ndarray:
        """The numbers of its geoms in a model."""
        ids = [mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_GEOM, name) for name in self.names]
        if -1 in ids:
            named = filter(None, (model.geom(i).name for i in range(model.ngeom)))
            raise unknown("geom", self.names[ids.index(-1)], named)
        require(len(set(model.geom_bodyid[ids])) == 1, f"{self.names} must be on one body")
        return np.array(ids)


class Surface(NamedTuple):
    """A pad as it lies on a model.

    Attributes:
        body: The body that it moves with.
        origin: The middle of its geoms, in that body's frame.
        axes: Its x, y and z as columns, in that frame.
        half: Half its width and length.
        heights: Each taxel's z, row by row.
    """

    body: np.ndarray
    origin: np.ndarray
    axes: np.ndarray
    half: np.ndarray
    heights: np.ndarray


def centres(count: int) -> np.ndarray:
    """The middles of `count` taxels that span from -1 to 1."""
    return ((np.arange(count) + 0.5) * 2 / count - 1).astype(np.float32)


def unit_grid(rows: int, columns: int) -> np.ndarray:
    """(u, v, 1) of each taxel, row by row, on a pad that spans from -1 to 1 each way."""
    u, v = np.meshgrid(centres(columns), centres(rows))
    return np.stack([u, v, np.ones_like(u)]).reshape(3, -1)


def lines(origin: np.ndarray, axes: np.ndarray, half: np.ndarray) -> np.ndarray:
    """The lines through the taxels along z, as `shapes` takes them, of pads in geoms' frames."""
    return np.concatenate([axes[..., :2] * half[..., None, :], origin, axes[..., 2:]], axis=-1)


def lay(pad: Pad, model: mujoco.MjModel) -> Surface:
    """Drop a pad's grid onto its geoms."""
    ids, axes = pad.ids(model), pad.axes()
    kinds, sizes, places = model.geom_type[ids], model.geom_size[ids], model.geom_pos[ids]
    turns = np.empty((len(ids), 3, 3))
    for turn, quat in zip(turns, model.geom_quat[ids], strict=True):
        mujoco.mju_quat2Mat(turn.reshape(9), quat)
    local = turns.mT @ axes  # the pad's axes in each geom's frame

    reach = np.array([_reach(model, *each) for each in zip(ids, local, strict=True)])
    bounds = reach + (places @ axes)[:, None]
    low, high = bounds.min(axis=(0, 1)), bounds.max(axis=(0, 1))
    origin = axes @ (low + high) / 2
    half = ((high - low)[:2] if pad.size is None else np.array(pad.size)) / 2

    hulls = [shapes.hull(model, i) if model.geom_type[i] == shapes.MESH else None for i in ids]
    through = lines(turns.mT @ (origin - places)[..., None], local, half)
    enter, leave = shapes.cross(kinds, sizes, hulls, through, unit_grid(*pad.grid))
    heights = np.where(enter <= leave, leave, 0).max(axis=0)
    return Surface(model.geom_bodyid[ids[0]], origin, axes, half, heights)


def _reach(model: mujoco.MjModel, geom: int, axes: np.ndarray) -> np.ndarray:
    """The least and the greatest coordinates of a geom along axes in its frame, `(2, 3)`."""
    kind, size = model.geom_type[geom], model.geom_size[geom]
    if kind == shapes.MESH:
        points = shapes.vertices(model, geom) @ axes
        return np.array([points.min(axis=0), points.max(axis=0)])
    reaches = {
        shapes.BOX: size @ np.abs(axes),
        shapes.SPHERE: np.full(3, size[0]),
        shapes.ELLIPSOID: np.linalg.norm(size[:, None] * axes, axis=0),
        shapes.CAPSULE: size[0] + size[1] * np.abs(axes[2]),
        shapes.CYLINDER: size[0] * np.hypot(*axes[:2]) + size[1] * np.abs(axes[2]),
    }
    require(kind in reaches, f"the pad {model.geom(geom).name!r} must be a solid or a mesh")
    return np.array([-reaches[kind], reaches[kind]])
