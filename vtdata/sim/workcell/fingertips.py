"""What a camera under each finger's gel shows, and the wrench on the fingertips."""

import numpy as np

from vtdata.sim.touch.pad import centres
from vtdata.sim.workcell.bench import PAD

SIZE, UNCHANGED = 32, 128
PLACES = np.arange(SIZE, dtype=np.float32)
BLUR = np.exp(-((PLACES[:, None] - PLACES) ** 2) / 2)  # a gel bends over about one taxel
BLUR /= BLUR.sum(axis=1, keepdims=True)
SLOPE = np.array(np.gradient(np.eye(SIZE, dtype=np.float32), axis=0))
AZIMUTHS = np.radians([90, 210, 330])  # of the red, the green and the blue light
# Grey levels in each colour for a unit of slope along x, slope along y, depth and marker.
LIGHTS = np.array(
    [250 * np.cos(AZIMUTHS), 250 * np.sin(AZIMUTHS), (70, 45, 20), (-60, -60, -60)], np.float32
)
SHEAR_SCALE = 0.25  # as a share of the pressure's
STRIPES = np.sin(np.pi * (PLACES + 0.5) / 8) ** 2  # their product makes 4×4 markers
MARKER_SLOPES = 3 * np.stack(
    [np.outer(STRIPES, SLOPE @ STRIPES), np.outer(SLOPE @ STRIPES, STRIPES)]
)


def gel_pictures(maps: np.ndarray, scale: float) -> np.ndarray:
    """Pictures `(..., 32, 32, 3)` of taxel maps `(..., 3, 32, 32)`, less that of the untouched gel.

    Mid-grey is no change. Pressure dents the gel, whose slopes catch three coloured lights, and
    shear drags its markers. The difference from the frame before would show nothing of a steady
    grasp, so it is from the untouched frame, which a robot takes as an episode starts.

    Args:
        maps: Shear x, shear y and pressure.
        scale: The pressure, in newtons a taxel, that presses the gel halfway in.
    """
    load = BLUR @ maps @ BLUR.T
    scales = np.array([SHEAR_SCALE * scale, SHEAR_SCALE * scale, scale], np.float32)
    moved = load / (np.abs(load) + scales[:, None, None])  # a gel stiffens as it is strained
    depth, markers = moved[..., 2, :, :], -(moved[..., :2, :, :] * MARKER_SLOPES).sum(axis=-3)
    parts = np.stack([depth @ SLOPE.T, SLOPE @ depth, depth, markers], axis=-3)
    levels = parts.reshape(*parts.shape[:-2], -1).mT @ LIGHTS + np.float32(UNCHANGED + 0.5)
    return levels.clip(0, 255).astype(np.uint8).reshape(*depth.shape, 3)


def fingertip_wrench(maps: np.ndarray) -> np.ndarray:
    """The mean wrench `(n, 6)` on the two pads, from their maps `(n, 2, 3, 32, 32)`.

    It is in the left pad's frame, about its middle. The right pad is mirrored onto the left, so
    that a squeeze adds up and does not cancel: the third component is minus the grip force.
    """
    signs = np.array([(1, 1, -1), (-1, 1, -1)], np.float32)[..., None, None]
    forces = (maps[:, 0] * signs[0] + maps[:, 1, ..., ::-1] * signs[1]) / 2
    by_column, by_row = forces.sum(axis=2), forces.sum(axis=3)
    xf = (by_column * PAD[1] * centres(SIZE)).sum(axis=2)
    yf = (by_row * PAD[2] * centres(SIZE)).sum(axis=2)
    return np.column_stack([by_row.sum(axis=2), yf[:, 2], -xf[:, 2], xf[:, 1] - yf[:, 0]])
