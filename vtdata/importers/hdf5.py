"""HDF5 files: robomimic and robosuite, with a group for each episode, or ALOHA, with a file."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vtdata.errors import InputError, require
from vtdata.importers.arrays import Rows, add_rows, as_json, find_clocks, is_pickle
from vtdata.importers.naming import guess_kind
from vtdata.importers.options import Options
from vtdata.importers.sources import PICKLED, find, natural, reading
from vtdata.importers.take import Notes, Take

EPISODE = re.compile(r"(demo|traj|trajectory|episode|ep|trial|rollout|run)[_\- ]?\d.*|\d+", re.I)
PARENTS = ("data", "episodes", "demos", "trajectories", "trials")
HIDDEN = ("states", "initial_state", "env_states", "datagen_info", "info", "infos")
OBSERVED = ("obs", "observation", "observations")
RATES = ("control_freq", "control_frequency", "fps", "frame_rate", "frequency", "rate", "hz")
ALOHA_RATE = 50
FAULTS = (OSError, KeyError, RuntimeError, ValueError, TypeError)


def read(source: Path, options: Options, notes: Notes) -> Iterator[Take]:
    for path in find(source, (".hdf5", ".h5", ".hdf"), notes):
        with reading(path, *FAULTS), h5py.File(path, "r") as file:
            yield from _episodes(path, file, options, notes)


def _episodes(path: Path, file: h5py.File, options: Options, notes: Notes) -> Iterator[Take]:
    top = _members(file, notes)
    inner = next((x for x in PARENTS if isinstance(top.get(x), h5py.Group)), None)
    parent = top[inner] if inner else file
    members = _members(parent, notes)
    groups = {name: x for name, x in members.items() if _is_episode(name, x)}
    shared = _attributes(file, notes) | _attributes(parent, notes)
    if not groups:
        take = _episode(str(path), file, shared, options, notes)
        for name, signal in take.signals.items():
            if isinstance(signal.values, np.ndarray) and _marks_episodes(name, signal.values):
                raise InputError(f"its {name} tells of several episodes; give each its own group")
        yield take
        return

    notes.about[path.name] = shared
    masks = _members(top["mask"], notes) if isinstance(top.get("mask"), h5py.Group) else {}
    listed = {name: set(as_json(x[()])) for name, x in masks.items() if getattr(x, "ndim", 0) == 1}
    for name in sorted({*members, *top} - {*groups, inner or "", "mask"}):
        notes.leave_out(name, "it belongs to no episode")
    steps = 0
    for name, group in groups.items():
        take = _episode(f"{path}:{name}", group, shared, options, notes)
        if listed:
            take.info["masks"] = [mask for mask, names in listed.items() if name in names]
        steps += len(take.signals["actions"].values) if "actions" in take.signals else 0
        yield take
    if steps and shared.get("total", steps) != steps:
        notes.remark(path.name, f"it claims {shared['total']} steps, but holds {steps}")


def _marks_episodes(name: str, values: np.ndarray) -> bool:
    """Whether an array shows that episodes lie end to end, as D4RL's `terminals` does."""
    name = name.rpartition("/")[2]
    if name in ("terminals", "timeouts"):
        return bool((values[:-1] > values[1:]).any())
    return name in ("episode_ends", "episode_index", "episode_idx") and len(np.unique(values)) > 1


def _is_episode(name: str, member: Any) -> bool:
    """By its name, or else by its holding actions and what they were taken in."""
    held = set(member) if isinstance(member, h5py.Group) else set()
    whole = held & {"action", "actions"} and held & {*OBSERVED, "states"}
    return isinstance(member, h5py.Group) and bool(whole or EPISODE.fullmatch(name))


def _episode(
    origin: str, group: h5py.Group, shared: dict[str, Any], options: Options, notes: Notes
) -> Take:
    take = Take(origin, info=_attributes(group, notes))
    arrays = dict(_arrays(group, "", notes))
    aloha = "observations/qpos" in arrays and "sim" in shared
    for name, array in arrays.items():
        if array.external or array.is_virtual:
            notes.leave_out(name, "its data lies in another file")
        elif array.shape:
            # ALOHA hands RGB frames to OpenCV, which takes them for BGR.
            add_rows(take, name, Rows(array), (0, len(array)), notes, bgr=aloha)
        elif array.shape == ():
            take.info |= _kept({name: array[()]}, notes)
    # Beside the observations lies what only a simulator knows, or what was worked out later.
    observed = {name for name in take.signals if name.split("/")[0] in OBSERVED}
    for name in take.signals.keys() - observed if observed else ():
        signal, top = take.signals[name], name.split("/")[0]
        if isinstance(signal.values, np.ndarray) and (
            top in HIDDEN or guess_kind(name, signal.values.shape[1:]) == "state"
        ):
            signal.kind = "other"
    if aloha and "compress_len" in take.signals:
        del take.signals["compress_len"]
        notes.leave_out("compress_len", "the frames keep their own lengths")
    find_clocks(take, options)
    require(
        bool(take.clocks or not options.time or not take.signals),
        f"it has no times called {options.time}",
    )
    take.rate = _rate(take.info) or _rate(shared)
    if aloha and not (take.rate or take.clocks or options.rate):
        take.rate = ALOHA_RATE
        notes.remark("time", f"ALOHA's {ALOHA_RATE} Hz is assumed; give rate=HZ for another")
    return take


def _members(group: h5py.Group, notes: Notes) -> dict[str, Any]:
    """Links to other files are not followed, as a dataset must hold only what its source does."""
    members = {}
    for name in sorted(group, key=natural):
        link = group.get(name, getlink=True)
        if isinstance(link, h5py.HardLink):
            members[name] = group[name]
        else:
            where = getattr(link, "filename", link.path)
            notes.leave_out(name, f"it is a link to {Path(where).name}")
    return members


def _arrays(
    group: h5py.Group, prefix: str, notes: Notes, above: tuple[h5py.Group, ...] = ()
) -> Iterator[tuple[str, h5py.Dataset]]:
    for name, member in _members(group, notes).items():
        if isinstance(member, h5py.Dataset):
            yield prefix + name, member
        elif isinstance(member, h5py.Group) and member not in (*above, group):
            yield from _arrays(member, f"{prefix}{name}/", notes, (*above, group))


def _attributes(group: h5py.Group, notes: Notes) -> dict[str, Any]:
    return _kept(group.attrs, notes)


def _kept(values: Mapping[str, Any], notes: Notes) -> dict[str, Any]:
    kept = {}
    for name, value in values.items():
        if isinstance(value, bytes | np.void) and is_pickle(np.asarray(value).tobytes()):
            notes.leave_out(name, PICKLED)
        else:
            kept[name] = as_json(value)
    return kept


def _rate(settings: Mapping[str, Any]) -> float | None:
    """Steps a second, from attributes or from the JSON in them."""
    for name, value in settings.items():
        if name in RATES and isinstance(value, int | float) and value > 0:
            return value
        if isinstance(value, str) and value.startswith("{"):
            with suppress(ValueError):
                value = json.loads(value)
        if isinstance(value, dict) and (rate := _rate(value)):
            return rate
    step, substeps = settings.get("dt"), settings.get("decimation")  # Isaac Lab's
    return 1 / (step * substeps) if isinstance(step, float) and step and substeps else None
