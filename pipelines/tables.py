"""Tables in which users' text stays text."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate


def printable(text: object) -> str:
    """Without the control characters by which a name could steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def terminal_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(map(printable, row)) for row in rows]
    return tabulate(cells, list(map(printable, header)), disable_numparse=True)
