"""ROS 1 and ROS 2 bags, in SQLite or MCAP, read without ROS. Each bag is an episode."""

import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import apsw
import numpy as np
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag1 import ReaderError as Ros1Error
from rosbags.rosbag2 import ReaderError as Ros2Error
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from vtdata.errors import blaming, require
from vtdata.importers.clocks import runs_backwards
from vtdata.importers.messages import Collector
from vtdata.importers.options import Options
from vtdata.importers.sources import entries, pass_over, reading, walk
from vtdata.importers.take import Notes, Signal, Take

SUFFIXES = (".bag", ".db3", ".mcap")
FAULTS = (AnyReaderError, Ros1Error, Ros2Error, TypesysError, apsw.Error, struct.error, OSError)
HOUSEKEEPING = re.compile(
    r"/(rosout|parameter_events|diagnostics|clock|tf_static|events/)|.*/(camera_info|header\.|layout)"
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


def _collect(
    files: list[Path], definitions: list[Path], options: Options, notes: Notes
) -> list[Collector]:
    with AnyReader(files, default_typestore=get_typestore(Stores.LATEST)) as reader:
        types = reader.typestore
        for path in definitions:  # old ROS 2 bags do not hold their own
            kind = f"{path.parent.parent.name}/msg/{path.stem}"
            if kind not in types.fielddefs:
                types.register(get_types_from_msg(path.read_text("utf-8-sig"), kind))
        topics: dict[tuple[str, str], Collector] = {}
        wanted = {}
        for connection in sorted(reader.connections, key=lambda x: x.topic):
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
        for connection, logged, raw in reader.messages():
            if collector := wanted.get(id(connection)):
                try:
                    message = reader.deserialize(raw, connection.msgtype)
                except (AnyReaderError, struct.error, ValueError, AssertionError) as error:
                    raise AnyReaderError(f"a message of {connection.topic}: {error}") from None
                collector.add(message, logged)
    for collector in topics.values():
        if not collector.logged:
            notes.leave_out(collector.name, "it has no messages")
    return [member for collector in topics.values() for member in collector.family()]


def _episode(origin: str, collectors: list[Collector], options: Options, notes: Notes) -> Take:
    """Readings bear their header's time, where that is sound and on the clock that others use."""
    take = Take(origin)
    logged = {x: np.array(x.logged, np.int64) for x in collectors}
    stamps = {x: np.array(x.stamps, np.int64) for x in collectors}
    sound = [x for x in collectors if x.logged and stamps[x].all() and _advances(stamps[x])]
    delays = {x: np.median(logged[x] - stamps[x]) for x in sound}
    others = (
        x for x in collectors if x.logged and x not in delays and not HOUSEKEEPING.match(x.name)
    )
    usual = sorted(delays.values())[len(delays) // 2] if delays and not any(others) else 0
    for collector in collectors:
        agrees = abs(delays.get(collector, np.inf) - usual) < SAME_CLOCK
        stamped = bool(stamps[collector].any())
        by_header = stamped and (options.time == "header" or (agrees and options.time is None))
        times, spare = (stamps, logged) if by_header else (logged, stamps)
        if collector.give(take, times[collector], notes):
            if stamped:
                name = f"{collector.name}/{'log_time' if by_header else 'header_stamp'}"
                take.signals[name] = Signal(spare[collector], times[collector], kind="other")
            if stamped and not by_header and not options.time:
                notes.remark(collector.name, "its headers' times do not fit, so the bag's are used")
        elif any(name.startswith(collector.name) for name in take.info.get("text", ())):
            notes.remark(collector.name, "its text is kept in each episode's info")
    for name, signal in take.signals.items():
        if HOUSEKEEPING.match(name):
            signal.kind = "other"
    return take


def _advances(stamps: np.ndarray) -> bool:
    return runs_backwards(stamps) is None and (len(stamps) == 1 or stamps[-1] > stamps[0])
