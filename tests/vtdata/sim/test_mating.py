from functools import cache
from itertools import islice

import numpy as np
import pytest

from vtdata import InputError
from vtdata.sim import make, play

pytestmark = pytest.mark.parametrize("name", ["plug", "assembly"])
COUNT = 10


@cache
def demonstrations(name):
    task = make(name, COUNT, max_steps=60)
    return list(islice(play(task, lambda _: task.expert()), COUNT))


def replay(name, count, shift=0, **options):
    """The reports of episodes that repeat the actions of the demonstration `shift` further on."""
    task, actions = make(name, count, max_steps=50, **options), []
    for episode in demonstrations(name):
        actions.append(np.pad(episode["action"], ((0, 50), (0, 0)), "edge")[:50])
    actions = np.array(actions)
    episodes = play(task, lambda _: actions[(task.episodes + shift) % COUNT, task.steps])
    return [episode.info for episode in islice(episodes, count)]


def test_the_expert_passes_every_phase_gently(name):
    last = {"plug": "insert", "assembly": "stack"}[name]
    for episode in demonstrations(name):
        passed = {"success": True, "grasp": True, "align": True, last: True, "damage": False}
        assert episode.info == passed | {"peak_force": episode.info["peak_force"]}
        assert 2 < episode.info["peak_force"] < 35
        assert episode["reward"].sum() == 1


def test_another_episodes_demonstration_seldom_works(name):
    assert np.mean([info["success"] for info in replay(name, COUNT, shift=1)]) < 0.2


def test_a_fixture_8_mm_too_high_stops_a_rigid_arm_but_not_a_compliant_one(name):
    soft, rigid = (replay(name, 3, height_error=0.008, compliant=way) for way in (True, False))
    assert all(info["success"] and info["peak_force"] < 50 for info in soft)
    assert all(info["damage"] and not info["success"] for info in rigid)


def test_errors_move_the_fixture_alone(name):
    usual, moved = make(name, 2), make(name, 2, height_error=0.008, side_error=0.01)
    assert not usual.reset()["scene"].equal(moved.reset()["scene"])
    shift = (0, 0.01, 0.008)
    assert np.allclose(moved.sim.mocap_pos - usual.sim.mocap_pos, [(0, 0, 0), shift, shift])
    with pytest.raises(InputError, match="height_error"):
        make(name, height_error=0.8)


def test_neither_the_cameras_nor_the_expert_see_where_the_holes_truly_are(name):
    task = make(name)
    seen, action = task.reset(), task.expert()
    task.sim.mocap_pos[:, 2, :2] += 0.01
    again = task.sense(np.arange(1), first=True)
    assert all(np.array_equal(again[view][:, 0], seen[view]) for view in ("scene", "wrist"))
    assert np.allclose(task.expert(), action)
