"""ROS 1 and ROS 2 bags, in SQLite or MCAP, read without ROS. Each bag is an episode."""

import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import apsw
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from vtdata.errors import blaming, require
from vtdata.importers.clocks import runs_backwards
from vtdata.importers.messages import Collector
from vtdata.importers.options import Options
from vtdata.importers.sources import entries, pass_over, reading, walk
from vtdata.importers.take import Notes, Signal, Take

SUFFIXES = (".bag", ".db3", ".mcap")
# The readers let through whatever a damaged file makes their parsers and unpackers raise.
FAULTS: tuple[type[Exception], ...] = (
    rosbag1.ReaderError,
    rosbag2.ReaderError,
    TypesysError,
    apsw.Error,
    struct.error,
    OSError,
)
FAULTS += (KeyError, ValueError, AssertionError, RuntimeError, EOFError, OverflowError, MemoryError)
HOUSEKEEPING = re.compile(
    r"/?(rosout|parameter_events|diagnostics|clock|tf_static|events/)|.*/(camera_info|header\.|layout)"
)
SAME_CLOCK = 10**9  # how far a header's time may lie from the others', in nanoseconds


def read(source: Path, options: Options, notes: Notes) -> Iterator[Take]:
    require(options.time in (None, "header", "log"), f"time is header or log, not {options.time}")
    bags = list(_bags(source, notes))
    require(bool(bags), f"{source} holds no {', '.join(SUFFIXES)} file")
    definitions = [path for path in walk(source) if path.suffix == ".msg"]
    for files in bags:
        with ExitStack() as stack:
            for path in files:
                stack.enter_context(reading(path))
        origin = files[0] if len(files) == 1 else files[0].parent
        with blaming(origin, *FAULTS):
            collectors = _collect(files, definitions, options, notes)
            yield _episode(str(origin), collectors, options, notes)


def _bags(source: Path, notes: Notes) -> Iterator[list[Path]]:
    """The files of each bag. A ROS 2 bag's are found by looking, as its list may be stale."""
    if source.is_file():
        require(source.suffix in SUFFIXES, f"{source} does not end in {', '.join(SUFFIXES)}")
        yield [source]
        return
    inside = entries(source)
    if (source / "metadata.yaml").exists():
        parts = [path for path in inside if path.suffix in SUFFIXES[1:]]
        packed = any(path.suffix == ".zstd" for path in inside)
        require(bool(parts or packed), f"{source} has a metadata.yaml, but no .db3 or .mcap file")
        by_message = b"compression_mode: message" in (source / "metadata.yaml").read_bytes().lower()
        yield [source] if packed or by_message else parts
        return
    for path in inside:
        if path.is_dir() or path.suffix in SUFFIXES:
            yield from _bags(path, notes)
        elif path.suffix == ".active":
            notes.leave_out(path.name, "its recording was not closed; run `rosbag reindex`")
        elif path.suffix != ".msg":
            pass_over(path.name, notes)


def _types(connections: list[Connection], definitions: list[Path], ros1: bool) -> Typestore:
    """The usual types, then those of `.msg` files, which old ROS 2 bags need, then the bag's."""
    known: dict[str, Any] = {}
    if not all(x.msgdef.data.strip() for x in connections):
        known |= get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST).fielddefs
    for path in definitions:
        with blaming(path, TypesysError, ValueError):
            kind = f"{path.parent.parent.name}/msg/{path.stem}"
            known |= get_types_from_msg(path.read_text("utf-8-sig"), kind)
    for kind, text in {x.msgtype: x.msgdef.data for x in connections}.items():
        with suppress(TypesysError):  # as for a service's events; only its topic is left out
            if re.search(r"^module \w+", text, re.MULTILINE):
                for part in filter(None, re.split(r"={80}\nIDL: .*\n", text)):
                    known |= get_types_from_idl(part)
            elif text.strip():
                known |= get_types_from_msg(text, kind)
    types = get_typestore(Stores.EMPTY)
    types.register(known)
    return types


