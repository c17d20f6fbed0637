import numpy as np
import pytest

from vtdata.sim import make


@pytest.mark.parametrize(
    ("offset", "yaw", "stacked"),
    [(0, 0, True), (0.002, 0, True), (0, 0.05, True), (0.012, 0, False), (0, 0.7, False)],
)
def test_a_block_dropped_near_the_mortise_seats_within_the_clearance_and_otherwise_not(
    offset, yaw, stacked
):
    task = make("assembly")
    task.reset()
    sim, part = task.sim, task.sim.joint("part").qpos
    sim.mocap_quat[0, 2] = 1, 0, 0, 0
    part[0] = *sim.mocap_pos[0, 2] + (offset, 0, 0.0101), np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
    sim.step(nstep=150)
    assert task.progress()[0, 2] == stacked
    assert (np.abs(task.offset[0]).max() < 0.0007) == stacked
