"""Taxel maps in colour: shear x, shear y and pressure side by side."""

from collections.abc import Iterable

import numpy as np

LEVELS = 31  # on each side of zero
RAMP = [(150, 245, 255), (20, 90, 255), (0, 0, 0), (235, 40, 20), (255, 235, 120)]
STOPS = np.linspace(0, len(RAMP) - 1, 2 * LEVELS + 1)
SHADES = np.column_stack([np.interp(STOPS, range(len(RAMP)), x) for x in np.transpose(RAMP)])
PALETTE = np.vstack([SHADES, (110, 110, 110)]).round().astype(np.uint8)
BORDER = len(PALETTE) - 1


def full_scale(maps: Iterable[np.ndarray]) -> np.ndarray:
    """The force that each channel draws brightest. The two shears share theirs.

    A grip presses far harder than it shears. One force in a hundred is above its scale, so that
    an impact dims nothing.
    """
    shears, pressures = zip(*((_felt(x[:, :2]), _felt(x[:, 2])) for x in maps), strict=True)
    shear, pressure = (
        np.quantile(forces, 0.99) if len(forces := np.concatenate(x)) else 1.0
        for x in (shears, pressures)
    )
    return np.array([shear, shear, pressure])


def shades(maps: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Places in `PALETTE`, `(T, rows, 3 columns + 2)`, for maps `(T, 3, rows, columns)`."""
    forces = np.nan_to_num(maps / scale[:, None, None]).clip(-1, 1)
    levels = (LEVELS * (1 + np.sign(forces) * np.sqrt(np.abs(forces)))).round().astype(np.uint8)
    parted = np.pad(levels, [(0, 0), (0, 0), (0, 0), (0, 1)], constant_values=BORDER)
    return np.concatenate(parted.swapaxes(0, 1), axis=-1)[..., :-1]


def legend(scale: np.ndarray, unit: str | None) -> str:
    """What the colours mean."""
    shear, pressure = (f"{x:.2g} {unit or ''}".strip() for x in scale[1:])
    return (
        f"shear x and y, up to {shear} a taxel, then pressure, up to {pressure}. "
        "Black is 0, red to yellow positive, blue negative, as the square root"
    )


def _felt(forces: np.ndarray) -> np.ndarray:
    return np.abs(forces[np.isfinite(forces) & (forces != 0)], dtype=float)
