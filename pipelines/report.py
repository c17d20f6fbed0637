"""A run as one HTML page that needs no other file and no network."""

import mimetypes
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from pipelines.fitting.curves import read_curves
from pipelines.pages import embed, embed_figure, render
from pipelines.pictures import pictures_in
from pipelines.recipe import Recipe

COLUMNS = 4


def shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def render_report(
    recipe: Recipe, metrics: Mapping[str, Mapping[str, Any]], folders: Mapping[str, Path]
) -> str:
    stages = []
    for name, figures in metrics.items():
        rates = {
            key: (figures[key], figures[f"{key}_low"], figures[f"{key}_high"])
            for key in figures
            if key.endswith("rate") and f"{key}_low" in figures and f"{key}_high" in figures
        }
        ends = {f"{key}{end}" for key in rates for end in ("", "_low", "_high")}
        curves = read_curves(folders[name])
        stages.append(
            {
                "name": name,
                "rates": rates,
                "figures": {key: shown(x) for key, x in figures.items() if key not in ends},
                "curves": curves and _chart(curves, "env_steps" in figures),
                "pictures": {
                    caption: embed(path.read_bytes(), mimetypes.types_map[path.suffix])
                    for caption, path in pictures_in(folders[name]).items()
                },
            }
        )
    return render("report", recipe=recipe, stages=stages)


def _chart(curves: dict[str, dict[int, float]], online: bool) -> str:
    """A panel for each quantity, with its validation curve beside it."""
    panels = [name for name in curves if name.removeprefix("val_") not in curves.keys() - {name}]
    panels.sort(
        key=lambda name: (name not in ("train_success_rate", "loss"), name != "return", name)
    )
    rows = -(-len(panels) // COLUMNS)
    figure = Figure(figsize=(2.8 * COLUMNS, 2.3 * rows))
    figure.subplots_adjust(0.05, 0.2 / rows, 0.99, 1 - 0.12 / rows, wspace=0.28, hspace=0.55)
    for i, name in enumerate(panels):
        axes = figure.add_subplot(rows, COLUMNS, i + 1)
        for label, key in (("train", name), ("validation", f"val_{name}")):
            if curve := curves.get(key):
                marker = "o" if len(curve) < 10 else ""
                axes.plot(
                    list(curve), list(curve.values()), label=label, marker=marker, ms=3, lw=1.2
                )
        if len(axes.lines) > 1:
            axes.legend(frameon=False, fontsize=8)
        axes.set_title(name, fontsize=10, parse_math=False)
        axes.set_xlabel("environment steps" if online else "updates", fontsize=8)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    return embed_figure(figure, "svg")
