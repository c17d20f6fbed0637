"""Learning curves, drawn for a paper."""

import io
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from pipelines.comparing.intervals import Band, is_rate
from pipelines.tables import printable

COLUMNS = 3
PANEL_INCHES = (3.4, 2.4)  # one column of a two-column paper
LETTERS_PER_PANEL = 56  # of the legend's text
# Okabe and Ito's, which colour-blind readers can tell apart, less the yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
STYLE = {
    "text.parse_math": False,
    "font.size": 8,
    "legend.fontsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.xmargin": 0.02,
    "grid.color": "0.92",
    "grid.linewidth": 0.6,
    "axes.axisbelow": True,
    "lines.linewidth": 1.3,
    "lines.markersize": 2.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "curves",  # with no dates, the same runs give the same bytes
}
FORMATS: dict[str, dict[str, None]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}


@dataclass(frozen=True)
class Panel:
    """One quantity. `bands` is by the index of the row, as a row may lack it."""

    title: str
    unit: str
    bands: dict[int, Band]


def draw(panels: Sequence[Panel], labels: Sequence[str]) -> dict[str, bytes]:
    """The figure in each format."""
    columns = min(len(panels), COLUMNS)
    rows = math.ceil(len(panels) / columns)
    shown = sorted({row for panel in panels for row in panel.bands})
    room = LETTERS_PER_PANEL * columns
    texts = [textwrap.fill(printable(labels[row]), room) for row in shown]
    with style.context(["default", STYLE]):
        size = (PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows)
        figure = Figure(figsize=size, layout="constrained")
        for i, panel in enumerate(panels):
            _plot(figure.add_subplot(rows, columns, i + 1), panel)
        legend = figure.legend(
            [Line2D([], [], **_pen(row)) for row in shown],
            ["label"] * len(shown),
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=max(1, room // (max(map(len, texts)) + 8)),
            frameon=False,
        )
        for entry, text in zip(legend.get_texts(), texts, strict=True):
            entry.set_text(text)  # given directly, one that starts with _ may be dropped
        files = {}
        for format, metadata in FORMATS.items():
            content = io.BytesIO()
            figure.savefig(content, format=format, dpi=300, bbox_inches="tight", metadata=metadata)
            files[format] = content.getvalue()
    return files


def _plot(axes: Axes, panel: Panel) -> None:
    for row, band in panel.bands.items():
        pen = _pen(row)
        pen["marker"] = "o" if len(band.steps) < 10 else ""
        axes.fill_between(band.steps, band.low, band.high, color=pen["color"], alpha=0.16, lw=0)
        whole = band.n == band.n.max()
        if not whole.all():  # faint where some seeds have no data
            axes.plot(band.steps, band.mean, alpha=0.35, **pen)
        axes.plot(band.steps, np.where(whole, band.mean, np.nan), **pen)
    means = np.concatenate([band.mean for band in panel.bands.values()])
    if is_rate(panel.title, means) and not panel.title.endswith("learning_rate"):
        axes.set_ylim(-0.02, 1.02)
    axes.set_xlim(left=0)
    axes.set_xlabel(panel.unit)
    axes.set_ylabel(printable(panel.title).replace("_", " "))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y")


def _pen(row: int) -> dict[str, Any]:
    lap, place = divmod(row, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": DASHES[lap % len(DASHES)]}
