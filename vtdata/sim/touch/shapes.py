"""Where a grid of parallel lines enters and leaves convex geoms.

The lines have no origin, so an object cannot sink past them. In a geom's frame, the line at
(u, v) is `lines @ (u, v, 1, t)`. A line that misses leaves before it enters.
"""

from collections import defaultdict
from collections.abc import Sequence

import mujoco
import numpy as np

PLANE, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX, MESH = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}"))
    for name in ("PLANE", "SPHERE", "CAPSULE", "ELLIPSOID", "CYLINDER", "BOX", "MESH")
)
FAR = 1e6  # stands for infinity, which would give NaN in products
AXES = np.vstack([np.eye(3), -np.eye(3)])

Span = tuple[np.ndarray, np.ndarray]
"""The t at which each line enters, and that at which it leaves, `(geoms, lines)`."""


def vertices(model: mujoco.MjModel, geom: int) -> np.ndarray:
    """The vertices of a geom's mesh, in the geom's frame."""
    mesh = model.geom_dataid[geom]
    return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]


def hull(model: mujoco.MjModel, geom: int) -> np.ndarray:
    """The faces of a mesh's convex hull, which is what collides: normals and offsets, `(n, 4)`."""
    mesh = model.geom_dataid[geom]
    normals = model.mesh_polynormal[model.mesh_polyadr[mesh] :][: model.mesh_polynum[mesh]]
    return np.column_stack([normals, (normals @ vertices(model, geom).T).max(axis=1)])


def half_extents(kinds: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Half the sides of the box around each geom, in its own frame, `(geoms, 3)`."""
    half = sizes.copy()
    half[kinds == SPHERE] = sizes[kinds == SPHERE, :1]
    rods = (kinds == CAPSULE) | (kinds == CYLINDER)
    half[rods] = sizes[rods][:, [0, 0, 1]]
    half[:, 2] += (kinds == CAPSULE) * sizes[:, 0]
    half[kinds == PLANE] = FAR, FAR, 0
    return half


def cross(
    kinds: np.ndarray,
    sizes: np.ndarray,
    hulls: Sequence[np.ndarray | None],
    lines: np.ndarray,
    grid: np.ndarray,
) -> Span:
    """Each geom's span along each of its lines. Height fields and SDFs are missed by all.

    Args:
        kinds: The geoms' types.
        sizes: Their sizes, `(geoms, 3)`.
        hulls: The `hull` of each that is a mesh.
        lines: `(geoms, 3, 4)`.
        grid: (u, v, 1) for each line, `(3, lines)`.
    """
    alike = defaultdict(list)
    for i, (kind, faces) in enumerate(zip(kinds.tolist(), hulls, strict=True)):
        alike[kind, 0 if faces is None else len(faces)].append(i)

    enter, leave = np.empty((2, len(kinds), grid.shape[1]), np.float32)
    for (kind, _), which in alike.items():
        if kind == MESH:
            faces = np.array([hulls[i] for i in which])
            span = _polytope(faces[..., :3], faces[..., 3], lines[which], grid)
        else:
            span = _primitive(kind, sizes[which], lines[which], grid)
        enter[which], leave[which] = span
    return enter, leave


def _primitive(kind: int, size: np.ndarray, lines: np.ndarray, grid: np.ndarray) -> Span:
    radius, length = size[:, :1, None], size[:, 1:2]
    if kind == BOX:
        return _polytope(AXES, np.hstack([size, size]), lines, grid)
    if kind == PLANE:
        return _polytope(AXES[2:3], np.zeros_like(length), lines, grid)
    if kind in (SPHERE, ELLIPSOID):
        return _ball(lines / (radius if kind == SPHERE else size[..., None]), grid)
    if kind not in (CYLINDER, CAPSULE):
        return np.array(FAR), np.array(-FAR)

    tube, slab = _ball(lines[:, :2] / radius, grid), _polytope(AXES[2::3], length, lines, grid)
    enter, leave = np.maximum(tube[0], slab[0]), np.minimum(tube[1], slab[1])
    if kind == CAPSULE:
        missed = enter > leave
        enter[missed], leave[missed] = FAR, -FAR
        for end in (-length, length):
            shifted = lines.copy()
            shifted[:, 2, 2:3] += end
            cap = _ball(shifted / radius, grid)
            enter, leave = np.minimum(enter, cap[0]), np.maximum(leave, cap[1])
    return enter, leave


def _polytope(
    normals: np.ndarray, offsets: np.ndarray, lines: np.ndarray, grid: np.ndarray
) -> Span:
    """Within `normals @ x <= offsets`. A line meets each face at a t that is linear in (u, v)."""
    heights = normals @ lines
    heights[..., 2] -= offsets
    slope = heights[..., 3:]
    meets = heights[..., :3] / -np.copysign(np.maximum(np.abs(slope), 1e-7), slope)
    facing = np.signbit(slope)
    entries = np.where(facing, meets, (0, 0, -FAR)).astype(np.float32)
    exits = np.where(facing, (0, 0, FAR), meets).astype(np.float32)
    return (entries @ grid).max(axis=1), (exits @ grid).min(axis=1)


def _ball(lines: np.ndarray, grid: np.ndarray) -> Span:
    """Within the unit ball, or with two dimensions the unit tube."""
    start, direction = lines[..., :3], lines[..., 3:]
    speed = np.maximum(direction.mT @ direction, 1e-12)
    nearest = -(direction.mT @ start) / speed
    aside = (start + direction * nearest).astype(np.float32) @ grid
    room = 1 - (aside * aside).sum(axis=1)
    half = np.sqrt(np.maximum(room, 0) / speed[:, 0].astype(np.float32))
    half[room < 0] = -FAR
    middle = (nearest.astype(np.float32) @ grid)[:, 0]
    return middle - half, middle + half
