"""Arrow columns as signals."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vtdata.importers.arrays import Rows, add_rows, is_pickle
from vtdata.importers.sources import PICKLED, within
from vtdata.importers.take import Notes, Pictures, Signal, Take
from vtdata.stills import is_image_file

LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def add_column(take: Take, name: str, column: pa.Array, folder: Path, notes: Notes) -> None:
    """Add a column as a signal or as text, or say why it is left out."""
    column = _plain(column)
    kind = column.type
    if column.null_count == len(column):
        notes.leave_out(name, "it is empty")
    elif pa.types.is_struct(kind) and "bytes" in kind.names:  # how `datasets` stores a picture
        take.signals[name] = Signal(Pictures(len(column), lambda: _files(column, folder)))
    elif pa.types.is_struct(kind):
        for field, values in zip(kind.names, column.flatten(), strict=True):
            add_column(take, f"{name}.{field}", values, folder, notes)
    elif pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        first = column.drop_null()[0].as_py()
        if is_image_file(first) and not column.null_count:
            take.signals[name] = Signal(Pictures(len(column), lambda: (x.as_py() for x in column)))
        else:
            notes.leave_out(name, PICKLED if is_pickle(first) else "it holds bytes of unknown form")
    elif (values := _numbers(column)) is not None:
        add_rows(take, name, Rows(values), (0, len(values)), notes)
    elif "string" in str(kind):
        take.add_text(name, [x if x is None else str(x) for x in column.to_pylist()])
    else:
        cause = "differ in length" if isinstance(kind, LISTS) else f"are {kind}, not numbers"
        notes.leave_out(name, f"its readings {cause}")


def _plain(column: pa.Array) -> pa.Array:
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    return column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column


def _numbers(column: pa.Array) -> np.ndarray | None:
    """Nested lists as one array, in which what is null is NaN. None if they do not form one."""
    column = _plain(column)
    if isinstance(column.type, LISTS):
        lengths = pc.list_value_length(column).drop_null().unique()
        inner = _numbers(column.flatten()) if len(lengths) == 1 else None
        if inner is None:
            return None
        present = inner.reshape(
            len(column) - column.null_count, lengths[0].as_py(), *inner.shape[1:]
        )
        if not column.null_count:
            return present
        values = np.full((len(column), *present.shape[1:]), np.nan, np.result_type(inner, "f4"))
        values[column.is_valid().to_numpy(zero_copy_only=False)] = present
        return values
    if pa.types.is_boolean(column.type) and column.null_count:
        column = column.cast(pa.float32())
    if not any(
        x(column.type) for x in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    ):
        return None
    return column.to_numpy(zero_copy_only=False)


def _files(column: pa.Array, folder: Path) -> Iterator[bytes | Path]:
    for cell in column:
        picture = cell.as_py() or {}
        yield picture.get("bytes") or (
            within(folder, picture["path"]) if picture.get("path") else b""
        )
