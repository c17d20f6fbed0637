"""Writes datasets in other tools' formats."""

from vtdata.export.lerobot import export_lerobot

__all__ = ["export_lerobot"]
