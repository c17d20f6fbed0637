"""What every importer yields: an episode as its source has it, and notes for the user."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vtdata.frames import Frames
from vtdata.importers.naming import numbered
from vtdata.schema import Kind


@dataclass(frozen=True)
class Pictures:
    """Frames that are read only if they are wanted: pixels, image files' bytes, or their paths."""

    count: int
    read: Callable[[], Iterable[np.ndarray | bytes | Path]]
    bgr: bool = False

    def __len__(self) -> int:
        return self.count


@dataclass
class Signal:
    """A stream to be. What is None is worked out later.

    Attributes:
        values: The readings, time first.
        times: Their times in nanoseconds.
        elapsed: For a video, its own times from its first frame.
        names: The names of a vector's components, or of a single column.
        source: What the source calls it.
    """

    values: np.ndarray | Frames | Pictures
    times: np.ndarray | None = None
    elapsed: np.ndarray | None = None
    names: tuple[str, ...] | None = None
    unit: str | None = None
    kind: Kind | None = None
    source: str = ""


@dataclass
class Take:
    """One episode.

    Attributes:
        origin: The file that it comes from, and where in it.
        signals: By the source's own names.
        clocks: Times that signals of the same length may share, in nanoseconds.
        rate: Steps a second, if the source says so.
    """

    origin: str
    signals: dict[str, Signal] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)
    clocks: dict[str, np.ndarray] = field(default_factory=dict)
    rate: float | None = None

    def add(self, name: str, signal: Signal) -> None:
        """Add a signal, beside any that has its name."""
        self.signals[numbered(name, self.signals)] = signal

    def add_text(self, name: str, texts: Sequence[str | None]) -> None:
        """Keep text that goes with readings: once if it is constant, and else each reading's."""
        if any(texts):
            constant = len(set(texts)) == 1
            self.info.setdefault("text", {})[name] = texts[0] if constant else list(texts)


@dataclass
class Notes:
    """Each is made once, however many episodes give cause.

    Attributes:
        left_out: What did not come in, and why.
        remarks: What was assumed or put right.
        about: What the source says of itself as a whole.
    """

    left_out: dict[str, str] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)

    def leave_out(self, what: object, reason: str) -> None:
        self.left_out.setdefault(str(what), reason)

    def remark(self, subject: object, text: str) -> None:
        said = self.remarks.setdefault(str(subject), text)
        if text not in said and len(said) < 300:
            self.remarks[str(subject)] = f"{said}; {text}"
