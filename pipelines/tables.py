"""Tables in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate

# An underscore inside a word has no meaning in Markdown.
MARKUP = re.compile(r"[\\|*`\[\]<>&$~]|(?<![^\W_])_|_(?![^\W_])")


def printable(text: object) -> str:
    """Without the control characters by which a name could steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def terminal_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(map(printable, row)) for row in rows]
    return tabulate(cells, list(map(printable, header)), disable_numparse=True)


def markdown(text: object) -> str:
    """Markdown that shows the text as it is, also in a table's cell."""
    return MARKUP.sub(r"\\\g<0>", printable(text))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(map(markdown, row)) for row in rows]
    return tabulate(cells, list(map(markdown, header)), "github", disable_numparse=True)


def csv_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Numbers keep every digit, and None and NaN are empty."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in [header, *rows])
    return text.getvalue()


def _csv_cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return "" if value != value else value
    text = printable(value)
    # A spreadsheet would run it as a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
