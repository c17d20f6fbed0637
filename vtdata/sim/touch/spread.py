"""Spreads a pad's load over its taxels, keeping its force and moment.

Arrays have a row for each pad that is touched. Points are (x, y) in the pad's frame.
"""

import numpy as np

from vtdata.sim.touch.pad import centres

TOLERANCE, MISS = 2e-5, 2e-4  # the error of the centre of pressure that is sought, and allowed
ITERATIONS = 12
STEEPEST = 75  # the most that the tilt's exponent grows over half a pad, so that it cannot overflow
STIFFENING = np.eye(2) * 1e-4**2  # bounds a step when the patch is a line or a point


def dots(
    pad: np.ndarray, points: np.ndarray, loads: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Maps of `shape` in which each load is shared by the four taxels around its point.

    Args:
        pad: The map that each load is on.
        points: Where it is, on a pad that spans from -1 to 1.
        loads: How great it is.
        shape: (pads, rows, columns).
    """
    counts = np.array(shape[:0:-1])
    place = ((points + 1) * counts / 2 - 0.5).clip(0, counts - 1)
    low = np.minimum(place.astype(int), counts - 2)
    shares = np.stack([1 - (place - low), place - low], axis=-1)
    weights = loads[:, None, None] * shares[:, 1, :, None] * shares[:, 0, None, :]
    first = (pad * shape[1] + low[:, 1]) * shape[2] + low[:, 0]
    maps = np.zeros(shape, np.float32)
    taxels = first[:, None] + (0, 1, shape[2], shape[2] + 1)
    np.add.at(maps.reshape(-1), taxels.ravel(), weights.astype(np.float32).ravel())
    return maps


def spread(
    patch: np.ndarray, half: np.ndarray, force: np.ndarray, centre: np.ndarray, twist: np.ndarray
) -> np.ndarray:
    """Shear x, shear y and pressure, `(pads, 3, rows, columns)`.

    Args:
        patch: Each taxel's share of a load that has no moment, `(pads, rows, columns)`.
        half: Half of each pad's width and length.
        force: The net shear x, shear y and pressure.
        centre: The centre of pressure.
        twist: The moment about z at the pad's origin.
    """
    counts = np.array(patch.shape[:0:-1])
    outermost = half * (1 - 1 / counts)
    centre = centre.clip(-outermost, outermost)
    x, y = (half[:, i, None] * centres(counts[i]) - centre[:, i, None] for i in (0, 1))
    powers_x, powers_y = (np.stack([np.ones_like(z), z, z * z], axis=1) for z in (x, y))
    share, moments = _tilt(patch, powers_x, powers_y, STEEPEST / half)

    # No tilt puts the centre outside the patch. Such a load gathers at its centre instead.
    miss = np.hypot(moments[:, 0, 1], moments[:, 1, 0])
    if len(far := np.flatnonzero(miss > MISS)):
        kept = MISS / miss[far]
        share[far] *= kept[:, None, None]
        share += dots(far, centre[far] / half[far], 1 - kept, share.shape)
        moments[far] = powers_y[far] @ share[far] @ powers_x[far].mT

    # What the net shear leaves of the twist turns about the middle of the load.
    middle = moments[:, (0, 1), (1, 0)]
    inertia = moments[:, 0, 2] + moments[:, 2, 0] - (middle**2).sum(axis=1)
    lever = centre + middle
    twist = twist - lever[:, 0] * force[:, 1] + lever[:, 1] * force[:, 0]
    swirl = (twist / np.maximum(inertia, (half / counts).min(axis=1) ** 2))[:, None]
    shear_x = force[:, :1] - swirl * (y - middle[:, 1:])
    shear_y = force[:, 1:2] + swirl * (x - middle[:, :1])

    maps = np.empty((len(patch), 3, *patch.shape[1:]), np.float32)
    np.multiply(share, shear_x.astype(np.float32)[:, :, None], out=maps[:, 0])
    np.multiply(share, shear_y.astype(np.float32)[:, None, :], out=maps[:, 1])
    np.multiply(share, force.astype(np.float32)[:, 2, None, None], out=maps[:, 2])
    return maps


def _tilt(
    patch: np.ndarray, powers_x: np.ndarray, powers_y: np.ndarray, most: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The patch times exp(a x + b y), scaled to sum to 1, whose centroid is x = y = 0.

    Unlike a linear field it cannot go negative, even when all the load is on one edge. Its sum is
    convex in (a, b) and least there, so Newton's method finds it. Also gives the means of y^i x^j.
    """
    x, y = powers_x[:, 1], powers_y[:, 1]
    weights, slope = patch.astype(float), np.zeros((len(patch), 2))
    for _ in range(ITERATIONS):
        across, along = np.exp(slope[:, :1] * x), np.exp(slope[:, 1:] * y)
        sums = (powers_y * along[:, None]) @ weights @ (powers_x * across[:, None]).mT
        moments = sums / sums[:, :1, :1]
        error = moments[:, (0, 1), (1, 0)]
        # Each pad stops by itself, so that it reads the same in any batch.
        astray = np.abs(error).max(axis=1, keepdims=True) > TOLERANCE
        if not astray.any():
            break
        curvature = moments[:, ((0, 1), (1, 2)), ((2, 1), (1, 0))] + STIFFENING
        slope -= astray * np.linalg.solve(curvature, error[..., None])[..., 0]
        slope = slope.clip(-most, most)
    weights *= (along / sums[:, :1, 0])[:, :, None]
    weights *= across[:, None]
    return weights.astype(np.float32), moments
