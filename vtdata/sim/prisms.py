"""Convex prisms from their outlines, and blocks with a hole made of them."""

import mujoco
import numpy as np


def add_prism(spec: mujoco.MjSpec, name: str, outline: np.ndarray, height: float) -> None:
    """Add the mesh of a convex outline that stands on the xy plane."""
    spec.add_mesh(
        name=name, uservert=np.ravel([(x, y, z) for x, y in outline for z in (0, height)])
    )


def around(hole: np.ndarray, block: np.ndarray) -> list[np.ndarray]:
    """A block less a hole about the origin, as one convex piece for each side of the hole.

    Both outlines are convex and run anticlockwise.
    """
    origin = np.zeros(2)
    return [
        _left_of(_left_of(_left_of(block, origin, start), end, origin), end, start)
        for start, end in zip(hole, np.roll(hole, -1, axis=0), strict=True)
    ]


def _left_of(outline: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The part of a convex outline to the left of the line from `start` to `end`."""
    dx, dy = end - start
    heights = ((outline - start) @ (-dy, dx)).round(12)  # a corner on the line must stay one
    corners = []
    for i, corner in enumerate(outline):
        if heights[i] * heights[i - 1] < 0:
            share = heights[i] / (heights[i] - heights[i - 1])
            corners.append(corner + share * (outline[i - 1] - corner))
        if heights[i] >= 0:
            corners.append(corner)
    return np.array(corners)
