"""A camera that casts rays, so that it needs no GL library or display."""

from collections.abc import Sequence
from statistics import NormalDist

import mujoco
import numpy as np
from mujoco.batch import Batch

from vtdata.errors import require

LIGHT = np.array([0.45, -0.35, 0.82]) / np.linalg.norm([0.45, -0.35, 0.82])
BACKGROUND = (0.12, 0.13, 0.16)
SHADES = 64


class Camera:
    """A fixed pinhole camera over a batch: flat colours, one light, no shadows.

    Args:
        sim: The simulations to draw.
        eye: Where the camera is.
        target: What it looks at.
        fov: Its field of view, in degrees.
        size: The side of the square image, in pixels.
        noise: The standard deviation of Gaussian pixel noise, as a share of full scale.
    """

    renderer = "rays"

    def __init__(
        self,
        sim: Batch,
        eye: Sequence[float],
        target: Sequence[float],
        fov: float,
        size: int = 64,
        noise: float = 0.0,
    ) -> None:
        require(0 <= noise <= 1, f"pixel noise must be from 0 to 1, not {noise}")
        self.shape = (size, size, 3)
        self._sim = sim
        self._data = mujoco.MjData(sim.model)
        self._eye = np.array(eye, float)
        self._rays = _pixel_rays(np.subtract(target, eye), fov, size).ravel()

        # Shading and noise are table look-ups: arithmetic per pixel would cost more than the rays.
        colours = np.vstack([sim.model.geom_rgba[:, :3], BACKGROUND])  # a miss is geom -1
        brightness = np.linspace(0.25, 1, SHADES)
        self._palette = (255 * colours[:, None] * brightness[:, None]).round().astype(np.int16)
        self._noise = _noise_table(255 * noise) if noise else None

    def draw(self, ids: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        """Images `(len(ids), size, size, 3)` of uint8. Simulation i's noise is from `rngs[i]`."""
        model, data, pixels = self._sim.model, self._data, len(self._rays) // 3
        qpos, mocap_pos, mocap_quat = self._sim.qpos, self._sim.mocap_pos, self._sim.mocap_quat
        geom, depth, normal = np.empty(pixels, np.int32), np.empty(pixels), np.empty(3 * pixels)
        palette, light = self._palette.reshape(-1, 3), LIGHT * (SHADES - 1) / 2
        images = np.empty((len(ids), pixels, 3), np.uint8)
        for image, i in zip(images, ids, strict=True):
            data.qpos, data.mocap_pos, data.mocap_quat = qpos[i], mocap_pos[i], mocap_quat[i]
            mujoco.mj_kinematics(model, data)
            mujoco.mj_multiRay(
                model, data, self._eye, self._rays, None, True, -1, geom, depth, normal, pixels, 1e3
            )
            shade = (normal.reshape(-1, 3) @ light + SHADES / 2).astype(np.int32)
            colour = palette.take(geom * SHADES + shade, axis=0)
            if self._noise is not None:
                draws = rngs[i].bit_generator.random_raw(-(-colour.size // 4)).view(np.uint16)
                colour += self._noise.take(draws[: colour.size]).reshape(-1, 3)
                colour.clip(np.int16(0), np.int16(255), out=colour)
            image[:] = colour
        return images.reshape(len(ids), *self.shape)


def _pixel_rays(view: np.ndarray, fov: float, size: int) -> np.ndarray:
    """Unit directions `(size, size, 3)` through the pixels' centres, with the world's z up."""
    forward = view / np.linalg.norm(view)
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    across = ((np.arange(size) + 0.5) / size * 2 - 1) * np.tan(np.radians(fov) / 2)
    rays = forward + across[None, :, None] * right + across[:, None, None] * np.cross(forward, right)
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def _noise_table(sigma: float) -> np.ndarray:
    """Maps a uniform uint16 to a rounded Gaussian, by its inverse distribution function."""
    cumulative = [NormalDist(0, sigma).cdf(level + 0.5) for level in range(-255, 255)]
    return (np.searchsorted(cumulative, (np.arange(2**16) + 0.5) / 2**16) - 255).astype(np.int16)