def _collect(
    files: list[Path], definitions: list[Path], options: Options, notes: Notes
) -> list[Collector]:
    ros1 = files[0].suffix == ".bag" and files[0].is_file()
    opened: Any = rosbag1.Reader if ros1 else rosbag2.Reader
    with ExitStack() as stack:
        readers = [stack.enter_context(opened(path)) for path in files]
        connections = [x for reader in readers for x in reader.connections]
        types = _types(connections, definitions, ros1)
        unpack = types.deserialize_ros1 if ros1 else types.deserialize_cdr
        topics: dict[tuple[str, str], Collector] = {}
        wanted, begun = dict[int, Collector](), set[Collector]()
        for connection in sorted(connections, key=lambda x: x.topic):
            topic, kind = key = connection.topic, connection.msgtype
            try:
                types.get_msgdef(kind)
            except (KeyError, TypesysError):
                cure = "put its package's `msg` folder beside the bags"
                notes.leave_out(topic, f"the bag does not define {kind}; {cure}")
                continue
            if key not in topics:
                taken = any(topic == other for other, _ in topics)
                name = f"{topic}/{kind.rpartition('/')[2]}" if taken else topic
                topics[key] = Collector(name, kind, types, options.jpeg)
            wanted[id(connection)] = topics[key]
        for connection, logged, raw in chain.from_iterable(x.messages() for x in readers):
            if collector := wanted.get(id(connection)):
                try:
                    message = unpack(raw, connection.msgtype)
                except (SerdeError, struct.error, ValueError, AssertionError) as error:
                    require(collector not in begun, f"a message of {connection.topic}: {error}")
                    # A type may have changed since, as that of `/rosout` has.
                    notes.leave_out(collector.name, f"its messages do not fit their type: {error}")
                    wanted = {key: x for key, x in wanted.items() if x is not collector}
                    continue
                collector.add(message, logged)
                begun.add(collector)
    for collector in topics.values():
        if collector not in begun:
            notes.leave_out(collector.name, "it has no messages")
    return [member for collector in topics.values() for member in collector.family()]


def _episode(origin: str, collectors: list[Collector], options: Options, notes: Notes) -> Take:
    """Readings bear their header's time, where that is sound and on the clock that others use."""
    take = Take(origin)
    logged = {x: np.array(x.logged, np.int64) for x in collectors}
    stamps = {x: np.array(x.stamps, np.int64) for x in collectors}
    sound = [x for x in collectors if x.logged and stamps[x].all() and _advances(stamps[x])]
    delays = {x: np.median(logged[x] - stamps[x]) for x in sound}
    # If every sensor's headers lie as far from the bag's clock, theirs is the one in use.
    sensors = [
        delays.get(x, np.inf) for x in collectors if x.logged and not HOUSEKEEPING.match(x.name)
    ]
    usual = min(sensors, default=np.inf)
    usual = int(usual) if max(sensors, default=0) < usual + SAME_CLOCK < np.inf else 0
    for collector in collectors:
        agrees = abs(delays.get(collector, np.inf) - usual) < SAME_CLOCK
        stamped = bool(stamps[collector].any())
        by_header = stamped and (options.time == "header" or (agrees and options.time is None))
        times, spare = (stamps, logged) if by_header else (logged, stamps)
        offset = 0 if by_header or options.time or abs(usual) < SAME_CLOCK else usual
        clock = times[collector] - offset
        if collector.give(take, clock, notes):
            if stamped:
                name = f"{collector.name}/{'log_time' if by_header else 'header_stamp'}"
                take.add(name, Signal(spare[collector], clock, kind="other"))
            if stamped and not by_header and not options.time:
                notes.remark(collector.name, "its headers' times do not fit, so the bag's are used")
        elif any(name.startswith(collector.name) for name in take.info.get("text", ())):
            notes.remark(collector.name, "its text is kept in each episode's info")
    for name, signal in take.signals.items():
        if HOUSEKEEPING.match(name):
            signal.kind = "other"
    return take


def _advances(stamps: np.ndarray) -> bool:
    standing = (stamps[1:] == stamps[:-1]).sum() >= len(stamps) / 2
    return runs_backwards(stamps) is None and not standing
