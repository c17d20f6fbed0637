from itertools import islice

import numpy as np
import pytest
import torch
from torchrl.collectors import Collector
from torchrl.envs.utils import check_env_specs
from toys import Guess

import vtdata
from vtdata import InputError, Steps, Window, Writer
from vtdata.sim import TASKS, RandomWalk, Task, make, play


def record(path, task, behaviour, count):
    with Writer(path, task.schema, task.window) as writer:
        for episode in islice(play(task, behaviour), count):
            writer.add(episode)
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*.*")}


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.parametrize("num_envs", [1, 3])
def test_specs_hold(name, num_envs):
    check_env_specs(make(name, num_envs))


def test_an_unknown_task_is_named():
    with pytest.raises(InputError, match="'pegg'; did you mean 'peg'"):
        make("pegg")


@pytest.mark.parametrize(
    ("name", "policy"),
    [(name, "random" if cls.expert is Task.expert else "expert") for name, cls in TASKS.items()]
    + [("peg", "random")],
)
def test_the_same_seed_gives_the_same_bytes_for_any_number_of_envs(tmp_path, name, policy):
    def collect(num_envs, seed):
        task = make(name, num_envs, seed, max_steps=20)
        behaviour = RandomWalk(task) if policy == "random" else lambda _: task.expert()
        return record(tmp_path / f"{num_envs}-{seed}", task, behaviour, 7)

    assert collect(1, seed=3) == collect(5, seed=3) != collect(5, seed=4)


def test_splits_share_no_episode():
    task, holes = make("peg", 50), set()
    for split in ("collect", "online", "test"):
        task.reseed(0, split)
        task.reset()
        holes |= set(task.hole[:, 0])
    assert len(holes) == 150


@pytest.mark.parametrize("history", [None, {"wrench": 6, "image": 2}, {"wrench": 2}])
def test_stored_transitions_equal_the_collectors(tmp_path, history):
    options = {"max_steps": 15, "window": history and Window(history)}
    task = make("peg", 1, seed=1, **options)
    record(tmp_path, task, lambda _: task.expert(), 6)
    stored = Steps(vtdata.open(tmp_path), transitions=True)[:]
    assert stored["next", "terminated"].any() and stored["next", "truncated"].any()

    task = make("peg", 1, seed=1, **options)
    collector = Collector(
        task,
        lambda step: step.set("action", torch.from_numpy(task.expert()).float()),
        frames_per_batch=len(stored),
        trust_policy=True,
        auto_register_policy_transforms=False,
    )
    task.reseed(1)
    collector.reset()
    live = next(iter(collector))[0]
    for key in stored.exclude("pad", ("next", "pad")).keys(include_nested=True, leaves_only=True):
        assert torch.equal(stored[key], live[key]), key


def test_an_episode_has_one_more_observation_than_actions_and_a_clock_per_stream(peg_data):
    episode = vtdata.open(peg_data)[0]
    assert [len(episode[name]) for name in ("action", "image", "wrench")] == [10, 11, 41]
    assert episode.times("action").tolist() == [50_000_000 * t for t in range(10)]
    assert episode.times("wrench").tolist() == [12_500_000 * t for t in range(41)]
    assert episode["truncated"].tolist() == [False] * 9 + [True]
    assert not episode["terminated"].any()


def test_a_nan_action_is_refused():
    task = make("peg", 2)
    with pytest.raises(InputError, match="NaN"):
        task.step(task.reset().set("action", torch.full((2, 4), np.nan)))


def test_a_network_that_does_not_fit_is_refused_and_another_simulator_is_warned_of():
    task = make("peg")
    with pytest.raises(InputError, match="window"):
        task.require_fits(task.schema, Window({"wrench": 8}), {})
    with pytest.warns(UserWarning, match="mujoco 1.0"):
        task.require_fits(task.schema, task.window, {"mujoco": "1.0"})


def test_a_held_action_earns_what_repeating_it_does_up_to_the_episodes_end():
    single, held = Guess(2, max_steps=7, brief=4), Guess(2, max_steps=7, brief=4)
    held.configure(Window(), repeat=3)
    assert (held.period, held.schema["image"].rate) == pytest.approx((0.3, 10 / 3))
    for each, summed in islice(zip(*(play(x, still) for x in (single, held)), strict=True), 4):
        moments = [0, 3, 4] if each.info["success"] else [0, 3, 6, 7]
        assert summed["reward"] == pytest.approx(np.add.reduceat(each["reward"], moments[:-1]))
        assert np.array_equal(summed["image"], each["image"][moments])
        for flag in ("terminated", "truncated"):
            assert np.array_equal(summed[flag], each[flag][np.array(moments[1:]) - 1])
        assert summed.info == each.info
    assert {outcome.steps for outcome in held.outcomes} == {4, 7}


def still(observation):
    return np.zeros((len(observation), 1))


def test_actions_cannot_be_held_where_readings_would_be_lost():
    with pytest.raises(InputError, match="wrench is not read once a step"):
        make("peg").configure(Window(), repeat=2)
