"""Makes signals of a table's columns."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vtdata.errors import InputError, require, unknown
from vtdata.importers.clocks import NANOSECONDS, is_counter, nanoseconds, rises, time_rank
from vtdata.importers.columns import group_columns, split_unit
from vtdata.importers.delimited import Table
from vtdata.importers.naming import terms
from vtdata.importers.options import Options
from vtdata.importers.take import Notes, Signal, Take

EPISODE = re.compile(r"(episode|ep|trial|demo|trajectory|traj)(_(id|index|idx|number|num|no))?")
WHOLE_SECONDS = re.compile(r"(.*?)(?:secs?)")
FRACTIONS = {"nsec": "ns", "nsecs": "ns", "nanosec": "ns", "usec": "us", "usecs": "us"}


def log_takes(
    origin: str, table: Table, options: Options, notes: Notes, alone: bool
) -> Iterator[Take]:
    """The table as a take. One that stands `alone` is cut where a column numbers episodes."""
    numbers, text = dict(table.numbers), dict(table.text)
    named = any(options.time in (x, split_unit(x)[0]) for x in table.dialect.names)
    fault = f"it has no column {options.time} among {', '.join(table.dialect.names)}"
    require(named or not (options.time and alone), fault)
    times = _pop_times(table, numbers, text, options, notes)
    everything: dict[str, np.ndarray | list[str | None]] = {**numbers, **text}
    labelling = (name for name in everything if EPISODE.fullmatch("_".join(terms(name))))
    label = options.episode or next(labelling, None)
    if label and label not in everything:
        raise unknown("column", label, everything)
    labels = np.array(everything[label] if label else [0], str)
    filled = np.where(np.isin(labels, ("nan", "None")), 0, np.arange(len(labels)))
    labels = labels[np.maximum.accumulate(filled)]  # it may be written only where it changes
    if not alone and len(set(labels)) > 1:
        notes.remark(label, "it changes within a log, which is not cut, as other files go with it")
        labels = labels[:1]
    cuts = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist(), None]
    for number in range(len(cuts) - 1):
        rows = slice(*cuts[number : number + 2])
        take = Take(f"{origin}:{labels[rows][0]}" if len(cuts) > 2 else origin)
        clock = None if times is None else times[rows]
        blank = {name: x[rows] for name, x in table.blank.items()}
        scalars = {name: x[rows] for name, x in numbers.items() if x.ndim == 1}
        take.signals = group_columns(scalars, clock, blank)
        for header, values in numbers.items():
            if values.ndim > 1:
                name, unit = split_unit(header)
                signal = Signal(values[rows], clock, unit=unit)
                if clock is not None and header in blank:
                    read = ~blank[header]
                    signal = replace(signal, values=values[rows][read], times=clock[read])
                take.add(name, signal)
        if "column_0" in take.signals and table.dialect.header:
            take.signals["column_0"].kind = "other"  # the row numbers that pandas and R write
        for name, cells in text.items():
            take.add_text(name, cells[rows])
        take.clocks = {} if clock is None else {"time": clock}
        yield take


def _pop_times(
    table: Table,
    numbers: dict[str, np.ndarray],
    text: dict[str, list[str | None]],
    options: Options,
    notes: Notes,
) -> np.ndarray | None:
    """The table's clock, whose columns are taken out of `numbers` or `text`."""
    ranks = {name: time_rank(name) for name in table.dialect.names if name in numbers | text}
    chosen = [name for name in ranks if options.time in (name, split_unit(name)[0])]
    for name in numbers if not chosen else ():  # ROS writes seconds and nanoseconds apart
        found = WHOLE_SECONDS.fullmatch(name)
        for ending, unit in FRACTIONS.items():
            if found and (fraction := found[1] + ending) in numbers:
                if rises(numbers[name] + numbers[fraction] * NANOSECONDS[unit] / 1e9):
                    whole = nanoseconds(numbers.pop(name), "seconds")
                    return whole + nanoseconds(numbers.pop(fraction), unit)
                ranks[name] = ranks[fraction] = 0
    if "column_0" in numbers and numbers["column_0"].min() > 9e8:
        ranks["column_0"] = 1  # it has no name, but is as large as times since 1970

    for name in chosen or sorted(filter(ranks.get, ranks), key=lambda name: -ranks[name]):
        if name in text:
            try:
                times = _moments(text[name], options.time_format)
            except ValueError as error:
                cure = "give time_format, such as '%d/%m/%Y %H:%M:%S.%f', or else rate=HZ"
                if chosen or options.time_format or (ranks[name] == 2 and not options.rate):
                    raise InputError(f"the column {name}: {error}; {cure}") from None
                continue
            if chosen or ranks[name] == 2 or rises(times):
                del text[name]
                return times
            continue
        values = numbers[name]
        if values.ndim > 1 or (not chosen and is_counter(values, name, options.time_unit)):
            continue
        certain = ranks[name] == 2 and (len(values) < 3 or np.ptp(values) != 0)  # or never set
        if chosen or certain or (rises(values) and not options.rate):
            del numbers[name]
            if not chosen and (ranks[name] < 2 or sum(map(bool, ranks.values())) > 1):
                notes.remark(name, "it is taken for the clock; give time=NAME for another")
            exact = values.dtype.kind == "i" or not np.abs(values).max() > 1e6
            digits = values if exact else table.digits[name].to_numpy(zero_copy_only=False)
            return nanoseconds(digits, name, options.time_unit)
    return None


def _moments(cells: list[str | None], format: str | None) -> np.ndarray:
    """Times in a given format, or dates with times as ISO 8601 writes them, or times of day."""
    if format:
        moments = (datetime.strptime(cell or "", format) for cell in cells)
        dated = (x.replace(year=max(x.year, 1970), tzinfo=x.tzinfo or UTC) for x in moments)
        cells = [x.isoformat() for x in dated]
    column = pc.replace_substring(pa.array(cells, pa.string()), ",", ".")
    column = pc.replace_substring_regex(column, r"^(\d:)", r"0\1")
    column = pc.replace_substring_regex(column, r"^(\d\d:)", r"1970-01-01 \1")
    require(not column.null_count, "it has an empty cell")
    zoned = re.search(r":.*(Z|[-+]\d\d:?\d\d)$", column[0].as_py())
    try:
        return column.cast(pa.timestamp("ns", "UTC" if zoned else None)).cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        raise ValueError(f"its times, from {cells[0]!r} on, are not ISO 8601") from None
