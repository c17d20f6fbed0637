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
SHADING = LIGHT * (SHADES - 1) / 2
PIXEL = np.dtype("V3")  # red, green and blue as one item, to be moved at once
SCENERY, MOVING = np.eye(2, mujoco.mjNGROUP, dtype=np.uint8)  # filters of geom groups
CORNERS = np.array(list(product((-1, 1), repeat=3)))


class _Look:
    """What drawing needs of one model."""

    def __init__(self, model: mujoco.MjModel, number: int) -> None:
        self.model, self.number = copy.copy(model), number
        self.model.geom_group[:] = moving = _is_moving(model)
        centre, extent = model.geom_aabb[moving].reshape(-1, 2, 1, 3).swapaxes(0, 1)
        self.boxes = centre + extent * CORNERS
        # Shading and noise are table look-ups: arithmetic per pixel would cost more than the rays.
        colours = np.vstack([model.geom_rgba[:, :3], BACKGROUND])  # a miss is geom -1
        palette = 255 * colours[:, None] * np.linspace(0.25, 1, SHADES)[:, None]
        self.palette = palette.round().astype(np.uint8).ravel().view(PIXEL)


class Camera:
    """A fixed pinhole camera over a batch: flat colours, one light, no shadows.

    Scenery, which is all that has no joint, is cast only when it has changed. Each frame
    then casts only the pixels that jointed bodies may cover. Each simulation is drawn with its own
    model, if `Batch.set_models` gave it one; a model is read once, when it is first drawn.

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
        self._sim, self._data = sim, mujoco.MjData(sim.model)
        self._looks: dict[mujoco.MjModel, _Look] = {}
        self._moving = np.flatnonzero(_is_moving(sim.model))
        self._qpos, self._mocap_pos, self._mocap_quat = sim.qpos, sim.mocap_pos, sim.mocap_quat
        self._geom_pos, self._geom_axes = sim.geom_xpos, sim.geom_xmat

        self._eye = np.array(eye, float)
        self._frame = _frame(np.subtract(target, eye))
        self._grid = ((np.arange(size) + 0.5) / size * 2 - 1) * np.tan(np.radians(fov) / 2)
        right, down, forward = self._frame
        rays = forward + self._grid[:, None] * right + self._grid[:, None, None] * down
        self._rays = (rays / np.linalg.norm(rays, axis=-1, keepdims=True)).reshape(-1, 3)

        self._scenery_key = np.full((sim.nsim, 7 * sim.model.nmocap + 1), np.nan)
        self._scenery_depth = np.empty((sim.nsim, size * size))
        self._scenery = np.empty((sim.nsim, size * size), PIXEL)
        self._noise = _noise_table(255 * noise) if noise else None

    def draw(self, ids: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        """Images `(len(ids), size, size, 3)` of uint8. Simulation i's noise is from `rngs[i]`.

        The simulations' positions must be current, as after `forward`.
        """
        looks = self._looks_of(ids)
        mocap = np.concatenate([self._mocap_pos[ids], self._mocap_quat[ids]], axis=2)
        key = np.column_stack([mocap.reshape(len(ids), -1), [look.number for look in looks]])
        stale = (key != self._scenery_key[ids]).any(axis=1)
        self._scenery_key[ids] = key

        images = self._scenery[ids]
        frames = zip(images, ids.tolist(), looks, self._covered(ids, looks), stale, strict=True)
        for image, i, look, covered, recast in frames:
            self._pose(i, look)
            if recast:
                depth, colour = self._cast(look, self._eye, self._rays, SCENERY)
                self._scenery_depth[i] = np.where(depth < 0, np.inf, depth)
                self._scenery[i] = image[:] = look.palette.take(colour)
            pixels = covered.nonzero()[0]
            depth, colour = self._cast(look, self._eye, self._rays.take(pixels, axis=0), MOVING)
            in_front = ((depth >= 0) & (depth < self._scenery_depth[i].take(pixels))).nonzero()[0]
            image.put(pixels.take(in_front), look.palette.take(colour.take(in_front)))
            if self._noise is not None:
                clean = image.view(np.uint8)
                draws = rngs[i].bit_generator.random_raw(-(-clean.size // 4)).view(np.uint16)
                noisy = self._noise.take(draws[: clean.size]) + clean
                clean[:] = noisy.clip(np.int16(0), np.int16(255), out=noisy)
        return images.view(np.uint8).reshape(len(ids), *self.shape)

    def _pose(self, i: int, look: _Look) -> None:
        data = self._data
        data.qpos, data.mocap_pos = self._qpos[i], self._mocap_pos[i]
        data.mocap_quat = self._mocap_quat[i]
        mujoco.mj_kinematics(look.model, data)

    def _looks_of(self, ids: np.ndarray) -> list[_Look]:
        models = self._sim.models or self._sim.model
        chosen = [models[i] for i in ids] if isinstance(models, tuple) else [models] * len(ids)
        for model in chosen:
            if model not in self._looks:
                self._looks[model] = _Look(model, len(self._looks))
        return [self._looks[model] for model in chosen]

    def _cast(
        self, look: _Look, eye: np.ndarray, rays: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each ray's depth, -1 for a miss, and its place in the palette."""
        n = len(rays)
        geom, depth, normal = np.empty(n, np.int32), np.empty(n), np.zeros(3 * n)
        if n:
            scene, hits = (look.model, self._data), (geom, depth, normal)
            mujoco.mj_multiRay(*scene, eye, rays.ravel(), groups, True, -1, *hits, n, 1e3)
        shade = normal.reshape(n, 3) @ SHADING + SHADES / 2
        return depth, geom * SHADES + shade.astype(np.int32)

    def _covered(self, ids: np.ndarray, looks: list[_Look]) -> np.ndarray:
        """The pixels within the rectangle around any moving geom, `(len(ids), size * size)`."""
        which, boxes = (ids[:, None], self._moving), np.array([look.boxes for look in looks])
        axes = self._geom_axes[which].reshape(len(ids), -1, 3, 3)
        corners = boxes @ axes.mT + (self._geom_pos[which] - self._eye)[:, :, None]
        seen = (corners @ self._frame.T).transpose(3, 2, 0, 1).copy()  # (3, 8, ids, geoms)
        on_screen = (seen[:2] / np.maximum(seen[2], 1e-9))[..., None]
        spans = (on_screen.min(axis=1) <= self._grid) & (self._grid <= on_screen.max(axis=1))
        spans |= (seen[2].min(axis=0) <= 0)[..., None]  # it reaches behind the camera
        columns, rows = spans.astype(np.float32)
        return (rows.mT @ columns > 0).reshape(len(ids), -1)


