"""Turns recordings in other formats into datasets. Each format has a module with a `read`."""

from typing import TYPE_CHECKING

from vtdata.importers.conversion import FORMATS, Format, convert
from vtdata.importers.options import Options

if TYPE_CHECKING:  # they load on demand, and these lines put their code into a stage's key
    from vtdata.importers import hdf5, lerobot, rosbag, table, zarr

__all__ = ["FORMATS", "Format", "Options", "convert", "hdf5", "lerobot", "rosbag", "table", "zarr"]
