"""What robosuite 1.5.1 and gymnasium-robotics 1.4 need in order to run on mujoco 4.2."""

import logging
import os
import sys
from functools import cache
from importlib import import_module
from types import ModuleType, SimpleNamespace
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from vtdata.errors import import_extra


@cache
def bridge_joint_types() -> None:
    """Let a joint type equal a numpy integer, as both libraries assert that it does."""
    equals = mujoco.mjtJoint.__eq__
    mujoco.mjtJoint.__eq__ = lambda kind, other: (
        int(kind) == int(other) if isinstance(other, np.integer) else equals(kind, other)
    )


@cache
def import_robosuite() -> ModuleType:
    """robosuite, bridged, without its banners, and with no need of a GL library."""
    bridge_joint_types()
    logger, backend = logging.getLogger("robosuite_logs"), os.environ.get("MUJOCO_GL")
    logger.addFilter(_is_error)
    try:
        import_module("cv2")
    except ImportError:  # it links libGL, and robosuite uses it only to open a window
        sys.modules["cv2"] = ModuleType("cv2")
    try:
        robosuite = import_extra("robosuite", "robosuite")
    finally:
        if not hasattr(sys.modules["cv2"], "__file__"):
            del sys.modules["cv2"]
        logger.removeFilter(_is_error)
    logger.setLevel(logging.WARNING)
    logger.addFilter(_Once())

    # The import asks for EGL, which child processes would then need in order to import mujoco.
    os.environ.pop("MUJOCO_GL", None)
    if backend is not None:
        os.environ["MUJOCO_GL"] = backend

    # Controllers call mj_fullM(model, out, data.qM), which is now mj_fullM(model, data, out).
    robosuite.utils.binding_utils.MjData.qM = property(lambda data: data._data)
    robosuite.controllers.parts.controller.mujoco = SimpleNamespace(
        mj_fullM=lambda model, out, data: mujoco.mj_fullM(model, data, out)
    )
    return robosuite


def disable_multiccd(scene: Element) -> None:
    """robosuite's grippers were tuned without it, and with it the Robotiq 85 drops things."""
    SubElement(SubElement(scene, "option"), "flag", multiccd="disable")


class _Once(logging.Filter):
    """Some robots warn at every reset."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        fresh = record.getMessage() not in self._seen
        self._seen.add(record.getMessage())
        return fresh


def _is_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR
