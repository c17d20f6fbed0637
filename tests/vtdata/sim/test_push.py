import numpy as np
import pytest
import torch

from vtdata.sim import make
from vtdata.sim.tasks.push import GOAL


def started(num_envs, **options):
    task = make("push", num_envs, max_steps=999, **options)
    task.reset()
    return task


def act(task, action):
    action = torch.from_numpy(np.broadcast_to(action, (task.num_envs, 3)).copy())
    return task.step(task.fake_tensordict().set("action", action))["next"]


def yaws(task):
    return 2 * np.arcsin(task.sim.joint("cube").qpos[:, 6])


def push_through_the_middle(task, steps):
    """Square each cube and push it slowly along y. Returns the wrist's force near the end."""
    task.sim.joint("cube").qpos[:, 3:] = (1, 0, 0, 0)
    behind = task.cube - (0, 0.045, 0.025)
    behind_at_start = np.column_stack([behind[:, 0], task.tip[:, 1], behind[:, 2]])
    for goal in [behind_at_start] * 10 + [behind] * 20:
        act(task, task.towards(goal))
    forces = []
    for _ in range(steps):
        behind[:, 1] = task.tip[:, 1] + 0.004
        forces.append(act(task, task.towards(behind))["wrench"][..., :3].numpy())
    return np.mean(forces[-5:], axis=(0, 2))


def test_pose_mass_and_centre_of_mass_fill_their_ranges():
    task = started(300, mass=(2.0, 3.0), imbalance=0.02)
    cube = task.sim.model.body("cube").id
    mass, centre = (task.sim.expanded(field)[:, cube] for field in ("body_mass", "body_ipos"))
    assert (mass.min(), mass.max()) == pytest.approx((2, 3), abs=0.03)
    assert np.ptp(centre, axis=0) == pytest.approx([0.04, 0.04, 0], rel=0.03)
    assert np.ptp(task.cube, axis=0) == pytest.approx([0.1, 0.1, 0], rel=0.03)
    assert np.ptp(yaws(task)) == pytest.approx(np.pi / 2, rel=0.03)


def test_a_cube_left_alone_stays_where_it_is():
    task = started(20)
    start = task.cube.copy()
    for _ in range(10):
        assert not act(task, [0.0, 0, 0])["terminated"].any()
    assert task.cube == pytest.approx(start, abs=2e-4)


@pytest.mark.parametrize(("mass", "friction"), [(0.2, 0.3), (1.0, 0.3), (1.0, 0.6)])
def test_the_wrist_feels_coulomb_friction(mass, friction):
    task = started(4, mass=(mass, mass), imbalance=0, friction=friction)
    force = push_through_the_middle(task, steps=12)
    assert force[:, 1].mean() == pytest.approx(friction * mass * 9.81, rel=0.15)


def test_a_cube_pushed_through_its_middle_turns_about_its_heavy_side():
    task = started(20)
    push_through_the_middle(task, steps=15)
    heavy = task.sim.expanded("body_ipos")[:, task.sim.model.body("cube").id, 0]
    uneven = np.abs(heavy) > 0.008
    assert uneven.sum() > 3 and (yaws(task) * -np.sign(heavy) > 0.03)[uneven].all()


def test_success_is_a_cube_within_3_cm_of_the_goal():
    task = started(4)
    task.cube[:, :2] = np.add(GOAL, [(0.029, 0), (0, -0.029), (0.031, 0), (0.022, 0.022)])
    assert act(task, [0.0, 0, 0])["terminated"][:, 0].tolist() == [True, True, False, False]


def test_the_camera_shows_the_goal_and_the_whole_of_every_new_cube():
    red, green, blue = make("push", 100).reset()["image"].int().unbind(-1)
    goal, cube = green > red + 50, (red > blue + 50)
    assert goal.sum((1, 2)).min() > 60 and cube.sum((1, 2)).min() > 100
    assert cube.sum() == cube[:, 1:-1, 1:-1].sum()
