"""A picture of the force over time, under several conditions (M²-ResiPolicy's Fig. 6)."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from vtdata.episode import Episode
from vtdata.schema import Schema

PANELS = 4


def force_figures(conditions: Mapping[str, Sequence[Episode]], schema: Schema) -> dict[str, Figure]:
    """By caption, for episodes that report `peak_force`. Each has a panel, with all conditions."""
    wrenches = schema.of_kind("wrench")
    name = max(wrenches, key=lambda name: wrenches[name].rate or 0, default="")
    shown = {
        label: episodes[:PANELS]
        for label, episodes in conditions.items()
        if name and "peak_force" in episodes[0].info
    }
    if not shown:
        return {}
    count = min(map(len, shown.values()))
    figure = Figure(figsize=(11, 3), dpi=100, layout="constrained")
    panels = figure.subplots(1, count, sharey=True, squeeze=False)[0]
    for i, axes in enumerate(panels):
        for label, episodes in shown.items():
            seconds, force = episodes[i].times(name) / 1e9, episodes[i][name][:, :3]
            end = {"marker": "o" if episodes[i].info["success"] else "x", "markevery": [-1]}
            axes.plot(seconds, np.linalg.norm(force, axis=1), label=label, lw=1.2, ms=5, **end)
        axes.set(title=f"episode {i}", xlabel="time (s)")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="force (N)", ylim=(0, None))
    legend = figure.legend(handles=panels[0].lines, loc="outside upper center", ncols=len(shown))
    legend.set_frame_on(False)
    ends = "A dot ends a success, and a cross a failure"
    return {f"the force that {name} reads in the first {count} test episodes. {ends}": figure}
