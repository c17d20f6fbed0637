"""An episode's frames and traces on one time axis."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipelines import taxels
from vtdata.episode import Episode
from vtdata.schema import Schema, Stream
from vtdata.stills import resize

WIDTH, THUMBNAILS, THUMBNAIL_PIXELS = 11.0, 10, 128
MOST_TRACES, MOST_LINES, MOST_POINTS = 10, 64, 2000
ORDER = ("wrench", "touch", "action", "state", "reward")


def timeline(episode: Episode, schema: Schema) -> Figure:
    present = {name: x for name, x in schema.items() if len(episode.times(name))}
    pictures = [name for name, x in present.items() if x.is_picture or x.is_taxel_map]
    traces = [
        n for kind in ORDER for n, x in present.items() if x.kind == kind and not x.is_picture
    ]
    names = pictures + traces[:MOST_TRACES] or list(present)[:1]
    aspects = [_aspect(schema[name]) for name in pictures]
    heights = [0.92 * x * WIDTH / THUMBNAILS for x in aspects] + [1.1] * (len(names) - len(aspects))
    total = sum(heights) + 0.32 * len(names) + 0.5
    figure = Figure(figsize=(WIDTH, total), dpi=110)
    if not names:
        return figure
    panels = figure.subplots(len(names), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    figure.subplots_adjust(0.06, 0.5 / total, 0.98, 1 - 0.3 / total, hspace=0.32 / np.mean(heights))

    start = min(episode.times(name)[0] for name in names)
    end = max(1e-3, *((episode.times(name)[-1] - start) / 1e9 for name in names))
    for i, (name, axes) in enumerate(zip(names, panels, strict=True)):
        stream, seconds = schema[name], (episode.times(name) - start) / 1e9
        title = f"{name} ({stream.unit})" if stream.unit else name
        if stream.is_picture:
            _strip(axes, episode.stored[name].__getitem__, seconds, end)
        elif not stream.is_taxel_map:
            _traces(axes, episode[name], stream, seconds)
        elif i < len(pictures):
            scale = taxels.full_scale([episode[name]])
            _strip(axes, partial(_coloured, episode[name], scale), seconds, end)
            title = f"{name}: {taxels.legend(scale, stream.unit)}"
        else:
            net = replace(stream, shape=(3,), names=("shear x", "shear y", "pressure"))
            _traces(axes, episode[name].sum(axis=(2, 3), dtype=float), net, seconds)
            title += ", summed over its taxels"
        axes.set_title(title, loc="left", fontsize=9, pad=3, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    panels[-1].set_xlim(0, end)
    panels[-1].set_xlabel("seconds", fontsize=8)
    return figure


def _aspect(stream: Stream) -> float:
    """A thumbnail's height over its width."""
    if stream.is_taxel_map:
        return stream.shape[1] / (3 * stream.shape[2])
    return stream.shape[0] / stream.shape[1]


def _coloured(maps: np.ndarray, scale: np.ndarray, rows: np.ndarray) -> np.ndarray:
    frames = taxels.PALETTE[taxels.shades(maps[rows], scale)]
    return np.pad(frames, [(0, 0), (0, 0), (2, 2), (0, 0)], constant_values=255)


def _strip(
    axes: Axes, frames: Callable[[np.ndarray], Any], seconds: np.ndarray, end: float
) -> None:
    """Each place shows the latest frame at its middle. `frames` gives those of some rows."""
    edges = np.linspace(0, end, THUMBNAILS + 1)
    rows = seconds.searchsorted((edges[:-1] + edges[1:]) / 2, "right") - 1
    places = np.flatnonzero(rows >= 0)
    for place, frame in zip(places, frames(rows[places]), strict=True):
        shrink = min(1, THUMBNAIL_PIXELS / frame.shape[1])
        small = resize(frame, tuple(max(1, round(side * shrink)) for side in frame.shape[:2]))
        small = small[..., :3] if small.shape[-1] > 2 else small[..., 0]
        if small.dtype != np.uint8:
            small = np.nan_to_num(small.astype(float), posinf=0, neginf=0)
            small = (small - small.min()) / (np.ptp(small) or 1)
        extent = (edges[place], edges[place + 1], 0, 1)
        axes.imshow(small, "gray", extent=extent, aspect="auto")
    axes.set_yticks([])


def _traces(axes: Axes, values: np.ndarray, stream: Stream, seconds: np.ndarray) -> None:
    """A long trace shows the extremes of each stretch, so that no peak is lost."""
    lines = values.reshape(len(values), -1).astype(float)
    if summarised := lines.shape[1] > MOST_LINES:
        lines = np.column_stack([lines.min(axis=1), lines.mean(axis=1), lines.max(axis=1)])
    if len(lines) > MOST_POINTS:
        firsts = np.linspace(0, len(lines), MOST_POINTS // 2, endpoint=False).astype(int)
        extremes = [extreme.reduceat(lines, firsts) for extreme in (np.minimum, np.maximum)]
        lines, seconds = (
            np.stack(extremes, 1).reshape(-1, lines.shape[1]),
            seconds[firsts].repeat(2),
        )
    drawn = axes.plot(seconds, lines, lw=0.8, marker="." if len(lines) < 30 else "")
    if labels := ("least", "mean", "most") if summarised else len(drawn) <= 9 and stream.names:
        short = [label if len(label) < 16 else f"…{label[-14:]}" for label in labels]
        place: dict[str, Any] = {
            "loc": "lower right",
            "bbox_to_anchor": (1, 0.98),
            "borderaxespad": 0,
        }
        legend = axes.legend(drawn, short, ncols=len(short), fontsize=6, frameon=False, **place)
        for text in legend.get_texts():
            text.set_parse_math(False)
