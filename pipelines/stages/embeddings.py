"""A picture of how a policy's embeddings move through episodes (ViTaS's Fig. 7 and 14)."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from torch import Tensor

from modules.acting import Acting

HUES = ("Blues", "Oranges", "Greens", "Purples")
CAPTION = "embeddings in the first {} test episodes, a hue for each, from light to dark in time"


def principal_plane(points: np.ndarray) -> np.ndarray:
    """`(N, D)` on the two directions along which they vary most, `(N, 2)`."""
    centred = points - points.mean(0)
    plane = centred @ np.linalg.svd(centred, full_matrices=False).Vh[:2].T
    return np.pad(plane, [(0, 0), (0, 2 - plane.shape[1])])


def embedding_figures(
    policy: Acting, episodes: Sequence[Mapping[str, Tensor]]
) -> dict[str, Figure]:
    """By caption, for what a policy with touch read in each episode, `(T, ...)`."""
    if not policy.schema.of_kind("touch"):
        return {}
    encoded = [policy.encoder(readings) for readings in episodes[: len(HUES)]]
    tokens = np.concatenate([values.numpy() for values, _ in encoded])
    ends = np.cumsum([len(values) for values, _ in encoded])
    streams = encoded[0].streams
    kinds = [policy.schema[x].kind if x in policy.schema else x.lower() for x in streams]
    panels = {kind: tokens[:, np.array(kinds) == kind] for kind in kinds}
    if len(panels) > 1:
        panels["together"] = tokens

    figure = Figure(figsize=(3.6 * len(panels), 3.4), dpi=100, layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, values) in zip(row, panels.items(), strict=True):
        paths = np.split(principal_plane(values.reshape(len(values), -1)), ends[:-1])
        for path, hue in zip(paths, HUES, strict=False):
            colours = colormaps[hue](np.linspace(0.3, 1, len(path)))
            axes.plot(*path.T, color=colours[0], lw=0.7, zorder=0)
            axes.scatter(*path.T, c=colours, s=14)
        axes.set(title=title, xlabel="first principal component", ylabel="second")
        axes.spines[["top", "right"]].set_visible(False)
    return {CAPTION.format(len(encoded)): figure}
