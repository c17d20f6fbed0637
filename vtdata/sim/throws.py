"""What Catch_It throws, and how. Lengths are in metres."""

from typing import NamedTuple

import mujoco
import numpy as np

GRAVITY = np.array([0, 0, -9.81])
NEAR = 0.25  # the distance from the hand at which tracking ends and catching begins
# Per shape, the least and the greatest of MuJoCo's sizes, which are radii and half lengths.
SHAPES = {
    "box": ((0.025, 0.025, 0.025), (0.035, 0.035, 0.035)),
    "cylinder": ((0.025, 0.025, 0), (0.035, 0.035, 0)),
    "sphere": ((0.035, 0, 0), (0.045, 0, 0)),
    "ellipsoid": ((0.03, 0.045, 0.045), (0.03, 0.045, 0.045)),
    "capsule": ((0.025, 0.025, 0), (0.035, 0.04, 0)),
}
MASSES = (0.035, 0.055, 0.075)


class Item(NamedTuple):
    """An object to throw."""

    shape: str
    size: np.ndarray
    mass: float


OBJECTS = [
    Item(shape, size, mass)
    for shape, sizes in SHAPES.items()
    for size in np.linspace(*sizes, 3)
    for mass in MASSES
]
FEATURES = np.array(
    [
        [*(shape == name for name in SHAPES), (size[0] - 0.035) / 0.01, (mass - 0.055) / 0.02]
        for shape, size, mass in OBJECTS
    ]
)
"""For each object, its shape as a one-hot vector, its first size and its mass, each within ±1."""


def add_object(spec: mujoco.MjSpec, item: Item) -> None:
    """Add a free body. It, its joint and its geom are called `object`."""
    body = spec.worldbody.add_body(name="object")
    body.add_freejoint(name="object")
    kind = getattr(mujoco.mjtGeom, f"mjGEOM_{item.shape.upper()}")
    body.add_geom(name="object", type=kind, size=item.size, mass=item.mass, rgba=(1, 0.3, 0.1, 1))


def throw(
    rng: np.random.Generator, height: float, error: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """A throw along -x, at the moment when it comes within `NEAR` of a waiting hand.

    Args:
        rng: The source of all chance.
        height: The hand means to wait where the flight comes down to this height.
        error: It misses that point by a Gaussian of this deviation along each axis, cut at 2.5.

    Returns:
        The object's offset from the hand, its velocity, and the seconds since the trial began.
    """
    distance, wait = rng.uniform(2.2, 2.5), rng.uniform(0.5, 0.75)
    low = rng.random() < 0.5
    start = rng.uniform(0.7, 1.0) if low else rng.uniform(1.0, 1.6)
    speed, bearing = rng.uniform(1, 2), np.radians(rng.uniform(-15, 15))
    ahead = speed * np.cos(bearing) + 0.4 * (distance > 2.25)
    rise = rng.uniform(2, 2.5) + low
    fall = np.sqrt(rise**2 + 2 * GRAVITY[2] * (height - start))
    arrival = np.array([-ahead, speed * np.sin(bearing), -fall])
    miss = error * rng.normal(size=3).clip(-2.5, 2.5)

    times = np.linspace(0, -0.3, 301)  # back from the arrival
    path = miss + times[:, None] * arrival + times[:, None] ** 2 / 2 * GRAVITY
    i = np.argmax(np.vecdot(path, path) > NEAR**2)
    time = np.interp(NEAR, np.linalg.norm(path[i - 1 : i + 1], axis=1), times[i - 1 : i + 1])
    offset = miss + time * arrival + time**2 / 2 * GRAVITY
    return offset, arrival + time * GRAVITY, wait + (rise + fall) / -GRAVITY[2] + time
