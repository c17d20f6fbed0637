from itertools import islice

import numpy as np
import pytest

from vtdata import InputError
from vtdata.sim import make, play


def episodes(task, behaviour=None):
    return list(islice(play(task, behaviour or (lambda _: task.expert())), task.num_envs))


def rate(played, name="success"):
    return np.mean([episode.info[name] for episode in played])


def with_opening(task, opening):
    """The expert's motion, but closing to `opening` and no further, whatever it feels."""

    def act(_):
        action = task.expert()
        closed = task.drive.reference[:, 6] < 0.044
        action[closed, 6] = np.maximum(task.drive.reference[closed, 6] - 0.002, opening)
        action[closed & (action[:, 6] == opening), 2] = 0.05
        return action

    return act


@pytest.fixture(scope="module")
def shown():
    return episodes(make("chip", 12))


def test_the_expert_carries_the_chip_gently(shown):
    assert [rate(shown, name) for name in ("pick", "move", "place", "damage")] == [1, 1, 1, 0]
    assert all(1 < -episode["fingertip"][:, 2].min() < 2 for episode in shown)
    assert all(episode.info["peak_force"] < 8 for episode in shown)


def test_the_expert_closes_as_far_as_each_chip_needs(shown):
    assert np.ptp([episode["action"][:, 6].min() for episode in shown]) > 0.003


def test_another_episodes_demonstration_fails(shown):
    task = make("chip", 12, seed=1, max_steps=55)
    tapes = [episode["action"] for episode in shown]

    def replay(_):
        return np.array([x[min(t, len(x) - 1)] for x, t in zip(tapes, task.steps, strict=True)])

    assert rate(episodes(task, replay)) < 0.2


def test_an_opening_that_crushes_some_chips_is_too_wide_for_others():
    task = make("chip", 32, max_steps=18)
    played = episodes(task, with_opening(task, 0.0377))
    assert rate(played, "damage") > 0 and rate(played, "pick") > 0.3
    assert any(episode["fingertip"][:, 2].min() > -0.05 for episode in played)


def test_a_hard_pinch_breaks_the_chip_and_ends_the_episode():
    task = make("chip", 3)
    for episode in episodes(task, with_opening(task, 0.02)):
        assert episode.info["damage"] and not episode.info["success"]
        assert episode["terminated"][-1] and episode.info["peak_force"] < 5


def test_a_chip_that_is_let_go_in_the_air_falls_and_breaks():
    task = make("chip", 3)

    def fumble(_):
        action = task.expert()
        action[task.position[:, 1] > 0, 6] = 0.06
        return action

    played = episodes(task, fumble)
    assert rate(played, "pick") == rate(played, "damage") == 1


def test_only_friction_holds_the_chip():
    task = make("chip", 2, max_steps=35)

    def oiled(_):
        halves = [task.sim.model.geom(f"chip/{side}").id for side in ("left", "right")]
        task.sim.expand("geom_friction")[np.ix_(task.steps > 8, halves, [0])] = 0.002
        return task.expert()

    played = episodes(task, oiled)
    assert rate(played, "pick") == 0
    assert all(episode["fingertip"][:, 2].min() < -0.8 for episode in played)


@pytest.mark.parametrize(("shape", "stiffness"), [("round", 400), ("square", 2500)])
def test_a_chip_flexes_as_its_stiffness_says(shape, stiffness):
    (episode,) = episodes(make("chip", shape=shape, stiffness=(stiffness, stiffness)))
    assert episode.info["success"]
    grip, gap = -episode["fingertip"][:, 2], episode["proprio"][:, 6]
    slope = np.polyfit(grip[grip > 0.2], gap[grip > 0.2], 1)[0]
    assert -1 / slope == pytest.approx(stiffness, rel=0.25)


def test_cameras_do_not_show_the_stiffness():
    soft, stiff = (make("chip", stiffness=(k, k)).reset() for k in (300, 3000))
    assert (soft["scene"] == stiff["scene"]).all() and (soft["wrist"] == stiff["wrist"]).all()


def test_wild_actions_never_make_it_diverge():
    task, rng = make("chip", 4, max_steps=15), np.random.default_rng(0)
    wild = play(task, lambda _: task.expert() + rng.normal(0, 0.015, (4, 7)))
    assert all(np.isfinite(episode["wrench"]).all() for episode in islice(wild, 12))


@pytest.mark.parametrize(
    "option", [{"shape": "star"}, {"stiffness": (900, 800)}, {"height_error": 0.8}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        make("chip", **option)
