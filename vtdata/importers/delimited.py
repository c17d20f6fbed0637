"""Reads a text table as people and loggers save them."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from vtdata.errors import InputError
from vtdata.importers.dialect import (
    COMMENT,
    LIST,
    MISSING,
    NUMBER,
    SAMPLE,
    Dialect,
    cells,
    is_value,
    sniff,
)
from vtdata.importers.options import Options

THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:%s\d{3})+"


@dataclass
class Table:
    """Columns by header.

    Attributes:
        numbers: Those of numbers, in which an empty cell is NaN. Cells may be vectors.
        digits: Those same numbers as they were written, with a point for the decimal mark.
        blank: Which of a column's cells are empty, if any is.
        text: The other columns.
        skipped: Lines that are no part of the table.
    """

    dialect: Dialect
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    digits: dict[str, pa.Array] = field(default_factory=dict)
    blank: dict[str, np.ndarray] = field(default_factory=dict)
    text: dict[str, list[str | None]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def headers(path: Path, options: Options) -> list[str] | None:
    """A table's column names from its start alone, or None if it is no table."""
    with path.open("rb") as file:
        start = file.read(2**16)
    lines = _text(start).split("\n")
    dialect = sniff(lines[: len(lines) - (len(start) == 2**16) or 1][:SAMPLE], options.columns)
    return dialect.names if dialect else None


def read_table(path: Path, options: Options) -> Table | None:
    """None if the file holds no table of numbers."""
    text = _text(path.read_bytes())
    dialect = sniff(text.split("\n", SAMPLE)[:SAMPLE], options.columns)
    if dialect is None:
        return None
    table = Table(dialect)
    columns = _columns(text, table)
    plain = {name: _floats(column) for name, column in columns.items()}
    others = [column for name, column in columns.items() if plain[name] is None]
    decimal = options.decimal or _decimal_mark(others, text)
    for name, column in columns.items():
        numbers = plain[name] if decimal == "." else None
        if numbers is None:
            column = _tidied(column, decimal)
            numbers = _floats(column)
        if column.null_count == len(column):
            continue
        if numbers is None:
            numbers = _vectors(column)
        if numbers is None:
            _require_text(columns[name], column, name, text)
            table.text[name] = columns[name].to_pylist()
            continue
        table.numbers[name], table.digits[name] = numbers, column
        if column.null_count:
            table.blank[name] = column.is_null().to_numpy(zero_copy_only=False)
    return table


def _text(content: bytes) -> str:
    candidates = ["ascii", "utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_bytes(content, threshold=2, cp_isolation=candidates).best()
    return str(text or "").rstrip("\0").replace("\r\n", "\n").replace("\r", "\n")


def _columns(text: str, table: Table) -> dict[str, pa.Array]:
    """Each column's cells as trimmed text, or null where they are empty."""
    dialect = table.dialect
    body = "\n" + text.split("\n", dialect.start)[-1]
    if dialect.header:  # a logger that starts again writes it again
        body = body.replace(f"\n{dialect.header}\n", "\n")
    if any(mark in body for mark in ("\n#", "\n%", "\n//", "\n ")):
        body = re.sub(f"\n{COMMENT}.*", "", body)
    if dialect.separator == " " and any(gap in body for gap in ("  ", "\t", " \n", "\n ")):
        body = "\n".join(" ".join(line.split()) for line in body.split("\n"))
    elif f'{dialect.separator} "' in body:
        body = body.replace(f'{dialect.separator} "', f'{dialect.separator}"')
    unfinished, faults = body.rpartition("\n")[2], []

    def misfit(row: pyarrow.csv.InvalidRow) -> str:
        cut_short = row.text == unfinished and row.actual_columns < row.expected_columns
        if not cut_short and any(map(is_value, cells(row.text, dialect.separator))):
            faults.append(row)
            return "error"
        table.skipped += [row.text] if row.text.strip(f" \t{dialect.separator}") else []
        return "skip"

    try:
        read = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(
                column_names=dialect.names, use_threads=False, block_size=2**24
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                newlines_in_values='"' in body,
                invalid_row_handler=misfit,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(dialect.names, pa.large_string())
            ),
        )
    except pa.ArrowInvalid as error:
        if not faults:
            raise InputError(str(error)) from None
        row = faults[0]
        raise InputError(
            f"{_line_of(row.text, text)} has {row.actual_columns} cells, "
            f"but the other rows have {row.expected_columns}"
        ) from None
    trimmed = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in read.columns]
    filled = [pc.binary_length(column).to_numpy() > 0 for column in trimmed]
    used = np.any(filled, axis=0)
    return {
        name: column if full.all() else pc.if_else(full, column, None).filter(used)
        for name, column, full in zip(dialect.names, trimmed, filled, strict=True)
    }


