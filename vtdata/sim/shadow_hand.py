"""gymnasium-robotics' Shadow hand, stripped to what moves and redrawn in primitives."""

from importlib.util import find_spec
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from vtdata.errors import import_extra
from vtdata.sim.touch import Pad

PREFIX = "robot0:"
SKIN, SLEEVE, UNSEEN = (0.75, 0.75, 0.75, 1), (0.35, 0.35, 0.38, 1), (0, 0, 0, 0)
RED, GREEN, BLUE = (1, 0.1, 0.1, 1), (0.1, 0.9, 0.1, 1), (0.1, 0.3, 1, 1)
CYAN, MAGENTA, YELLOW = (0.1, 0.95, 0.95, 1), (1, 0.1, 1, 1), (1, 0.95, 0.1, 1)
PAINT = 1e-4  # how far a colour stands out from an object, in metres

FINGERS = (3, 3, 3, 3, 3)
PADS = [
    *(
        Pad(f"{PREFIX}C_{finger}{link}", (-1, 0, 0) if finger == "th" else (0, -1, 0), grid=(3, 3))
        for finger in ("lf", "rf", "mf", "ff", "th")
        for link in ("proximal", "middle", "distal")
    ),
    Pad(f"{PREFIX}C_lfmetacarpal", (0, -1, 0), grid=(3, 3)),
    Pad((f"{PREFIX}C_palm0", f"{PREFIX}C_palm1"), (0, -1, 0), grid=(3, 3)),
]


def shadow_scene(name: str) -> mujoco.MjSpec:
    """The hand and the "pen", "block" or "egg", whose body is `object` and whose joint is last."""
    spec = mujoco.MjSpec.from_file(str(_assets() / f"manipulate_{name}.xml"))
    _strip(spec)
    for geom in spec.geoms:
        geom.material, geom.rgba = "", SKIN
    for unseen in ("floor0", "object", f"{PREFIX}C_forearm"):
        spec.geom(unseen).rgba = UNSEEN
    forearm = spec.body(f"{PREFIX}forearm")
    _decorate(forearm, mujoco.mjtGeom.mjGEOM_CAPSULE, (0.035, 0.06, 0), (0, 0.01, 0.16), SLEEVE)
    _paint(spec.body("object"), spec.geom("object"))
    return spec


def _assets() -> Path:
    # Importing the package would register its environments and print a notice.
    module = "gymnasium_robotics"
    package = find_spec(module) or import_extra(module, "hands").__spec__
    assert package and package.origin
    return Path(package.origin).parent / "envs" / "assets" / "hand"


def _strip(spec: mujoco.MjSpec) -> None:
    """Delete what has no bearing on the motion."""
    spec.delete(spec.body("target"))
    visual = [geom for geom in spec.geoms if not (geom.contype or geom.conaffinity)]
    meshes = [mesh for mesh in spec.meshes if mesh.name != f"{PREFIX}forearm_cvx"]
    # The other tendons' limits lie at least 0.4 rad beyond those of their joints.
    slack = [t for t in spec.tendons if not t.name.endswith(("J1c", "THJ4a", "THJ4c"))]
    for part in (*spec.sensors, *spec.sites, *visual, *meshes, *slack):
        spec.delete(part)
    for look in (*spec.materials, *spec.textures, *spec.lights):
        spec.delete(look)
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND  # there is mostly just one


def _paint(body: mujoco.MjsBody, shape: mujoco.MjsGeom) -> None:
    """Colour a capsule's two halves, or another shape's six sides, to show how it is turned."""
    if shape.type == mujoco.mjtGeom.mjGEOM_CAPSULE:
        radius, half = shape.size[0], shape.size[1] / 2
        for side, colour in ((1, RED), (-1, GREEN)):
            _decorate(body, shape.type, (radius, half, 0), (0, 0, side * half), colour)
        return
    # A copy that is nudged along an axis is the outermost where the surface faces that way.
    sides = np.vstack([np.eye(3), -np.eye(3)])
    for side, colour in zip(sides, (RED, GREEN, BLUE, CYAN, MAGENTA, YELLOW), strict=True):
        _decorate(body, shape.type, shape.size, PAINT * side, colour)


def _decorate(
    body: mujoco.MjsBody, kind: mujoco.mjtGeom, size: ArrayLike, pos: ArrayLike, rgba: ArrayLike
) -> None:
    """Add a geom that is seen, but neither weighs nor collides."""
    body.add_geom(type=kind, size=size, pos=pos, rgba=rgba, mass=0, contype=0, conaffinity=0)
