"""Pictures in a stage's folder, which the report shows under their captions."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_picture(out: Path, caption: str, tiles: np.ndarray) -> None:
    """Save images `(rows, columns, H, W, C)` as one."""
    _sheet(tiles).save(picture_path(out, caption, "png"))


def save_figure(out: Path, caption: str, figure: "Figure") -> None:
    figure.savefig(picture_path(out, caption, "png"))


def save_video(out: Path, caption: str, clips: Sequence[np.ndarray], period: float) -> None:
    """Save clips `(T, H, W, 3)` side by side, at half speed. Each holds its last frame."""
    frames = [
        _sheet(np.array([[clip[min(t, len(clip) - 1)] for clip in clips]]))
        for t in range(max(map(len, clips)))
    ]
    durations = [2000 * period] * (len(frames) - 1) + [1000]
    path = picture_path(out, caption, "gif")
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0)


def picture_path(out: Path, caption: str, suffix: str) -> Path:
    """Where the picture with this caption belongs."""
    (out / "pictures").mkdir(exist_ok=True)
    return out / "pictures" / f"{quote(caption, safe=' ,')}.{suffix}"


def pictures_in(out: Path) -> dict[str, Path]:
    """By caption."""
    files = sorted(out.glob("pictures/*"))
    return {unquote(path.stem): path for path in files if path.suffix in (".png", ".gif", ".jpg")}


def _sheet(tiles: np.ndarray) -> Image.Image:
    spaced = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1), (0, 0)], constant_values=255)
    pixels = np.vstack([np.hstack(row) for row in spaced])
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
