"""Networks, the LightningModules that train them, and the artifacts that they become."""

from modules.artifact import load, save
from modules.part import Part

__all__ = ["Part", "load", "save"]
