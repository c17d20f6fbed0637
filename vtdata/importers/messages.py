"""Gathers the fields of ROS messages of any type into signals."""

import struct
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

from vtdata.errors import InputError
from vtdata.importers.columns import group_columns
from vtdata.importers.ros_images import IMAGE_TYPES, picture
from vtdata.importers.take import Notes, Signal, Take
from vtdata.stills import Spool

CODES = {
    **{"bool": "?", "byte": "h", "char": "B", "octet": "B", "float32": "f", "float64": "d"},
    **{"int8": "b", "int16": "h", "int32": "i", "int64": "q"},
    **{"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"},
}
HEADER, JOINTS = "std_msgs/msg/Header", "sensor_msgs/msg/JointState"
CLOUD = "sensor_msgs/msg/PointCloud2"
GRID = 16  # a list of this many plain messages, such as taxels, is one array
MOST_ITEMS = 64  # of a list of messages, each of which becomes streams of its own


class Collector:
    """The messages of one topic, or of one place in a list within them.

    Attributes:
        logged: When each was recorded, in nanoseconds.
        stamps: When its header says that it was measured, or 0.
    """

    def __init__(self, name: str, kind: str, types: Typestore, jpeg: int | None) -> None:
        self.name, self._kind, self._types, self._jpeg = name, kind, types, jpeg
        self.logged: list[int] = []
        self.stamps: list[int] = []
        self._scalars: dict[str, str] = {}
        self._arrays: dict[str, _Arrays] = {}
        self._grids: dict[str, _Arrays] = {}
        self._texts: dict[str, list[str | None]] = {}
        self._lists: dict[str, str] = {}
        self._spool = Spool(jpeg) if kind in IMAGE_TYPES else None
        self._lost = 0
        self._children: dict[str, Collector] = {}
        self._refused: dict[str, str] = {}
        self._stamped = ("header", (Nodetype.NAME, HEADER)) in types.fielddefs[kind][1]
        if not self._spool:
            self._learn(kind, "")
        self._pack = struct.Struct("=" + "".join(self._scalars.values())).pack
        self._get = attrgetter(*self._scalars, "__class__", "__class__")  # always gives a tuple
        self._rows = bytearray()
        self._joints: list[str] | None = None

    def add(self, message: Any, logged: int, stamp: int = 0) -> None:
        if self._stamped:
            own = message.header.stamp
            stamp = own.sec * 10**9 + own.nanosec or stamp
        if self._spool:
            return self._add_picture(message, logged, stamp)
        if self._kind == JOINTS and (other := self._arrange_joints(message)):
            return other.add(message, logged)
        self._rows += self._pack(*self._get(message)[:-2])
        for field, arrays in self._arrays.items():
            arrays.add(len(self.logged), attrgetter(field)(message))
        for field, texts in self._texts.items():
            text = attrgetter(field)(message)
            texts.append(text if isinstance(text, str) else ", ".join(text))
        for field, kind in self._lists.items():
            self._add_items(field, kind, attrgetter(field)(message), logged, stamp)
        self.logged.append(logged)
        self.stamps.append(stamp)
        return None

    def family(self) -> Iterator["Collector"]:
        if self._kind == JOINTS and self._children:
            # The most joints get the topic's name, whoever happened to publish first.
            publishers, topic = [self, *self._children.values()], self.name
            publishers.sort(key=lambda x: (-len(x._joints or ()), sorted(x._joints or ())))
            for publisher in publishers:
                publisher.name = f"{topic}/{'+'.join(sorted(publisher._joints or ()))}"
            publishers[0].name = topic
            yield from publishers
            return
        yield self
        for child in self._children.values():
            yield from child.family()

    def give(self, take: Take, times: np.ndarray, notes: Notes) -> bool:
        """Add what was gathered to a take. Returns whether that was any numbers or pictures."""
        signals: dict[str, Signal] = {}
        if self._spool and len(times):
            signals[""] = Signal(self._spool.frames(), times)
        elif self._scalars and len(times):
            rows = np.frombuffer(self._rows, list(self._scalars.items()))
            signals = group_columns({field: rows[field] for field in self._scalars}, times, {})
        for field, arrays in (self._arrays | self._grids).items():
            if arrays.ragged:
                self._refused[field] = "its length varies from message to message"
            elif arrays.rows:
                values = np.frombuffer(arrays.content, arrays.dtype).reshape(-1, *arrays.shape)
                named = self._joints and len(self._joints) == values.shape[1]
                names = tuple(self._joints or ()) if named else None
                signals[field] = Signal(values, times[arrays.rows], names=names)
        for field, reason in self._refused.items():
            notes.leave_out(self._path(field), reason)
        for field, texts in self._texts.items():
            take.add_text(self._path(field), texts)
            if len(set(texts)) > 1:
                take.info.setdefault("text_times", {})[self._path(field)] = times.tolist()
        for field, signal in signals.items():
            redundant = field == "data" or self.name.endswith(f"/{field}")
            signal.kind = "other" if self._kind == CLOUD else None  # its points are packed bytes
            take.add(self.name if redundant else self._path(field), signal)
        return bool(signals)

    def _path(self, field: str) -> str:
        return f"{self.name}/{field}".rstrip("/")

    def _learn(self, kind: str, prefix: str) -> None:
        """Sort a type's fields, and those of the types within it, by how they are gathered."""
        fields: Any = self._types.fielddefs[kind][1]
        for name, (node, detail) in fields:
            field = prefix + name
            is_list = node in (Nodetype.ARRAY, Nodetype.SEQUENCE)
            node, inner = detail[0] if is_list else (node, detail)
            if field == "header.stamp" or name == "structure_needs_at_least_one_member":
                continue
            if node == Nodetype.NAME and (is_list or inner in IMAGE_TYPES):
                self._lists[field] = inner
            elif node == Nodetype.NAME:
                self._learn(inner, f"{field}.")
            elif inner[0] not in CODES:
                self._texts[field] = []
            elif is_list:
                self._arrays[field] = _Arrays()
            else:
                self._scalars[field] = CODES[inner[0]]

    def _child(self, field: str, kind: str) -> "Collector":
        if field not in self._children:
            self._children[field] = Collector(self._path(field), kind, self._types, self._jpeg)
        return self._children[field]

    def _add_items(self, field: str, kind: str, items: Any, logged: int, stamp: int) -> None:
        inner: Any = self._types.fielddefs[kind][1]
        if not isinstance(items, list):
            self._child(field, kind).add(items, logged, stamp)
        elif len(items) >= GRID and all(
            x == Nodetype.BASE and y[0] in CODES for _, (x, y) in inner
        ):
            values = list(map(attrgetter(*(name for name, _ in inner)), items))
            self._grids.setdefault(field, _Arrays()).add(len(self.logged), np.array(values))
        elif len(items) > MOST_ITEMS and not hasattr(items[0], "child_frame_id"):
            self._refused[field] = f"it is left out where it lists over {MOST_ITEMS} messages"
        else:
            for i, item in enumerate(items):
                label = getattr(item, "child_frame_id", None) or f"{field}/{i}"
                self._child(label.strip("/"), kind).add(item, logged, stamp)

    def _add_picture(self, message: Any, logged: int, stamp: int) -> None:
        assert self._spool is not None
        try:
            self._spool.add(picture(message))
        except InputError as error:
            self._lost += 1
            self._refused[""] = f"{self._lost} of its frames, as {error}"
            return
        self.logged.append(logged)
        self.stamps.append(stamp)

    def _arrange_joints(self, message: Any) -> "Collector | None":
        """Put joints in their first order. Another publisher's get a collector of their own."""
        self._joints = self._joints or list(message.name)
        if message.name == self._joints or not message.name:
            return None
        if sorted(message.name) != sorted(self._joints):
            return self._child("+".join(sorted(message.name)), JOINTS)
        order = list(map(message.name.index, self._joints))
        for field in self._arrays:
            if len(values := getattr(message, field)) == len(order):
                setattr(message, field, values[order])
        message.name = self._joints
        return None


class _Arrays:
    """One field's arrays, and the messages in which they are not empty."""

    def __init__(self) -> None:
        self.rows: list[int] = []
        self.content, self.ragged = bytearray(), False
        self.dtype = np.dtype(np.float64)
        self.shape: tuple[int, ...] = ()

    def add(self, row: int, values: np.ndarray) -> None:
        if self.rows and len(values) and len(self.content) != len(self.rows) * values.nbytes:
            self.content, self.ragged = bytearray(), True
        if len(values) and not self.ragged:
            self.dtype, self.shape = values.dtype, values.shape
            self.content += values.tobytes()
            self.rows.append(row)
