"""A likeness of a robosuite scene in a few primitives, which the ray camera draws quickly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from vtdata.errors import require, unknown
from vtdata.sim.adapters.scene import SPECK, VISUAL
from vtdata.sim.camera import Camera

MESH = int(mujoco.mjtGeom.mjGEOM_MESH)
OUT_OF_SIGHT = (0, 0, -100)

Simulation = tuple[mujoco.MjModel, mujoco.MjData]


@dataclass(frozen=True)
class View:
    """Where a camera is, what it looks at, and its field of view in degrees."""

    eye: tuple[float, float, float]
    target: tuple[float, float, float]
    fov: float = 45


class Likeness:
    """Draws simulations of one lightened scene.

    Each body of the likeness stands alone and takes its pose from the real one, so it follows
    those that robosuite moves by writing to the model too.

    Args:
        simulations: What to draw.
        view: A view, or the name of one of the scene's fixed cameras.
        size: The side of the square image, in pixels.
        noise: The standard deviation of pixel noise, as a share of full scale.
    """

    def __init__(
        self, simulations: Sequence[Simulation], view: View | str, size: int, noise: float
    ) -> None:
        self._simulations = simulations
        model, data = simulations[0]
        spec, drawn = mujoco.MjSpec(), np.zeros(model.nbody, bool)
        moves = model.body_treeid >= 0
        for body in range(model.nbody):
            if geoms := list(_shapes(model, body)):
                drawn[body] = True
                twin = spec.worldbody.add_body(mocap=not moves[body])
                if moves[body]:
                    twin.add_freejoint()
                for geom in geoms:
                    twin.add_geom(**geom, contype=0, conaffinity=0, mass=1)
        self._moving, self._still = np.flatnonzero(drawn & moves), np.flatnonzero(drawn & ~moves)
        self._first_geoms = model.body_geomadr[self._still]
        self._opaque = model.geom_rgba[self._first_geoms, 3] > 0
        self._twins = Batch(spec.compile(), len(simulations), nthread=1)
        self._free = self._twins.qpos.reshape(len(simulations), -1, 7)
        self._mocap_pos, self._mocap_quat = self._twins.mocap_pos, self._twins.mocap_quat

        view = _view_from(model, data, view) if isinstance(view, str) else view
        self.camera = Camera(self._twins, view.eye, view.target, view.fov, size, noise)

    def draw(self, ids: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        """Images `(len(ids), size, size, 3)` of uint8."""
        for i in ids:
            model, data = self._simulations[i]
            pos, quat = data.xpos, data.xquat
            self._free[i, :, :3], self._free[i, :, 3:] = pos[self._moving], quat[self._moving]
            self._mocap_pos[i], self._mocap_quat[i] = pos[self._still], quat[self._still]
            # robosuite hides a thing, such as dirt that was wiped, by making it transparent.
            hidden = self._opaque & (model.geom_rgba[self._first_geoms, 3] == 0)
            self._mocap_pos[i, hidden] = OUT_OF_SIGHT
        self._twins.forward(ids, stage=mujoco.mjtStage.mjSTAGE_POS)
        return self.camera.draw(ids, rngs)


def _shapes(model: mujoco.MjModel, body: int) -> Iterator[dict[str, Any]]:
    """A body's visual primitives, and its collision geoms in place of its visual meshes."""
    geoms = np.flatnonzero(model.geom_bodyid == body)
    visual = model.geom_group[geoms] == VISUAL
    specks = visual & (model.geom_size[geoms, 0] == SPECK)
    primitives = visual & ~specks
    stand_ins = ~visual & ((model.geom_type[geoms] == MESH) | ~primitives.any())
    for geom in geoms[primitives | stand_ins]:
        borrows = model.geom_group[geom] != VISUAL and specks.any()
        rgba = model.geom_rgba[geoms[specks]].mean(axis=0) if borrows else model.geom_rgba[geom]
        if rgba[3] > 0:
            yield _primitive(model, geom) | {"quat": model.geom_quat[geom], "rgba": rgba}


def _primitive(model: mujoco.MjModel, geom: int) -> dict[str, Any]:
    """The geom, or for a mesh its bounding box, or a capsule if that is long and round."""
    kind, pos, size = model.geom_type[geom], model.geom_pos[geom], model.geom_size[geom]
    if kind != MESH:
        return {"type": int(kind), "pos": pos, "size": size}
    centre, size = model.geom_aabb[geom].reshape(2, 3)
    offset = np.empty(3)
    mujoco.mju_rotVecQuat(offset, centre, model.geom_quat[geom])
    radius, kind = size[:2].mean(), mujoco.mjtGeom.mjGEOM_BOX
    if np.ptp(size[:2]) < 0.5 * radius and size[2] > 1.5 * radius:
        kind, size = mujoco.mjtGeom.mjGEOM_CAPSULE, (radius, size[2] - radius, 0)
    return {"type": kind, "pos": pos + offset, "size": size}


def _view_from(model: mujoco.MjModel, data: mujoco.MjData, name: str) -> View:
    names = [model.camera(i).name for i in range(model.ncam)]
    if name not in names:
        raise unknown("camera", name, names)
    i = names.index(name)
    require(model.body_treeid[model.cam_bodyid[i]] < 0, f"the camera {name!r} must not move")
    _, up, back = data.cam_xmat[i].reshape(3, 3).T
    # The nudge tells a camera that looks straight down which way is up.
    target = data.cam_xpos[i] - back + 1e-3 * up
    return View(tuple(data.cam_xpos[i]), tuple(target), model.cam_fovy[i])
