"""Makes signals of a table's columns."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vtdata.errors import InputError, require
from vtdata.importers.clocks import is_counter, nanoseconds, runs_backwards, time_rank
from vtdata.importers.columns import group_columns, split_unit
from vtdata.importers.delimited import Table
from vtdata.importers.naming import words
from vtdata.importers.options import Options
from vtdata.importers.take import Signal, Take

EPISODE = re.compile(r"(episode|trial|demo|trajectory)(_(id|index|idx|number|no))?")
WHOLE_SECONDS = re.compile(r"(.*?)(?:secs?)")


def log_takes(origin: str, table: Table, options: Options, alone: bool) -> Iterator[Take]:
    """The table as a take. One that stands `alone` is cut where a column numbers episodes."""
    numbers, text = dict(table.numbers), dict(table.text)
    named = any(options.time in (x, split_unit(x)[0]) for x in table.dialect.names)
    fault = f"it has no column {options.time} among {', '.join(table.dialect.names)}"
    require(named or not (options.time and alone), fault)
    times = _pop_times(table, numbers, text, options)
    everything: dict[str, np.ndarray | list[str | None]] = {**numbers, **text}
    label = next((name for name in everything if EPISODE.fullmatch("_".join(words(name)))), None)
    labels = np.array(everything[label] if label and alone else [0], str)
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
                take.signals[name] = signal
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
) -> np.ndarray | None:
    """The table's clock, whose columns are taken out of `numbers` or `text`."""
    ranks = {name: time_rank(name) for name in table.dialect.names if name in numbers | text}
    chosen = [name for name in ranks if options.time in (name, split_unit(name)[0])]
    for name in numbers if not chosen else ():  # ROS writes seconds and nanoseconds apart
        found = WHOLE_SECONDS.fullmatch(name)
        endings = ("nsec", "nsecs", "nanosec") if found else ()
        for fraction in {found[1] + ending for ending in endings if found} & numbers.keys():
            whole = nanoseconds(numbers.pop(name), name, "s")
            return whole + nanoseconds(numbers.pop(fraction), fraction, "ns")

    for name in chosen or sorted(filter(ranks.get, ranks), key=lambda name: -ranks[name]):
        if name in text:
            times = _moments(text[name], name)
            del text[name]
            return times
        values = numbers[name]
        certain = bool(chosen) or ranks[name] == 2
        if values.ndim > 1 or (not chosen and is_counter(values, name, options.time_unit)):
            continue
        if certain or (values[-1] > values[0] and runs_backwards(values * 1e9) is None):
            del numbers[name]
            exact = values.dtype.kind == "i" or not np.abs(values).max() > 1e6
            digits = values if exact else table.digits[name].to_numpy(zero_copy_only=False)
            return nanoseconds(digits, name, options.time_unit)
    return None


def _moments(cells: list[str | None], name: str) -> np.ndarray:
    """Dates with times as ISO 8601 writes them, or times of day."""
    column = pc.replace_substring(pa.array(cells, pa.string()), ",", ".")
    column = pc.replace_substring_regex(column, r"^(\d:)", r"0\1")
    column = pc.replace_substring_regex(column, r"^(\d\d:)", r"1970-01-01 \1")
    require(not column.null_count, f"the column {name} has an empty cell")
    zoned = re.search(r":.*(Z|[-+]\d\d:?\d\d)$", column[0].as_py())
    try:
        return column.cast(pa.timestamp("ns", "UTC" if zoned else None)).cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid as error:
        raise InputError(
            f"the column {name} is neither numbers nor times like 2025-01-31 12:00:00.5: {error}"
        ) from None
