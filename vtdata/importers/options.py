"""What a user may say about an import."""

from dataclasses import dataclass, field
from typing import Literal

from vtdata.errors import require, require_positive
from vtdata.schema import ActionMeaning, Kind, Schema, Stream

TimeUnit = Literal["s", "ms", "us", "ns"]


@dataclass(kw_only=True)
class Options:
    """With none of them, all numbers and pictures come in. Names may hold the wildcard `*`.

    Args:
        streams: New streams, each made of the named streams, columns or slices, as in
            `{force: [fx, fy, fz], tip: "pose[0:3]", gel: camera_2}`.
        select: The only streams to keep, beside the new ones.
        drop: Streams to leave out.
        kinds: Each stream's kind, where the guess from its name is wrong.
        units: Each stream's unit.
        ranges: For each stream to be rescaled, the two values that become -1 and 1.
        meanings: What the numbers of each action stream mean.
        rate: Steps a second, for a source that has no times.
        rates: Readings a second of single streams that have no times.
        time: The column or array that holds the times. For a bag, `header` or `log`.
        time_unit: What the times count, if neither their name nor their size says so.
        time_format: How a table writes its times as text, as in `%d/%m/%Y %H:%M:%S.%f`.
        columns: The names of a table's columns, in place of any header.
        episode: The column that numbers the episodes within a table.
        decimal: The decimal mark of tables.
        layout: What an episode is in a folder of tables: a `file`, the files with one `prefix`
            before their last `_`, a `folder`, or `all` of it.
        jpeg: Store raw and losslessly compressed 8-bit frames as JPEG of this quality.
    """

    streams: dict[str, str | list[str]] = field(default_factory=dict)
    select: str | list[str] | None = None
    drop: str | list[str] | None = None
    kinds: dict[str, Kind] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    ranges: dict[str, list[float]] = field(default_factory=dict)
    meanings: dict[str, ActionMeaning] = field(default_factory=dict)
    rate: float | None = None
    rates: dict[str, float] = field(default_factory=dict)
    time: str | None = None
    time_unit: TimeUnit | None = None
    time_format: str | None = None
    columns: list[str] | None = None
    episode: str | None = None
    decimal: Literal[".", ","] | None = None
    layout: Literal["file", "prefix", "folder", "all"] | None = None
    jpeg: int | None = None

    def __post_init__(self) -> None:
        Schema({name: Stream("state") for name in self.streams})  # which checks the names
        require_positive(**{f"rates.{name}": rate for name, rate in self.rates.items()})
        require_positive(**({} if self.rate is None else {"rate": self.rate}))
        for name, ends in self.ranges.items():
            sound = len(ends) == 2 and ends[0] < ends[1]
            require(sound, f"ranges.{name} must be [low, high], not {ends}")
        quality = self.jpeg is None or 1 <= self.jpeg <= 100
        require(quality, f"jpeg is a quality from 1 to 100, not {self.jpeg}")


def listed(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())
