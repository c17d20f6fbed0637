"""Sharded multimodal datasets, and what produces them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vtdata.dataset import Dataset, open
from vtdata.episode import Episode
from vtdata.errors import InputError
from vtdata.schema import ActionMeaning, Schema, Stream
from vtdata.window import Window
from vtdata.writer import Writer

if TYPE_CHECKING:
    from vtdata import sim
    from vtdata.datamodule import DataModule
    from vtdata.mix import Mix
    from vtdata.recorder import Recorder
    from vtdata.steps import Steps

__all__ = [
    "ActionMeaning",
    "DataModule",
    "Dataset",
    "Episode",
    "InputError",
    "Mix",
    "Recorder",
    "Schema",
    "Steps",
    "Stream",
    "Window",
    "Writer",
    "open",
    "sim",
]


def __getattr__(name: str) -> Any:
    """Import what needs heavy libraries on first use."""
    if name == "sim":
        return import_module("vtdata.sim")
    if name in ("DataModule", "Mix", "Recorder", "Steps"):
        return getattr(import_module(f"vtdata.{name.lower()}"), name)
    raise AttributeError(f"module 'vtdata' has no attribute {name!r}")
