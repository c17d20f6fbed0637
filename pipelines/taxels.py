"""Taxel maps in colour: shear x, shear y and pressure side by side, on one scale."""

from collections.abc import Iterable

import numpy as np

LEVELS = 31  # on each side of zero
RAMP = [(150, 245, 255), (20, 90, 255), (0, 0, 0), (235, 40, 20), (255, 235, 120)]
STOPS = np.linspace(0, len(RAMP) - 1, 2 * LEVELS + 1)
SHADES = np.column_stack([np.interp(STOPS, range(len(RAMP)), x) for x in np.transpose(RAMP)])
PALETTE = np.vstack([SHADES, (110, 110, 110)]).round().astype(np.uint8)
BORDER = len(PALETTE) - 1


def full_scale(maps: Iterable[np.ndarray]) -> float:
    """The force that is drawn brightest. One in a hundred is greater, so an impact dims nothing."""
    forces = np.abs(np.concatenate([x[np.isfinite(x) & (x != 0)] for x in maps]), dtype=float)
    return float(np.quantile(forces, 0.99)) if len(forces) else 1.0


def shades(maps: np.ndarray, scale: float) -> np.ndarray:
    """Places in `PALETTE`, `(T, rows, 3 columns + 2)`, for maps `(T, 3, rows, columns)`."""
    forces = np.nan_to_num(maps.astype(np.float32)).clip(-scale, scale) / scale
    levels = (LEVELS * (1 + np.sign(forces) * np.sqrt(np.abs(forces)))).round().astype(np.uint8)
    parted = np.pad(levels, [(0, 0), (0, 0), (0, 0), (0, 1)], constant_values=BORDER)
    return np.concatenate(parted.swapaxes(0, 1), axis=-1)[..., :-1]


def legend(scale: float, unit: str | None) -> str:
    """What the colours mean."""
    most = f"{scale:.2g} {unit or ''}".strip()
    return (
        "shear x, shear y and pressure. Black is 0, red to yellow positive and blue negative, "
        f"as the square root, up to {most} a taxel"
    )
