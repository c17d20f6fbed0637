"""What the person sees: pictures in half blocks, and forces as bars."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np
from PIL import Image

from pipelines.teleop.keys import LEGEND

GAP, BAR = 2, 24  # in pixels, and in characters
# Each bar's stream, and the force in newtons that fills it.
GAUGES = {"fingertip": 20.0, "wrench": 40.0}


def screen(readings: Mapping[str, np.ndarray], status: str, columns: int, rows: int) -> list[str]:
    """Lines that fit a terminal of this size, from one reading of each sensor."""
    gauges = [_gauge(name, readings[name][:3], full) for name, full in GAUGES.items()]
    text = [line[:columns] for line in (status, *gauges, *LEGEND)][:rows]
    picture = Image.fromarray(_collage(readings))
    picture.thumbnail((columns, max(2, 2 * (rows - len(text)))), Image.Resampling.BOX)
    return [*half_blocks(np.asarray(picture))[: rows - len(text)], *text]


def half_blocks(pixels: np.ndarray) -> list[str]:
    """A line for each two rows: the upper pixel is a character's ink, and the lower its paper."""
    pairs = np.concatenate([pixels[:-1:2], pixels[1::2]], axis=2)
    colours = "\x1b[38;2;{};{};{};48;2;{};{};{}m"
    return [
        "".join(colours.format(*pair) + "▀" * len(list(run)) for pair, run in groupby(row))
        + "\x1b[0m"
        for row in pairs.tolist()
    ]


def _collage(readings: Mapping[str, np.ndarray]) -> np.ndarray:
    """The cameras side by side, and then one gel above the other."""
    gels = np.vstack([readings["gel_left"], readings["gel_right"]])
    panels = (readings["scene"], readings["wrist"], gels)
    height = max(map(len, panels))
    return np.hstack([np.pad(x, [(0, height - len(x)), (GAP, 0), (0, 0)]) for x in panels])[:, GAP:]


def _gauge(name: str, force: np.ndarray, full: float) -> str:
    """The bar grows as the square root, so that a light touch shows."""
    size = float(np.linalg.norm(force))
    bar = "█" * round(BAR * min(1, size / full) ** 0.5)
    parts = " ".join(f"{axis} {x:+5.1f}" for axis, x in zip("xyz", force, strict=True))
    return f"{name:9} {bar:·<{BAR}} {size:5.1f} N   {parts}"
