import numpy as np
import pytest

from vtdata.sim import make


def drop(offset, push):
    """How far above its seat a plug ends, when let go over the socket under a steady push."""
    task = make("plug")
    task.reset()
    sim, part = task.sim, task.sim.joint("part").qpos
    sim.mocap_quat[0, 2] = part[0, 3:] = 1, 0, 0, 0
    part[0, :3] = sim.mocap_pos[0, 2] + (offset, 0, 0.0191)
    for force in np.linspace(0, push, 20):
        sim.body("part").xfrc_applied[0, 2] = -force
        sim.step(nstep=3)
    return task.offset[0, 2]


def test_the_springs_stop_a_dropped_plug_and_give_way_to_a_push():
    assert 0.003 < drop(0, push=0) < 0.015
    assert drop(0, push=12) == pytest.approx(0, abs=0.0005)


def test_the_chamfer_leads_in_a_near_miss_but_not_a_wide_one():
    assert drop(0.0015, push=0) < 0.015
    assert drop(0.005, push=0) > 0.018
