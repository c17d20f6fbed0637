"""What holds for all of MSDP's tasks."""

from itertools import islice

import numpy as np
import pytest
import torch

from vtdata import InputError
from vtdata.sim import RandomWalk, make, play

NAMES = ["peg", "push", "drawer"]


def success_rate(task, behaviour, episodes):
    return np.mean([e.info["success"] for e in islice(play(task, behaviour), episodes)])


@pytest.mark.parametrize(("name", "actions"), [("peg", 4), ("push", 3), ("drawer", 3)])
def test_the_policy_sees_the_papers_three_sensors_and_nothing_else(name, actions):
    task = make(name, 2)
    shapes = {name: spec.shape[1:] for name, spec in task.observation_spec.items()}
    assert shapes == {"image": (64, 64, 3), "proprio": (14,), "wrench": (4, 6)}
    assert set(task.reset().keys()) == {*shapes, "done", "terminated", "truncated"}
    assert task.action_spec.shape == (2, actions)


@pytest.mark.parametrize(("name", "luck"), [("peg", 0.02), ("push", 0.05), ("drawer", 0.05)])
def test_the_expert_succeeds_and_random_actions_do_not(name, luck):
    task = make(name, 25)
    assert success_rate(task, lambda _: task.expert(), 100) >= 0.98
    assert success_rate(task, RandomWalk(task), 100) < luck


@pytest.mark.parametrize("name", NAMES)
def test_only_success_is_rewarded_above_zero(name):
    task = make(name, 10)
    for episode in islice(play(task, lambda _: task.expert()), 10):
        assert ((episode["reward"] > 0) == episode["terminated"]).all()
        assert episode["reward"][-2] > episode["reward"][0]


@pytest.mark.parametrize("name", NAMES)
def test_episodes_start_with_the_peg_in_free_air(name):
    force = make(name, 200).reset()["wrench"][:, -1, :3]
    assert (force - torch.tensor([0, 0, 0.1 * 9.81])).norm(dim=1).max() < 2


@pytest.mark.parametrize("name", ["push", "drawer"])
@pytest.mark.parametrize("axis", range(3))
def test_an_action_moves_the_upright_tip_along_its_own_axis(name, axis):
    task = make(name)
    step, start = task.reset(), task.arm.pose
    direction = np.eye(3)[axis]
    task.step(step.set("action", torch.from_numpy(direction[None])))
    moved = (task.arm.pose - start)[0]
    assert moved[axis] > 0.003
    assert moved[:3] == pytest.approx(moved[axis] * direction, abs=moved[axis] / 3)
    assert abs(moved[3]) < np.radians(1)


@pytest.mark.parametrize(
    ("name", "argument", "value"),
    [
        ("peg", "friction", 0),
        ("push", "friction", np.nan),
        ("push", "mass", 0.5),
        ("push", "mass", (1.0, 0.5)),
        ("push", "imbalance", 0.03),
        ("drawer", "friction", (-1.0, 2.0)),
        ("drawer", "mass", 0),
    ],
)
def test_impossible_dynamics_are_refused_by_name(name, argument, value):
    with pytest.raises(InputError, match=f"^{argument} must"):
        make(name, **{argument: value})
