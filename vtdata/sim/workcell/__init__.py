"""M²-ResiPolicy's rig: a UR5e with a gripper, two cameras, two gels and an impedance controller."""

from vtdata.sim.workcell.bench import OPEN, PADS, Rig, Sight, workbench
from vtdata.sim.workcell.cell import Workcell
from vtdata.sim.workcell.script import Script

__all__ = ["OPEN", "PADS", "Rig", "Script", "Sight", "Workcell", "workbench"]
