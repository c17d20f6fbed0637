"""Pictures in a stage's folder, which the report shows under their captions."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
from PIL import Image


def save_picture(out: Path, caption: str, pixels: np.ndarray) -> None:
    Image.fromarray(pixels).save(_path(out, caption, "png"))


def save_video(out: Path, caption: str, clips: Sequence[np.ndarray], period: float) -> None:
    """Save clips `(T, H, W, 3)` side by side, at half speed. Each holds its last frame."""
    frames = [
        Image.fromarray(np.hstack([clip[min(t, len(clip) - 1)] for clip in clips]))
        for t in range(max(map(len, clips)))
    ]
    durations = [2000 * period] * (len(frames) - 1) + [1000]
    path = _path(out, caption, "gif")
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0)


def pictures_in(out: Path) -> dict[str, Path]:
    """By caption."""
    files = sorted(out.glob("pictures/*"))
    return {unquote(path.stem): path for path in files if path.suffix in (".png", ".gif", ".jpg")}


def _path(out: Path, caption: str, suffix: str) -> Path:
    (out / "pictures").mkdir(exist_ok=True)
    return out / "pictures" / f"{quote(caption, safe=' ,')}.{suffix}"
