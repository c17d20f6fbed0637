"""Pictures of what a policy's networks attend to in one episode (MSDP A.2 and A.8)."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from modules.acting import Acting
from modules.nn.bridges import CrossAttention
from modules.nn.transformer import attention_rollout

FRAMES = 8


def attention_figures(policy: Acting, readings: Mapping[str, Tensor]) -> dict[str, Figure]:
    """By caption, for what the policy read `(T, ...)`. Only attention that exists is drawn."""
    tokens, streams = policy.encoder(readings)
    weights = {}
    critic = getattr(policy, "critic_bridge", None)
    if isinstance(critic, CrossAttention) and len(streams) > 1:
        weights["critic cross-attention"] = critic.attention(tokens).mean(1)
    if layers := policy.encoder.attention(readings):
        weights["encoder attention rollout"] = attention_rollout(layers).mean(1)
    videos = {
        name: readings[name].reshape(len(tokens), -1, *stream.shape)[:, -1].numpy()
        for name, stream in policy.schema.items()
        if stream.kind == "image" and name in streams
    }
    return {
        f"the {what} in the first test episode": _figure(by_stream(x.numpy(), streams), videos)
        for what, x in weights.items()
    }


def by_stream(weights: np.ndarray, streams: Sequence[str]) -> dict[str, np.ndarray]:
    """Split `(T, N)` into each stream's tokens."""
    return {name: weights[:, np.array(streams) == name] for name in dict.fromkeys(streams)}


def as_grid(weights: np.ndarray, height: int, breadth: int) -> np.ndarray:
    """Lay an image's tokens `(N,)` out as its square patches lie, row by row."""
    return weights.reshape(round((len(weights) * height / breadth) ** 0.5), -1)


def _figure(weights: Mapping[str, np.ndarray], videos: Mapping[str, np.ndarray]) -> Figure:
    """For each camera, frames above the same lit by attention. Then each stream's course."""
    rows = 2 * len(videos)
    figure = Figure(figsize=(11, 1.45 * rows + 2.2), dpi=100, layout="constrained")
    grid = figure.add_gridspec(rows + 1, FRAMES, height_ratios=[*[1] * rows, 1.3])
    for i, (name, video) in enumerate(videos.items()):
        steps = np.unique(np.linspace(0, len(video) - 1, FRAMES).round().astype(int))
        for column, step in enumerate(steps):
            above, below = (figure.add_subplot(grid[2 * i + row, column]) for row in (0, 1))
            above.set_title(f"{name}, step {step}", fontsize=9)
            _show(above, video[step])
            _show(below, video[step], as_grid(weights[name][step], *video.shape[1:3]))
    axes = figure.add_subplot(grid[-1, :])
    for name, x in weights.items():
        axes.plot(x.max(1), label=name, marker="o", ms=3)
    axes.set(xlabel="step", ylabel="most on one token", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, ncols=len(weights), loc="lower left", bbox_to_anchor=(0, 1))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _show(axes: Axes, frame: np.ndarray, weights: np.ndarray | None = None) -> None:
    """A frame, with each patch dimmed by how far its weight falls short of the largest."""
    axes.set_axis_off()
    axes.imshow(frame if frame.shape[-1] >= 3 else frame[..., 0], "gray", extent=(0, 1, 0, 1))
    if weights is not None:
        veil = np.zeros((*weights.shape, 4))
        veil[..., 3] = 0.9 * (1 - weights / weights.max())
        axes.imshow(veil, extent=(0, 1, 0, 1))
    axes.set_aspect(frame.shape[0] / frame.shape[1])
