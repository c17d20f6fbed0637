"""A camera that casts rays, so that it needs no GL library or display."""

import copy
from collections.abc import Sequence
from itertools import product
from statistics import NormalDist

import mujoco
import numpy as np
from mujoco.batch import Batch

from vtdata.errors import require

LIGHT = np.array([0.45, -0.35, 0.82]) / np.linalg.norm([0.45, -0.35, 0.82])
BACKGROUND = (0.12, 0.13, 0.16)
SHADES = 64
SCENERY, MOVING = np.eye(2, mujoco.mjNGROUP, dtype=np.uint8)  # filters of geom groups
CORNERS = np.array(list(product((-1, 1), repeat=3)))


class Camera:
    """A fixed pinhole camera over a batch: flat colours, one light, no shadows.

    Scenery, which is all that has no joint, is cast only when a mocap body has moved. Each frame
    then casts only the pixels that jointed bodies may cover.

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
        self._model = model = copy.copy(sim.model)
        model.geom_group[:] = moving = model.body_treeid[model.geom_bodyid] >= 0
        self._data, self._moving = mujoco.MjData(model), np.flatnonzero(moving)
        self._qpos, self._mocap_pos, self._mocap_quat = sim.qpos, sim.mocap_pos, sim.mocap_quat
        self._geom_pos, self._geom_axes = sim.geom_xpos, sim.geom_xmat
        centre, extent = model.geom_aabb[moving].reshape(-1, 2, 1, 3).swapaxes(0, 1)
        self._boxes = centre + extent * CORNERS

        self._eye = np.array(eye, float)
        self._frame = _frame(np.subtract(target, eye))
        self._grid = ((np.arange(size) + 0.5) / size * 2 - 1) * np.tan(np.radians(fov) / 2)
        right, down, forward = self._frame
        rays = forward + self._grid[:, None] * right + self._grid[:, None, None] * down
        self._rays = (rays / np.linalg.norm(rays, axis=-1, keepdims=True)).reshape(-1, 3)

        self._scenery_pose = np.full((sim.nsim, 7 * model.nmocap + 1), np.nan)
        self._scenery_depth = np.empty((sim.nsim, size * size))
        self._scenery_colour = np.empty((sim.nsim, size * size), np.int32)

        # Shading and noise are table look-ups: arithmetic per pixel would cost more than the rays.
        colours = np.vstack([sim.model.geom_rgba[:, :3], BACKGROUND])  # a miss is geom -1
        brightness = np.linspace(0.25, 1, SHADES)
        palette = 255 * colours[:, None] * brightness[:, None]
        self._palette = palette.round().astype(np.uint8).reshape(-1, 3)
        self._noise = _noise_table(255 * noise) if noise else None

    def draw(self, ids: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        """Images `(len(ids), size, size, 3)` of uint8. Simulation i's noise is from `rngs[i]`.

        The simulations' positions must be current, as after `forward`.
        """
        mocap = np.concatenate([self._mocap_pos[ids], self._mocap_quat[ids]], axis=2)
        pose = np.column_stack([mocap.reshape(len(ids), -1), ids])
        stale = (pose != self._scenery_pose[ids]).any(axis=1)
        self._scenery_pose[ids] = pose

        images = np.empty((len(ids), len(self._rays), 3), np.uint8)
        for image, i, covered, recast in zip(images, ids, self._covered(ids), stale, strict=True):
            data = self._data
            data.qpos, data.mocap_pos = self._qpos[i], self._mocap_pos[i]
            data.mocap_quat = self._mocap_quat[i]
            mujoco.mj_kinematics(self._model, data)
            if recast:
                self._scenery_depth[i], self._scenery_colour[i] = self._cast(self._rays, SCENERY)
            colour, pixels = self._scenery_colour[i].copy(), np.flatnonzero(covered)
            depth, near_colour = self._cast(self._rays.take(pixels, axis=0), MOVING)
            in_front = depth < self._scenery_depth[i].take(pixels)
            colour[pixels[in_front]] = near_colour[in_front]
            self._palette.take(colour, axis=0, out=image, mode="wrap")
            if self._noise is not None:
                draws = rngs[i].bit_generator.random_raw(-(-image.size // 4)).view(np.uint16)
                noisy = self._noise.take(draws[: image.size]).reshape(-1, 3) + image
                image[:] = noisy.clip(np.int16(0), np.int16(255), out=noisy)
        return images.reshape(len(ids), *self.shape)

    def _cast(self, rays: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each ray's depth, infinite for a miss, and its place in the palette."""
        n = len(rays)
        geom, depth, normal = np.empty(n, np.int32), np.empty(n), np.zeros(3 * n)
        if n:
            scene, hits = (self._model, self._data), (geom, depth, normal)
            mujoco.mj_multiRay(*scene, self._eye, rays.ravel(), groups, True, -1, *hits, n, 1e3)
        shade = normal.reshape(n, 3) @ (LIGHT * (SHADES - 1) / 2) + SHADES / 2
        return np.where(geom < 0, np.inf, depth), geom * SHADES + shade.astype(np.int32)

    def _covered(self, ids: np.ndarray) -> np.ndarray:
        """The pixels within the rectangle around any moving geom, `(len(ids), size, size)`."""
        which = np.ix_(ids, self._moving)
        axes = self._geom_axes[which].reshape(len(ids), -1, 3, 3)
        corners = self._boxes @ axes.mT + (self._geom_pos[which] - self._eye)[:, :, None]
        seen = np.moveaxis(corners @ self._frame.T, (2, 3), (1, 0)).copy()  # (3, 8, ids, geoms)
        on_screen = (seen[:2] / np.maximum(seen[2], 1e-9))[..., None]
        spans = (on_screen.min(axis=1) <= self._grid) & (self._grid <= on_screen.max(axis=1))
        spans |= (seen[2].min(axis=0) <= 0)[..., None]  # it reaches behind the camera
        columns, rows = spans.astype(np.float32)
        return rows.mT @ columns > 0


def _frame(view: np.ndarray) -> np.ndarray:
    """The camera's right, down and forward directions, with the world's z up."""
    forward = view / np.linalg.norm(view)
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    return np.stack([right, np.cross(forward, right), forward])


def _noise_table(sigma: float) -> np.ndarray:
    """Maps a uniform uint16 to a rounded Gaussian, by its inverse distribution function."""
    cumulative = [NormalDist(0, sigma).cdf(level + 0.5) for level in range(-255, 255)]
    return (np.searchsorted(cumulative, (np.arange(2**16) + 0.5) / 2**16) - 255).astype(np.int16)
