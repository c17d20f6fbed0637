"""Named streams: what tasks, datasets and networks agree on."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from vtdata.errors import require, unknown

Kind = Literal["image", "touch", "wrench", "state", "action", "reward", "flag", "other"]
SENSOR_KINDS = ("image", "touch", "wrench", "state")
RESERVED = ("next", "pad")


@dataclass(frozen=True)
class ActionMeaning:
    """What a robot should do with an action's numbers."""

    space: Literal["joint", "cartesian"]
    mode: Literal["absolute", "delta"]
    frame: str | None = None
    rotation: str | None = None
    scale: tuple[float, ...] | None = None
    """For actions in [-1, 1]: what 1 stands for in each component, in metres or radians."""

    def __post_init__(self) -> None:
        if self.scale is not None:
            object.__setattr__(self, "scale", tuple(self.scale))


@dataclass(frozen=True)
class Stream:
    """One signal. `shape` is that of a single reading; `rate` is nominal, in hertz.

    `names` are those of a vector's components.
    """

    kind: Kind
    shape: tuple[int, ...] = ()
    dtype: str = "float32"
    unit: str | None = None
    rate: float | None = None
    meaning: ActionMeaning | None = None
    names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise unknown("kind of stream", self.kind, get_args(Kind))
        dtype = np.dtype(self.dtype)
        require(dtype.kind in "biuf", f"a stream holds numbers or booleans, not {dtype}")
        object.__setattr__(self, "dtype", dtype.name)
        object.__setattr__(self, "shape", tuple(map(int, self.shape)))
        if self.names is not None:
            object.__setattr__(self, "names", tuple(self.names))
            fits = self.shape == (len(self.names),)
            require(fits, f"{len(self.names)} names do not suit the shape {self.shape}")

    @property
    def is_picture(self) -> bool:
        """Whether readings are pixels `(H, W, C)`, from a camera or from under a gel."""
        pixels = len(self.shape) == 3 and self.shape[2] <= 4 and self.dtype == "uint8"
        return self.kind == "image" or (self.kind == "touch" and pixels)

    @property
    def is_taxel_map(self) -> bool:
        """Whether readings are forces on a grid, `(3, rows, columns)`: two shears and pressure."""
        grid = len(self.shape) == 3 and self.shape[0] == 3
        return self.kind == "touch" and grid and not self.is_picture

    @property
    def is_grid(self) -> bool:
        """Whether a convolution suits it."""
        return self.is_picture or self.is_taxel_map


class Schema(Mapping[str, Stream]):
    """An ordered, read-only mapping from names to streams."""

    def __init__(self, streams: Mapping[str, Stream]) -> None:
        for name in streams:
            # Names become tar members' suffixes, which loaders split at dots and lower-case.
            require(
                re.fullmatch(r"[a-z][a-z0-9_]*", name) is not None,
                f"stream name {name!r} must be lower-case letters, digits and _, a letter first",
            )
            require(name not in RESERVED, f"stream name {name!r} is reserved for batches")
        self._streams = dict(streams)

    def __getitem__(self, name: str) -> Stream:
        return self._streams[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._streams)

    def __len__(self) -> int:
        return len(self._streams)

    def __repr__(self) -> str:
        return f"Schema({self._streams})"

    def select(self, names: Iterable[str]) -> "Schema":
        """The named streams, in this schema's order."""
        wanted = list(names)
        for name in wanted:
            if name not in self:
                raise unknown("stream", name, self)
        return Schema({name: stream for name, stream in self.items() if name in wanted})

    def of_kind(self, *kinds: str) -> "Schema":
        return Schema({name: stream for name, stream in self.items() if stream.kind in kinds})

    @property
    def sensors(self) -> "Schema":
        """The streams that a policy may observe."""
        return self.of_kind(*SENSOR_KINDS)

    def require_streams(self, needed: "Schema", offered_by: str) -> None:
        """Raise unless every needed stream is here with the same shape, type, unit and meaning."""
        for name, stream in needed.items():
            require(name in self, f"{offered_by} has no stream {name!r}, only {', '.join(self)}")
            for field in ("shape", "dtype", "unit", "meaning"):
                have, want = getattr(self[name], field), getattr(stream, field)
                require(
                    have == want, f"{name!r} of {offered_by} has {field} {have}; {want} is needed"
                )
            here, there = self[name].names or (), stream.names or ()
            require(
                here == there or set(here) != set(there),
                f"{name!r} of {offered_by} has its components in the order {here}, not {there}",
            )

    def to_json(self) -> dict[str, Any]:
        return {name: asdict(stream) for name, stream in self.items()}

    @classmethod
    def from_json(cls, streams: Mapping[str, Any]) -> Self:
        def stream(meaning: Mapping[str, Any] | None, **fields: Any) -> Stream:
            return Stream(**fields, meaning=ActionMeaning(**meaning) if meaning else None)

        return cls({name: stream(**fields) for name, fields in streams.items()})
