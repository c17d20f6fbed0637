"""Where taxel pads go on robosuite's grippers."""

from typing import Any

import mujoco
import numpy as np

from vtdata.sim.touch import Pad

SIDES = ("left", "right")


def finger_pads(env: Any) -> dict[str, Pad]:
    """Pads by stream name, for each gripper whose two fingers each have a box for a pad."""
    model, data = env.sim.model._model, env.sim.data._data
    mujoco.mj_kinematics(model, data)
    grippers = [gripper for robot in env.robots for gripper in robot.gripper.values()]
    pads = {}
    for number, gripper in enumerate(grippers):
        names = [gripper.important_geoms.get(f"{side}_fingerpad", []) for side in SIDES]
        if any(len(n) != 1 or model.geom(n[0]).type[0] != mujoco.mjtGeom.mjGEOM_BOX for n in names):
            continue
        [left], [right] = names
        pointing = data.site(gripper.important_sites["grip_site"]).xmat[2::3]
        for side, own, other in zip(SIDES, (left, right), (right, left), strict=True):
            facing = data.geom(other).xpos - data.geom(own).xpos
            # The Robotiq's pad stands only a third of a millimetre proud of its fingertip.
            tips = [n for n in gripper.important_geoms[f"{side}_finger"] if "fingertip" in n]
            normal, along = (_nearest_axis(model, data, own, way) for way in (facing, pointing))
            name = f"touch_{side}_{number}" if len(grippers) > 1 else f"touch_{side}"
            pads[name] = Pad((own, *tips), normal, along)
    return pads


def _nearest_axis(
    model: mujoco.MjModel, data: mujoco.MjData, geom: str, direction: np.ndarray
) -> list[float]:
    """The axis of a geom that is nearest to a direction in the world, in its body's frame."""
    axes = data.geom(geom).xmat.reshape(3, 3).T
    axes = np.vstack([axes, -axes])
    body = data.xmat[model.geom(geom).bodyid[0]].reshape(3, 3)
    return (axes[np.argmax(axes @ direction)] @ body).round(9).tolist()
