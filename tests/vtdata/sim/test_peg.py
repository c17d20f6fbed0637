import mujoco
import numpy as np
import pytest
import torch

from vtdata.sim import make
from vtdata.sim.panda import STIFFNESS
from vtdata.sim.tasks.peg import HOLE_DEPTH, STRIDE


def drive(task, offset, steps=25):
    """Steer each tip towards its hole's pose plus `offset`, and return the last step."""
    for _ in range(steps):
        action = ((task.hole + offset - task.arm.pose) / STRIDE).clip(-1, 1)
        step = task.step(task.fake_tensordict().set("action", torch.from_numpy(action)))
    return step["next"]


def started(num_envs, **options):
    task = make("peg", num_envs, max_steps=999, **options)
    task.reset()
    return task


def test_holes_fill_a_15_cm_box_and_an_80_degree_span():
    spans = np.ptp(started(500).hole, axis=0)
    assert spans == pytest.approx([0.15, 0.15, 0, np.radians(80)], rel=0.02)


def test_the_arm_has_a_pandas_kinematics():
    model = make("peg").sim.model
    data = mujoco.MjData(model)
    data.qpos = [0, -np.pi / 4, 0, -3 * np.pi / 4, 0, np.pi / 2, np.pi / 4]  # Franka's ready pose
    mujoco.mj_kinematics(model, data)
    assert data.site("wrist").xpos == pytest.approx([0.307, 0, 0.590], abs=1e-3)


def test_each_side_of_a_centred_peg_has_2_mm_of_clearance():
    task = started(1)
    drive(task, [0, 0, 0.04, 0])
    drive(task, [0, 0, 0.01, 0])
    model, data = task.sim.model, task.sim.get_data(0)
    mujoco.mj_forward(model, data)
    peg, walls = model.body("tool").geomadr[0], model.body("block").geomadr[0] + np.arange(3)
    gaps = [mujoco.mj_geomDistance(model, data, peg, wall, 0.1, None) for wall in walls]
    assert gaps == pytest.approx([0.002] * 3, abs=1e-4)


@pytest.mark.parametrize("miss", [(0.008, 0, 0, 0), (0, -0.008, 0, 0), (0, 0, 0, 0.2)])
def test_a_misaligned_peg_rests_on_the_block_and_the_wrist_feels_it(miss):
    task = started(8)
    drive(task, np.add(miss, [0, 0, 0.04, 0]))
    step = drive(task, np.add(miss, [0, 0, -0.05, 0]), steps=15)
    assert not step["terminated"].any()
    assert task.arm.pose[:, 2] == pytest.approx(HOLE_DEPTH, abs=1e-3)
    push = STIFFNESS[2] * STRIDE[2] - 0.1 * 9.81
    assert step["wrench"][:, -1, 2].numpy() == pytest.approx(-push, rel=0.1)


def test_the_walls_hold_a_peg_that_is_pushed_sideways():
    task = started(8)
    drive(task, [0, 0, 0.04, 0])
    drive(task, [0, 0, 0.01, 0])
    step = drive(task, [0.05, 0, 0.01, 0])
    assert np.abs(task.arm.pose - task.hole)[:, :2].max() < 0.005
    assert (step["wrench"][:, -1, :2].norm(dim=-1) > 30).all()


@pytest.mark.parametrize("friction", [0.1, 0.3])
def test_a_peg_dragged_over_the_block_feels_its_friction(friction):
    task = started(1, friction=friction)
    task.hole[:] = (0.5, 0, 0, 0)
    task.place_fixture(np.arange(1), task.hole)
    drive(task, [-0.03, -0.04, 0.04, 0])
    drive(task, [-0.03, -0.04, 0.02, 0])
    _, along, down = drive(task, [-0.03, 0.1, 0.02, 0], steps=5)["wrench"][0, :, :3].mean(0)
    assert along / (0.1 * 9.81 - down) == pytest.approx(friction, rel=0.15)


def test_reaching_the_table_beside_the_block_is_no_success():
    task = started(8)
    task.hole[:], task.sim.mocap_pos[:], task.sim.mocap_quat[:] = (
        (0.43, 0, 0, 0),
        (0.43, 0, 0),
        (1, 0, 0, 0),
    )
    drive(task, [0.1, 0, 0.05, 0])
    step = drive(task, [0.1, 0, -0.01, 0])
    assert task.arm.pose[:, 2] == pytest.approx(0, abs=1e-3)
    assert not step["terminated"].any()


def test_the_reward_leads_over_the_hole_then_into_it():
    task = started(1)
    path = [
        (0.03, 0, 0.05, 0),
        (0.015, 0, 0.05, 0),
        (0, 0, 0.05, 0.2),
        (0, 0, 0.05, 0),
        (0, 0, 0.015, 0),
    ]
    rewards = [drive(task, offset)["reward"].item() for offset in path]
    assert rewards == sorted(set(rewards)) and rewards[-1] < 0
    seated = drive(task, [0, 0, 0, 0])
    assert seated["terminated"].item() and seated["reward"].item() > 2.9
