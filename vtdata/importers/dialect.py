"""Works out how a text table is written, from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, takewhile

from vtdata.errors import require
from vtdata.importers.naming import numbered

SAMPLE, RUN = 150, 24  # lines
COMMENT = r"[ \t]*(?:#(?!\d|N/A|[A-Z/0]+[!?])|%|//)"  # but not a spreadsheet's #DIV/0!
UNSIGNED = r"(?:\d+(?:[.,]\d{3})*(?:[.,]\d+|\.)?|[.,]\d+)(?:[eE][-+]?\d+)?"
NUMBER = rf"[-+−]?{UNSIGNED}|{UNSIGNED}-"
MOMENT = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?"
LIST = r"[\[(][-+\deE.,;\s\[\]naif]*\d[-+\deE.,;\s\[\]naif]*[\])]"
MISSING = ("nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "?")
VALUE = re.compile(rf"{NUMBER}|{MOMENT}|{LIST}|[-+]?inf(?:inity)?|true|false", re.IGNORECASE)
UNIT = re.compile(
    r"[\[(].*[\])]|-?|[mµμunkc]?(?:s|sec|m|N|N[ .·*]?m|Pa|V|A|Hz|g|rad|deg|°C?|%)(?:/s\^?[2²]?)?"
)
CURE = "to name the columns yourself, give columns=[t,fx,...]"
Row = list[str]


@dataclass(frozen=True)
class Dialect:
    """How a table is written.

    Attributes:
        separator: A space stands for any run of blanks.
        start: The number of lines before the data.
        spare: What the header names beyond the rows' last cell.
    """

    separator: str
    names: list[str]
    start: int
    header: str | None
    preamble: list[str]
    spare: list[str]


def sniff(lines: list[str], columns: list[str] | None = None) -> Dialect | None:
    """None if the lines hold no table of numbers."""
    lines = _unwrapped(_enough(lines))
    plain = [line for line in lines if line.strip() and not re.match(COMMENT, line)]
    separator = max(",\t;| ", key=lambda x: _fit(plain, x))
    rows = {i: cells(line, separator) for i, line in enumerate(lines)}
    rows = {i: row for i, row in rows.items() if any(row)}
    body = {i: row for i, row in rows.items() if not re.match(COMMENT, lines[i])}
    valued = [row for row in body.values() if any(map(is_value, row))]
    keys = [found[1] for i in body if (found := re.match(r"\s*([^\W\d][\w ]*)[:=] ", lines[i]))]
    if not valued or (len(set(keys)) > 1 and len(keys) > 0.8 * len(body)):
        return None  # settings, as in `mass: 0.5`
    widths = Counter(map(len, valued[-7:]))  # settings above a short table may outnumber its rows
    width = max(widths, key=lambda n: (widths[n], n))
    late = [row for row in valued if len(row) == width]
    late = late[len(late) // 2 :]
    numeric = [
        i
        for i, column in enumerate(zip(*late, strict=True))
        if sum(map(is_value, column)) > sum(map(_is_text, column))
    ]
    unfilled = takewhile(lambda i: not any(row[i] for row in late), range(width))
    wordless = [*unfilled, *numeric]  # LabVIEW writes its settings' names above an empty column

    def is_data(row: Row) -> bool:
        return (
            len(row) == width
            and any(map(is_value, row))
            and not any(_is_text(row[i]) for i in wordless)
        )

    fits = [i for i, row in body.items() if is_data(row)]
    if not numeric or not fits or len(fits) < sum(i >= fits[0] for i in body) / 2 - 2:
        return None
    start = fits[0]
    headed = separator != " " and any(i < start for i in body)
    if 2 * len(numeric) <= width and len(fits) < 5 and not headed:
        return None  # prose with a number in it
    if len(fits) > 1 and start == min(rows) and _is_numbering(body[start], body[fits[1]]):
        start = fits[1]
    above = {i: _names(lines[i], separator) for i in rows if i < start}
    used = max(i + 1 for row in late for i, cell in enumerate(row) if cell)  # rows may end in ","
    if columns:
        fault = f"columns has {len(columns)} names, but the rows have {used} cells"
        require(used <= len(columns) <= width, fault)
    at, names = ([], columns) if columns else _header(above, range(used, width + 1), lines)
    spare = list(filter(None, names[width:]))
    fault = f"the header has {len(names)} words, but the rows have {width} cells; {CURE}"
    require(not spare or separator != " ", fault)
    unique: list[str] = []
    for i, name in enumerate([*names, *[""] * width][:width]):
        unique.append(numbered(name or f"column_{i}", unique))
    preamble = [lines[i].strip() for i in above if i not in at]
    return Dialect(separator, unique, start, lines[at[0]] if at else None, preamble, spare)


def cells(line: str, separator: str) -> Row:
    line = " ".join(line.split()) if separator == " " else line
    return [x.strip() for x in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def is_value(cell: str) -> bool:
    return VALUE.fullmatch(cell) is not None


def _enough(lines: list[str]) -> list[str]:
    """Up to the first long run of lines that begin with a number: more would show nothing new."""
    starts = "".join("n" if re.match(r"\s*[-+]?\d", line) else " " for line in lines)
    run = starts.find("n" * RUN)
    return lines if run < 0 else lines[: run + RUN]


def _unwrapped(lines: list[str]) -> list[str]:
    """A quoted cell's later lines join its first, and leave empty ones that keep the count."""
    joined, start = list(lines), None
    for i, line in enumerate(lines):
        if line.count('"') % 2 and start is not None:
            joined[start : i + 1] = " ".join(lines[start : i + 1]), *[""] * (i - start)
            start = None
        elif line.count('"') % 2 and re.search(r'(^|[,;|\s])"', line):
            start = i
    return joined


