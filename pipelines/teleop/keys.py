"""What each key does."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

Verdict = Literal["keep", "discard", "restart", "quit"]

# For each component of the action, the keys that lower and raise it. The first four move the
# tool as they lie on the keyboard, in the scene camera's picture.
AXES = ("ws", "ad", "fr", "jl", "ik", "uo", "cv")
MOVES = {
    key: sign * np.eye(7)[i]
    for i, x in enumerate(AXES)
    for key, sign in zip(x, (-1, 1), strict=True)
}
# How far a key moves each component in a step, in metres and radians.
COARSE = np.array([0.008, 0.008, 0.008, 0.04, 0.04, 0.04, 0.004])
FINE = np.array([0.0005, 0.0005, 0.0005, 0.005, 0.005, 0.005, 0.0002])
SHIFT = "space"
VERDICTS: dict[str, Verdict] = {"enter": "keep", "x": "discard", "z": "restart", "q": "quit"}
NAMES = (*MOVES, SHIFT, *VERDICTS)
LEGEND = (
    "w/s x   a/d y   f/r z   j/l rx   i/k ry   u/o rz   c/v close/open   space fine",
    "enter keep   x discard   z restart   q quit",
)


def motion(keys: Iterable[str], fine: bool) -> np.ndarray:
    """A key counts once a step, so that speed does not depend on how fast the keyboard repeats."""
    directions = sum((MOVES[key] for key in MOVES.keys() & keys), np.zeros(7))
    return directions * (FINE if fine else COARSE)
