"""Films of episodes in which touch runs beside the cameras."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from textwrap import shorten

import numpy as np
from PIL import Image

from pipelines import taxels
from pipelines.pictures import picture_path, save_video
from vtdata.episode import Episode
from vtdata.schema import Schema
from vtdata.statistics import spread_out

MOST_FRAMES, MOST_BYTES = 75, 1_500_000
DELAYS = (20, 150)  # in milliseconds; browsers slow down a GIF that asks for less
WIDTH = 720  # in pixels, within which episodes lie side by side
WHITE = 255  # the palette's last colour; the touch's come first, and the camera's between


def save_films(out: Path, episodes: Sequence[Episode], schema: Schema, period: float) -> None:
    """Film test episodes through each camera, with whatever touch there is beside it."""
    cameras = list(schema.of_kind("image"))
    gels = [name for name, stream in schema.of_kind("touch").items() if stream.is_picture]
    if any(stream.is_taxel_map for stream in schema.values()):
        for camera in [*cameras] or (None,):
            save_touch_film(out, episodes, schema, camera)
    elif gels:
        save_gel_film(out, episodes, cameras, gels)
    else:
        for name in cameras:
            caption = f"{name} in the first {len(episodes)} test episodes"
            save_video(out, caption, [episode[name] for episode in episodes], period)


def save_gel_film(
    out: Path, episodes: Sequence[Episode], cameras: Sequence[str], gels: Sequence[str]
) -> None:
    """Save test episodes as one GIF: in each, the cameras and then a column of gel pictures."""
    times, palette = _moments(episodes, gels[0]), np.full((256, 3), 255, np.uint8)
    # Each stream has its own colours, or a gel's faint shades would be lost among a scene's.
    shares = np.array_split(np.arange(WHITE), len(cameras) + len(gels))
    films = {
        name: _quantise(np.array([_at(x, name, times) for x in episodes]), palette, places)
        for name, places in zip([*cameras, *gels], shares, strict=True)
    }
    clips = [
        _lay([[*(films[x][i] for x in cameras), _lay([[films[x][i]] for x in gels], 1)]], gap=1)
        for i in range(len(episodes))
    ]
    names = shorten(" beside ".join([*cameras, " above ".join(gels)]), 150, placeholder="...")
    _save(out, f"{names} in the first {len(episodes)} test episodes", clips, palette, times)


def save_touch_film(
    out: Path, episodes: Sequence[Episode], schema: Schema, camera: str | None
) -> None:
    """Save test episodes as one GIF, skipping steps to keep it small. Each holds its last frame."""
    pads = [name for name, stream in schema.items() if stream.is_taxel_map]
    times = _moments(episodes, pads[0])
    maps = [[_at(episode, name, times) for name in pads] for episode in episodes]
    scale = taxels.full_scale(episode[name] for episode in episodes for name in pads)
    clips = [_lay([[taxels.shades(x, scale)] for x in each], gap=1) for each in maps]
    palette = np.full((256, 3), 255, np.uint8)
    palette[: len(taxels.PALETTE)] = taxels.PALETTE
    if camera:
        images = np.array([_at(episode, camera, times) for episode in episodes])
        views = _quantise(images, palette, np.arange(len(taxels.PALETTE), WHITE))
        zoom = max(1, views.shape[2] // clips[0].shape[1])
        clips = [
            _lay([[view, clip.repeat(zoom, 1).repeat(zoom, 2)]], gap=1)
            for view, clip in zip(views, clips, strict=True)
        ]
    # The caption is a file's name, which has 255 bytes.
    names = shorten(
        f"{camera} beside " * bool(camera) + " above ".join(pads), 44, placeholder="..."
    )
    meaning = taxels.legend(scale, schema[pads[0]].unit)
    caption = f"{names} in the first {len(episodes)} test episodes. Maps show {meaning}"
    _save(out, caption, clips, palette, times)


def _moments(episodes: Sequence[Episode], name: str) -> np.ndarray:
    """The times of the frames, up to the end of the longest episode."""
    end = max(episode.times(name)[-1] for episode in episodes)
    count = min(MOST_FRAMES, max(len(episode.times(name)) for episode in episodes))
    return np.linspace(0, end, count).round()


def _save(
    out: Path, caption: str, clips: Sequence[np.ndarray], palette: np.ndarray, times: np.ndarray
) -> None:
    across = max(1, WIDTH // clips[0].shape[2])
    frames = _lay([clips[i : i + across] for i in range(0, len(clips), across)], gap=5)

    while len(gif := _encode(frames, palette, times[-1] / 1e6)) > MOST_BYTES and len(frames) > 2:
        frames = frames[
            spread_out(len(frames), max(2, 9 * len(frames) * MOST_BYTES // len(gif) // 10))
        ]
    picture_path(out, caption, "gif").write_bytes(gif)


def _at(episode: Episode, name: str, times: np.ndarray) -> np.ndarray:
    """A stream's latest reading at each time."""
    return episode[name][episode.times(name).searchsorted(times, "right") - 1]


def _quantise(images: np.ndarray, palette: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Fill adjacent places of the palette with the images' colours, and give each pixel's place."""
    first = int(places[0])
    rgb = np.broadcast_to(images[..., :3], (*images.shape[:-1], 3))
    strip = Image.fromarray(rgb.reshape(-1, *rgb.shape[-2:]))
    reduced = strip.quantize(len(places), Image.Quantize.FASTOCTREE)
    colours = np.reshape(reduced.getpalette() or [], (-1, 3))[: len(places)]
    palette[first : first + len(colours)] = colours
    return np.asarray(reduced).reshape(images.shape[:-1]) + first


def _lay(rows: Sequence[Sequence[np.ndarray]], gap: int) -> np.ndarray:
    """Rows of clips `(T, H, W)` as one, on white."""
    heights = [max(clip.shape[1] for clip in row) + gap for row in rows]
    width = max(sum(clip.shape[2] + gap for clip in row) for row in rows)
    whole = np.full((len(rows[0][0]), sum(heights) - gap, width - gap), WHITE, np.uint8)
    for row, top in zip(rows, np.cumsum([0, *heights]), strict=False):
        left = 0
        for clip in row:
            whole[:, top : top + clip.shape[1], left : left + clip.shape[2]] = clip
            left += clip.shape[2] + gap
    return whole


def _encode(frames: np.ndarray, palette: np.ndarray, milliseconds: float) -> bytes:
    """At half speed, where `DELAYS` allow."""
    images = [Image.fromarray(frame) for frame in frames]
    for image in images:
        image.putpalette(palette.tobytes())
    delay = np.clip(2 * milliseconds / max(1, len(frames) - 1), *DELAYS)
    durations, file = [round(delay, -1)] * (len(frames) - 1) + [1000], BytesIO()
    images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0)
    return file.getvalue()
