from itertools import islice

import numpy as np
import pytest
import torch

from vtdata.sim import make, play


def started(num_envs, **options):
    task = make("drawer", num_envs, max_steps=999, **options)
    task.reset()
    return task


def act(task, action):
    action = torch.from_numpy(np.broadcast_to(action, (task.num_envs, 3)).copy())
    return task.step(task.fake_tensordict().set("action", action))["next"]


def test_cabinets_fill_a_10_cm_cube_and_a_30_degree_span_and_start_wide_open():
    task = started(300, friction=(20.0, 30.0))
    assert np.ptp(task.cabinet, axis=0) == pytest.approx([0.1, 0.1, 0.1, np.radians(30)], rel=0.03)
    assert (task.opening.min(), task.opening.max()) == pytest.approx((0.07, 0.1), abs=1e-3)
    friction = task.sim.expanded("dof_frictionloss")[:, -1]
    assert (friction.min(), friction.max()) == pytest.approx((20, 30), abs=0.3)


@pytest.mark.parametrize(("friction", "mass"), [(2.0, 1.0), (4.0, 1.0), (4.0, 3.0)])
def test_a_drawer_coasts_as_far_as_its_energy_lasts(friction, mass):
    task = started(1, friction=(friction, friction), mass=mass)
    start = task.opening.copy()
    task.sim.joint("rails").qvel[:] = -0.3
    for _ in range(10):
        act(task, [0.0, 0, 0])
    assert start - task.opening == pytest.approx(mass * 0.3**2 / 2 / friction, rel=0.07)


@pytest.mark.parametrize("friction", [2.0, 10.0])
def test_the_wrist_feels_the_rails_friction(friction):
    task = started(8, friction=(friction, friction))
    yaw, start = task.cabinet[:, 3], task.opening.copy()
    work = np.zeros(8)
    for _ in range(30):
        before = task.opening.copy()
        x, y = act(task, task.expert())["wrench"][..., :2].mean(1).numpy().T
        work += (y * np.cos(yaw) - x * np.sin(yaw)) * (before - task.opening)
    assert work / (start - task.opening) == pytest.approx(friction, rel=0.25)


def test_success_is_1_to_3_cm_open():
    task = started(4)
    task.opening[:] = 0.009, 0.011, 0.029, 0.031
    assert act(task, [0.0, 0, 0])["terminated"][:, 0].tolist() == [False, True, True, False]


def test_success_is_under_1_cm_a_second():
    task = started(2, friction=(1e-3, 1e-3))
    task.opening[:], task.sim.joint("rails").qvel[:, 0] = 0.02, (-0.009, -0.011)
    assert act(task, [0.0, 0, 0])["terminated"][:, 0].tolist() == [True, False]


def test_a_drawer_that_has_only_just_stopped_is_not_yet_a_success():
    task = started(1, friction=(10.0, 10.0))
    task.opening[:], task.sim.joint("rails").qvel[:] = 0.02, -0.2  # it stops in 0.02 s
    assert [act(task, [0.0, 0, 0])["terminated"].item() for _ in range(2)] == [False, True]


@pytest.mark.parametrize("effort", [0.5, 1.0])
def test_pushing_without_stopping_shuts_the_drawer_and_fails(effort):
    task = make("drawer", 20, max_steps=80)

    def shove(_):
        yaw = task.cabinet[:, 3]
        inward = np.column_stack([-np.sin(yaw), np.cos(yaw), 0 * yaw])
        aside = task.cabinet[:, :3] - task.tip
        aside -= inward * (aside * inward).sum(axis=1, keepdims=True)
        return task.towards(task.tip + aside) + effort * inward

    episodes = list(islice(play(task, shove), 20))
    assert not any(episode.info["success"] for episode in episodes)
    assert all(np.abs(episode["wrench"][-1, 1]) > 15 for episode in episodes)
