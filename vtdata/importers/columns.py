"""Gathers columns of single numbers into vectors, by their names."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import product

import numpy as np

from vtdata.importers.naming import numbered, words
from vtdata.importers.take import Signal

GAP = r"[\s._\-/:]*"
UNIT = re.compile(r"(.+?)\s*[\[(]([^\])]*[^\d\])][^\])]*)[\])]")
AXIS = (
    re.compile(rf"(?P<stem>.*?){GAP}(?P<axis>[xyzw])", re.IGNORECASE),  # force.x, Fx
    re.compile(r"(?P<axis>[xyzw])[\s._\-]+(?P<stem>.+)", re.IGNORECASE),  # x_pos
    re.compile(rf"(?P<stem>.*?[xyzw]??){GAP}(?P<axis>roll|pitch|yaw)", re.IGNORECASE),
    re.compile(r"(?P<stem>[ftm])(?P<axis>[xyz])(?P<rest>[\s._\-]+.+)", re.IGNORECASE),  # fx_left
)
INDEX = re.compile(rf"(?P<stem>.*?){GAP}[\[(]?[0-9]+[\])]?(?P<rest>[^0-9]*)")  # q_0, joint1.pos
FORCE, TORQUE = ("force", "forces", "f"), ("torque", "torques", "moment", "t", "m", "tau")


def split_unit(header: str) -> tuple[str, str | None]:
    """`Fx (N)` is `Fx` in newtons."""
    found = UNIT.fullmatch(header)
    return (found[1], found[2]) if found and found[2].lower() not in "xyzw" else (header, None)


def group_columns(
    columns: Mapping[str, np.ndarray], times: np.ndarray | None, blank: Mapping[str, np.ndarray]
) -> dict[str, Signal]:
    """Signals in the columns' order. A row in which all their cells are `blank` is no reading."""
    plain = {header: split_unit(header) for header in columns}
    groups = _groups({header: name for header, (name, _) in plain.items()})
    signals: dict[str, Signal] = {}
    for stem, headers in groups:
        values = np.column_stack([columns[header] for header in headers])
        rows: np.ndarray | slice = slice(None)
        if times is not None and all(header in blank for header in headers):
            rows = ~np.all([blank[header] for header in headers], axis=0)
        units = dict.fromkeys(plain[header][1] for header in headers)
        signals[numbered(stem, signals)] = Signal(
            values[rows] if len(headers) > 1 else values[rows, 0],
            None if times is None else times[rows],
            names=tuple(plain[header][0] for header in headers),
            unit=", ".join(filter(None, units)) or None,
        )
    return signals


def _groups(names: Mapping[str, str]) -> list[tuple[str, list[str]]]:
    """Each vector's name and headers, given each header's name without its unit."""
    free, groups = dict(names), dict[str, list[str]]()
    for pattern in (*AXIS, INDEX):
        candidates: dict[str, dict[str, str]] = defaultdict(dict)
        for header, name in free.items():
            if found := pattern.fullmatch(name):
                parts = found.groupdict()
                stem = (parts["stem"] + parts.get("rest", "")).lower()
                candidates[stem][header] = parts.get("axis", "").lower()
        for stem, members in candidates.items():
            axes = set(members.values())
            if len(members) > 1 and (axes == {""} or len(axes & {"x", "y", "roll", "pitch"}) > 1):
                fallback = "angles" if "roll" in axes else "values" if "" in axes else "position"
                order = sorted(members, key=members.__getitem__) if axes == set("xyz") else members
                groups[numbered(stem or fallback, groups)] = list(order)
                free = {header: name for header, name in free.items() if header not in members}
    _join_wrenches(groups)
    place = {header: i for i, header in enumerate(names)}
    everything = [*groups.items(), *((name, [header]) for header, name in free.items())]
    return sorted(everything, key=lambda group: min(map(place.__getitem__, group[1])))


def _join_wrenches(groups: dict[str, list[str]]) -> None:
    """A force and the torque whose name differs only by that word become one wrench."""
    triples = {tuple(words(stem)): stem for stem, headers in groups.items() if len(headers) == 3}
    for parts, force in triples.items():
        for i, word in product(range(len(parts)), TORQUE):
            torque = triples.get((*parts[:i], word, *parts[i + 1 :]))
            if parts[i] in FORCE and force in groups and torque in groups:
                middle = () if "wrench" in parts else ("wrench",)
                name = numbered("_".join((*parts[:i], *middle, *parts[i + 1 :])), groups)
                groups[name] = groups.pop(force) + groups.pop(torque)