def _is_text(cell: str) -> bool:
    return bool(cell) and not is_value(cell) and cell.lower() not in MISSING


def _is_numbering(row: Row, below: Row) -> bool:
    """Whether a row is the 0, 1, 2... that pandas heads unnamed columns with."""
    if not row[0]:
        return row[1:] == [*map(str, range(len(row) - 1))] and below[0] == "0"
    unlike = len(row) > 4 or (len(row) > 2 and "." in "".join(below))
    return unlike and row == [*map(str, range(len(row)))]


def _fit(lines: list[str], separator: str) -> tuple[int, int, bool]:
    """The right separator leaves most digits in values, and rows that the header has names for."""
    rows = [cells(line, separator) for line in lines[len(lines) // 2 :][-30:]]
    values = [list(filter(is_value, row)) for row in rows]
    digits = sum(sum(map(str.isdigit, cell)) for row in values for cell in row if ":" not in cell)
    widths = Counter(len(row) for row, found in zip(rows, values, strict=True) if found)
    width, count = (widths.most_common(1) or [(0, 0)])[0]
    header = list(takewhile(re.compile(r"[^\W\d]").search, lines))[-1:]
    return digits, count, all(len(cells(line, separator)) >= width for line in header)


def _names(line: str, separator: str) -> Row:
    """A line's cells as names, also where it is a comment."""
    line = re.sub(f"^{COMMENT}+ *", "", line)
    return cells(re.sub(r"(?<=\w)\s+(?=[\[(])", "", line) if separator == " " else line, separator)


def _header(above: dict[int, Row], widths: range, lines: list[str]) -> tuple[list[int], Row]:
    """The lines that name the columns and their units, and those names."""
    worded = [i for i, row in above.items() if any(re.search(r"\w", cell) for cell in row)]
    for earlier, i in reversed(list(pairwise([None, *worded]))):
        assert i is not None
        row, commented = above[i], re.match(COMMENT, lines[i]) is not None
        if (
            earlier is not None
            and len(above[earlier]) == len(row)
            and all(map(UNIT.fullmatch, row))
        ):
            pairs = zip(above[earlier], (unit.strip("[]()-") for unit in row), strict=True)
            return [earlier, i], [f"{name} ({unit})" if unit else name for name, unit in pairs]
        filled = [place for place, cell in enumerate(row) if cell]
        longest = filled[-1] < widths[-1] or (not commented and widths[-1] > 1)
        if len(row) >= widths.start and longest and 2 * len(filled) >= widths.start:
            if not any(re.fullmatch(r"[-+]?\d*[.,]\d+", cell) for cell in row):
                return [i], row
            require(commented, f"line {i + 1} is neither a header nor a row of numbers; {CURE}")
        require(
            commented or len(filled) < 2,
            f"line {i + 1} has {len(row)} cells, but the rows below have {widths[-1]}; {CURE}",
        )
    return [], []
