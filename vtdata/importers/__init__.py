"""Turns recordings in other formats into datasets. Each format has a module with a `read`."""

from vtdata.importers.conversion import FORMATS, Format, convert
from vtdata.importers.options import Options

__all__ = ["FORMATS", "Format", "Options", "convert"]
