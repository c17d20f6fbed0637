from itertools import islice

import numpy as np
import pytest

from vtdata import InputError
from vtdata.sim import make, play
from vtdata.sim.tasks import wipe


def episodes(task, behaviour=None):
    return list(islice(play(task, behaviour or (lambda _: task.expert())), task.num_envs))


def rate(played, name="success"):
    return np.mean([episode.info[name] for episode in played])


def ink(picture):
    return ((picture[..., 0] > 150) & (picture[..., 1] < 30)).sum()


def pressing(episode):
    return episode["wrench"][-36:, 2].mean()


@pytest.fixture(scope="module")
def shown():
    return episodes(make("wipe", 12))


def test_the_expert_wipes_with_a_steady_force_on_any_board(shown):
    assert [rate(shown, name) for name in ("pick", "contact", "wipe", "damage")] == [1, 1, 1, 0]
    assert all(8 < pressing(episode) < 12 for episode in shown)
    assert np.ptp([episode["action"][-1, 2] for episode in shown]) > 0.003


def test_ink_disappears_from_the_picture():
    task = make("wipe")
    observation = task.reset()
    before, home = ink(observation["scene"][0].numpy()), observation["proprio"].clone()
    while not task.success[0]:
        action = observation["proprio"].new_tensor(task.expert())
        observation = task.step(observation.set("action", action))["next"]
    home[:, 6] = action[:, 6]
    for _ in range(10):
        observation = task.step(observation.set("action", home))["next"]
    assert ink(observation["scene"][0].numpy()) < before / 4 and before > 15


def test_another_episodes_demonstration_fails(shown):
    task = make("wipe", 12, seed=1, max_steps=55)
    tapes = [episode["action"] for episode in shown]

    def replay(_):
        return np.array([x[min(t, len(x) - 1)] for x, t in zip(tapes, task.steps, strict=True)])

    assert rate(episodes(task, replay)) < 0.2


def test_a_light_stroke_leaves_the_ink(monkeypatch):
    monkeypatch.setattr(wipe, "PRESS", 2.5)
    task = make("wipe", 2, max_steps=45)
    played = episodes(task)
    assert all(1 < pressing(episode) < 4 for episode in played)
    assert rate(played, "coverage") < 0.15


def test_a_stroke_beside_the_mark_leaves_the_ink():
    task = make("wipe", 2, max_steps=45)

    def beside(_):
        shift = 0.03 * np.sign(0.45 - task.dashes[:, :1, :1]) * (1, 0, 0)
        task.dashes += shift
        action = task.expert()
        task.dashes -= shift
        return action

    played = episodes(task, beside)
    assert rate(played, "contact") == 1 and rate(played, "coverage") < 0.15


def test_leaning_on_the_board_stops_the_arm(monkeypatch):
    monkeypatch.setattr(wipe, "PRESS", 40)
    for episode in episodes(make("wipe", 2)):
        assert episode.info["contact"] and episode.info["damage"] and episode["terminated"][-1]
        assert 25 < episode.info["peak_force"] < 30


@pytest.mark.parametrize(("material", "low", "high"), [("glass", 0.03, 0.17), ("rubber", 0.5, 0.8)])
def test_the_material_sets_the_drag(material, low, high):
    (episode,) = episodes(make("wipe", material=material))
    force = episode["wrench"][-36:, :3]
    assert episode.info["success"]
    assert low < np.median(np.hypot(*force[:, :2].T) / force[:, 2]) < high


def test_a_higher_board_is_met_higher(shown):
    (episode,) = episodes(make("wipe", height_error=0.008))
    rise = episode["proprio"][-1, 2] - shown[0]["proprio"][-1, 2]
    assert episode.info["success"] and rise == pytest.approx(0.008, abs=0.001)


def test_wild_actions_never_make_it_diverge():
    task, rng = make("wipe", 4, max_steps=15), np.random.default_rng(0)
    wild = play(task, lambda _: task.expert() + rng.normal(0, 0.015, (4, 7)))
    assert all(np.isfinite(episode["wrench"]).all() for episode in islice(wild, 12))


def test_an_unknown_material_is_named():
    with pytest.raises(InputError, match="'glas'; did you mean 'glass'"):
        make("wipe", material="glas")
