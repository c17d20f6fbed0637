"""Shows what `vtdata.health.describe` found."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pipelines.tables import printable, terminal_table
from vtdata.dataset import Dataset

Rows = tuple[tuple[str, ...], Sequence[tuple[object, ...]]]
"""A header, and the rows below it."""


def headline(found: dict[str, Any]) -> str:
    size = f"{found['seconds']:,.1f} s, {found['bytes'] / 1e6:,.1f} MB"
    return f"{found['episodes']} episodes, {size}"


def tables(found: dict[str, Any]) -> Iterator[Rows]:
    streams = [
        (
            name,
            stream["kind"],
            "×".join(map(str, stream["shape"])),
            stream["dtype"],
            f"{stream['rate']:g}" if stream["rate"] else "",
            f"{stream['readings']:,}",
            stream["unit"] or "",
            stream["encoding"] or _range(stream),
        )
        for name, stream in found["streams"].items()
    ]
    yield (
        ("stream", "kind", "shape", "type", "Hz", "readings", "unit", "range or encoding"),
        streams,
    )
    if findings := found["findings"]:
        rows = [(x["fault"], x["stream"], _some(x["episodes"]), x["detail"]) for x in findings]
        yield ("finding", "stream", "episodes", "in the first of them"), rows
    for key, header in (("left_out", ("left out", "why")), ("remarks", ("on import", "note"))):
        if isinstance(notes := found["provenance"].get(key), dict) and notes:
            yield header, list(notes.items())


def as_text(found: dict[str, Any]) -> str:
    title = printable(f"{found['path']}: {headline(found)}")
    return "\n\n".join([title, *(terminal_table(*table) for table in tables(found))])


def as_page(found: dict[str, Any], dataset: Dataset, episodes: list[int]) -> str:
    from pipelines.pages import embed_figure, render
    from pipelines.timeline import timeline

    shown = [
        {
            "number": i,
            "info": episode.info,
            "timeline": embed_figure(timeline(episode, dataset.schema), "png"),
        }
        for i, episode in zip(episodes, dataset.subset(episodes), strict=True)
    ]
    return render(
        "inspection", found=found, headline=headline(found), tables=tables(found), episodes=shown
    )


def _range(stream: dict[str, Any]) -> str:
    ends = np.array([stream.get("min"), stream.get("max")], float)
    return "" if np.isnan(ends).all() else f"{np.nanmin(ends):.4g} to {np.nanmax(ends):.4g}"


def _some(episodes: list[int]) -> str:
    more = f" and {len(episodes) - 5} more" if len(episodes) > 5 else ""
    return ", ".join(map(str, episodes[:5])) + more