def _floats(column: pa.Array) -> np.ndarray | None:
    """As float64, unless only int64 holds them exactly."""
    for kind in (pa.float64(), pa.bool_()):
        try:
            column.slice(0, 50).cast(kind)  # failing on a whole column takes long
            numbers = column.cast(kind)
            if kind == pa.bool_() and column.null_count:
                numbers = numbers.cast(pa.float64())
            values = numbers.to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
        if (np.abs(values) > 2**53).any() and _matching(column, r"-?\d{1,19}").all():
            with suppress(pa.ArrowInvalid):
                return column.cast(pa.int64()).to_numpy(zero_copy_only=False)
        return values
    return None


def _decimal_mark(columns: list[pa.Array], text: str) -> str:
    """A comma is the decimal mark if any number shows that it cannot be grouping thousands."""
    doubtful = None
    for column in columns:
        numbers = _matching(column, NUMBER)
        if numbers.sum() <= (len(column) - column.null_count) / 2:
            continue
        commas = numbers & _matching(column, ".*,.*")
        if (commas & ~_matching(column, THOUSANDS % "," + r"(?:\.\d*)?")).any():
            return ","
        if _matching(column, THOUSANDS % "," + r"\.\d*").any():
            return "."
        doubtful = column[int(commas.argmax())].as_py() if commas.any() else doubtful
    if doubtful:
        raise InputError(
            f"{_line_of(doubtful, text)}: the comma of {doubtful} may mark decimals or thousands; "
            "give decimal=, or decimal=."
        )
    return "."


def _tidied(column: pa.Array, decimal: str) -> pa.Array:
    """With NaN for what stands for no value, and with numbers as Python writes them."""
    column = pc.replace_substring(column, "−", "-")
    column = pc.if_else(pc.is_in(pc.utf8_lower(column), pa.array(MISSING)), "nan", column)
    for negative in (r"^\((\d+(?:[.,]\d+)?)\)$", r"^(\d[\d.,]*)-$"):  # as ledgers write them
        column = pc.replace_substring_regex(column, negative, r"-\1")
    group, mark = (r"\.", ",") if decimal == "," else (",", r"\.")
    spacer = f"{group}|[ '’\u00a0\u202f]"
    grouped = _matching(column, THOUSANDS % f"(?:{spacer})" + rf"(?:{mark}\d*)?")
    # Among decimal commas, a column in which a point cannot group thousands has decimal points.
    if grouped.any() and not (decimal == "," and (_matching(column, r".*\..*") & ~grouped).any()):
        column = pc.if_else(grouped, pc.replace_substring_regex(column, spacer, ""), column)
    if decimal == ",":
        pointed = pc.replace_substring(column, ",", ".")
        column = pc.if_else(_matching(column, NUMBER), pointed, column)
    return column


def _vectors(column: pa.Array) -> np.ndarray | None:
    """Cells like `[0.1, 0.2]`, which is how pandas writes a column of arrays."""
    present = column.is_valid().to_numpy(zero_copy_only=False)
    if not _matching(column, LIST)[present].all():
        return None
    spaced = pc.replace_substring_regex(column.drop_null(), r"[\[\](),;]", " ")
    items = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(spaced))
    numbers = _floats(items.flatten())
    if numbers is None or len(pc.list_value_length(items).unique()) > 1:
        return None
    values = np.full((len(column), len(numbers) // len(items)), np.nan)
    values[present] = numbers.reshape(len(items), -1)
    return values


def _require_text(written: pa.Array, tidied: pa.Array, name: str, text: str) -> None:
    """A column of mostly numbers must not pass for text."""
    plain = _matching(tidied, r"(?i)[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf|infinity)")
    present = tidied.is_valid().to_numpy(zero_copy_only=False)
    numbers = _matching(written, NUMBER)
    # The ends of a list that has no quotes around it, or a row that ends in another separator.
    marred = _matching(written, rf"(?:[\d.\s]*[\[(]\s*(?:{NUMBER}))|(?:{NUMBER})\s*[\]);]")
    if (plain | numbers | marred).sum() > present.sum() / 2 and (numbers | marred).any():
        cell = written[int((present & ~plain).argmax())].as_py()
        raise InputError(f"{_line_of(cell, text)}: {cell!r} in the column {name} is not a number")


def _matching(column: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(column, f"^(?:{pattern})$").fill_null(False)
    return found.to_numpy(zero_copy_only=False)


def _line_of(part: str, text: str) -> str:
    pattern = r"\s+".join(map(re.escape, part.split()))
    found = re.search(rf"(?<![\w.]){pattern}(?![\w.])", text)
    return f"line {text.count(chr(10), 0, found.start()) + 1}" if found else f"the row {part!r}"