class RidingCamera(Camera):
    """A camera fixed to a body, such as a wrist. All that it sees moves, so it casts every pixel.

    Args:
        sim: The simulations to draw.
        body: The name of the body.
        eye: Where the camera is, in the body's frame, whose z is up in the picture.
        target: What it looks at, in that frame.
        fov: Its field of view, in degrees.
        size: The side of the square image, in pixels.
    """

    def __init__(
        self,
        sim: Batch,
        body: str,
        eye: Sequence[float],
        target: Sequence[float],
        fov: float,
        size: int = 64,
    ) -> None:
        super().__init__(sim, eye, target, fov, size)
        self._body = self._data.body(body)

    def draw(self, ids: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        images = np.empty((len(ids), len(self._rays)), PIXEL)
        for image, i, look in zip(images, ids.tolist(), self._looks_of(ids), strict=True):
            self._pose(i, look)
            axes = self._body.xmat.reshape(3, 3)
            eye, rays = self._body.xpos + axes @ self._eye, self._rays @ axes.T
            image[:] = look.palette.take(self._cast(look, eye, rays, SCENERY | MOVING)[1])
        return images.view(np.uint8).reshape(len(ids), *self.shape)


def _is_moving(model: mujoco.MjModel) -> np.ndarray:
    return model.body_treeid[model.geom_bodyid] >= 0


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
