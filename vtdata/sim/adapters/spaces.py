"""Turns a Gymnasium observation space into streams."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vtdata.errors import require, unknown
from vtdata.schema import RESERVED, SENSOR_KINDS, Kind, Stream

TAKEN = (*RESERVED, "action", "reward", "done", "terminated", "truncated")
CHANNELS = (1, 3, 4)
HINTS: dict[str, Kind] = {
    "touch|tactile|taxel": "touch",
    "wrench|force_torque": "wrench",
    "image|pixel|rgb|camera": "image",
}


@dataclass(frozen=True)
class Source:
    """A stream, and the keys under which an observation holds it."""

    stream: Stream
    path: tuple[Any, ...]
    channels_first: bool = False
    gain: float | None = None

    def read(self, observation: Any) -> np.ndarray:
        for key in self.path:
            observation = observation[key]
        value = np.asarray(observation)
        if self.gain is not None:
            value = (value * self.gain).round().clip(0, 255)
        if self.channels_first:
            value = np.moveaxis(value, 0, -1)
        return value.reshape(self.stream.shape).astype(self.stream.dtype)


def sources(
    space: Any, observe: Sequence[str] | None, kinds: Mapping[str, Kind], rate: float | None
) -> dict[str, Source]:
    """The chosen parts of a space by stream name. A space that has no parts is `observation`."""
    leaves: dict[str, tuple[tuple[Any, ...], Any]] = {}
    for path, leaf in _leaves(space):
        name = _stream_name(path)
        require(name not in leaves, f"two observations would both be called {name!r}")
        leaves[name] = path, leaf
    for name in (*(observe or ()), *kinds):
        if name not in leaves:
            raise unknown("observation", name, leaves)
    chosen = leaves if observe is None else observe
    return {name: _source(name, *leaves[name], kinds.get(name), rate) for name in chosen}


def _leaves(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    parts = getattr(space, "spaces", None)
    if parts is None:
        yield path, space
    else:
        for key, part in parts.items() if isinstance(parts, Mapping) else enumerate(parts):
            yield from _leaves(part, (*path, key))


def _stream_name(path: tuple[Any, ...]) -> str:
    name = re.sub("[^a-z0-9]+", "_", "_".join(map(str, path)).lower()).strip("_")
    return name if name[:1].isalpha() and name not in TAKEN else f"observation_{name}".strip("_")


def _source(
    name: str, path: tuple[Any, ...], box: Any, kind: Kind | None, rate: float | None
) -> Source:
    require(
        hasattr(box, "low"),
        f"the observation {name!r} is {box}, not a Box; leave it out by observe",
    )
    shape = box.shape
    last, first = (len(shape) == 3 and shape[axis] in CHANNELS for axis in (-1, 0))
    pixels = (last or first or len(shape) == 2) and box.dtype == np.uint8
    unit = (last or first) and box.low.min() == 0 and box.high.max() == 1
    if kind is None:
        kind = next((k for words, k in HINTS.items() if re.search(words, name)), None)
        if kind in (None, "image"):
            kind = "image" if (pixels and (kind or last or first)) or (kind and unit) else "state"
    if kind not in SENSOR_KINDS:
        raise unknown("kind of observation", kind, SENSOR_KINDS)

    if kind == "image" or (kind == "touch" and pixels and len(shape) == 3):
        require(
            last or first or len(shape) == 2, f"the image {name!r} cannot have the shape {shape}"
        )
        require(bool(box.high.max() <= 255), f"the image {name!r} must run up to 1 or to 255")
        turned = first and not last
        shape = (*shape[1:], shape[0]) if turned else (*shape, 1)[:3]
        gain = None if pixels else 255 if box.high.max() <= 1 else 1
        return Source(Stream(kind, shape, "uint8", rate=rate), path, turned, gain)
    shape = shape if kind == "touch" and shape else (int(np.prod(shape)),)
    return Source(Stream(kind, shape, rate=rate), path)
