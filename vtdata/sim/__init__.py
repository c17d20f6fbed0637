"""Simulated tasks, each a batched TorchRL environment."""

from typing import Any

from vtdata.errors import unknown
from vtdata.sim.adapters.gymnasium import Gymnasium
from vtdata.sim.adapters.likeness import View
from vtdata.sim.adapters.robosuite import Robosuite
from vtdata.sim.mujoco_task import MujocoTask
from vtdata.sim.rollout import RandomWalk, play
from vtdata.sim.task import Task, TaskFactory
from vtdata.sim.tasks.assembly import Assembly
from vtdata.sim.tasks.catch import Catch
from vtdata.sim.tasks.chip import Chip
from vtdata.sim.tasks.door import Door
from vtdata.sim.tasks.drawer import Drawer
from vtdata.sim.tasks.insertion import Insertion
from vtdata.sim.tasks.lift import Lift
from vtdata.sim.tasks.peg import Peg
from vtdata.sim.tasks.plug import Plug
from vtdata.sim.tasks.push import Push
from vtdata.sim.tasks.pusht import PushT
from vtdata.sim.tasks.shadow import Block, Egg, Pen
from vtdata.sim.tasks.spin import Spin
from vtdata.sim.tasks.two_arm_lift import TwoArmLift
from vtdata.sim.tasks.wipe import Wipe
from vtdata.sim.workcell import Workcell

__all__ = [
    "TASKS",
    "Assembly",
    "Block",
    "Catch",
    "Chip",
    "Door",
    "Drawer",
    "Egg",
    "Gymnasium",
    "Insertion",
    "Lift",
    "MujocoTask",
    "Peg",
    "Pen",
    "Plug",
    "Push",
    "PushT",
    "RandomWalk",
    "Robosuite",
    "Spin",
    "Task",
    "TaskFactory",
    "TwoArmLift",
    "View",
    "Wipe",
    "Workcell",
    "make",
    "play",
]

TASKS: dict[str, TaskFactory] = {
    "peg": Peg,
    "push": Push,
    "drawer": Drawer,
    "insertion": Insertion,
    "pen": Pen,
    "block": Block,
    "egg": Egg,
    "door": Door,
    "lift": Lift,
    "two_arm_lift": TwoArmLift,
    "catch": Catch,
    "spin": Spin,
    "chip": Chip,
    "wipe": Wipe,
    "pusht": PushT,
    "plug": Plug,
    "assembly": Assembly,
}


def make(name: str, num_envs: int = 1, seed: int = 0, **options: Any) -> Task:
    """The task called `name`. `options` go to its class."""
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    task = TASKS[name](num_envs, **options)
    task.reseed(seed)
    return task
