import random
import sys
from itertools import islice

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from torchrl.envs.utils import check_env_specs

import vtdata
from pipelines.__main__ import main
from vtdata import InputError
from vtdata.sim import Gymnasium, RandomWalk, play

PICTURE = np.arange(3 * 6 * 8, dtype=np.uint8).reshape(3, 6, 8)


class Probe(gymnasium.Env):
    """Shows its last action and what it drew. It succeeds, and ends, if pushed to the far right."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = Dict(
        {
            "action": Box(-9, 9, (2,)),
            "Front Cam": Box(0, 255, (3, 6, 8), np.uint8),
            "rgb": Box(0, 1, (6, 8, 3)),
            "hand": Dict({"tactile": Box(-9, 9, (3, 4, 4)), "draws": Box(0, 1, (2, 2), float)}),
        }
    )

    def __init__(self, render_mode=None, actions=None, extra=None):
        self.render_mode, self.size = render_mode, np.random.rand()
        self.action_space = actions or Box(np.float32([0, -4]), np.float32([2, 8]))
        if extra:
            self.observation_space = Dict({**self.observation_space, "extra": extra})

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(np.zeros(2, np.float32)), {}

    def step(self, action):
        there = bool(action[0] > 1.8)
        return self.observe(action), float(action[1]), there, False, {"success": there, "low": 1}

    def observe(self, action):
        draws = np.array(
            [[self.np_random.random(), np.random.rand()], [random.random(), self.size]]
        )
        hand = {"tactile": np.ones((3, 4, 4), np.float32), "draws": draws}
        rgb = np.full((6, 8, 3), 0.2, np.float32)
        return {"action": action, "Front Cam": PICTURE.copy(), "rgb": rgb, "hand": hand}

    def render(self):
        return np.full((40, 50, 3), (10, 20, 30), np.uint8)


gymnasium.register("Probe-v0", Probe, max_episode_steps=5, disable_env_checker=True)
gymnasium.register("Endless-v0", Probe)


def test_observations_become_streams_of_the_right_kind_and_layout():
    task = Gymnasium(2, "Probe-v0", image_size=16)
    check_env_specs(task)
    assert {name: (s.kind, s.shape) for name, s in task.schema.sensors.items()} == {
        "observation_action": ("state", (2,)),
        "front_cam": ("image", (6, 8, 3)),
        "rgb": ("image", (6, 8, 3)),
        "hand_tactile": ("touch", (3, 4, 4)),
        "hand_draws": ("state", (4,)),
        "image": ("image", (16, 16, 3)),
    }
    first = task.reset()[0]
    assert np.array_equal(first["front_cam"], PICTURE.transpose(1, 2, 0))
    assert (first["rgb"] == 51).all() and first["image"][3, 4].tolist() == [10, 20, 30]
    assert task.period == 0.1


def test_streams_can_be_chosen_and_their_kinds_given():
    task = Gymnasium(1, "Probe-v0", observe=["hand_draws"], kinds={"hand_draws": "touch"})
    assert {name: (s.kind, s.shape) for name, s in task.schema.sensors.items()} == {
        "hand_draws": ("touch", (2, 2))
    }


def test_actions_are_rescaled_and_success_and_termination_are_the_environments():
    task = Gymnasium(2, "Probe-v0")
    step = task.step(task.reset().set("action", torch.tensor([[-1, 0.5], [1, -1]])))["next"]
    assert step["observation_action"].tolist() == [[0, 5], [2, -4]]
    assert step["reward"].ravel().tolist() == [5, -4]
    assert step["terminated"].ravel().tolist() == task.success.tolist() == [False, True]


@pytest.mark.parametrize(("max_steps", "length"), [(None, 5), (3, 3), (8, 8)])
def test_the_time_limit_is_the_environments_unless_one_is_given(max_steps, length):
    task = Gymnasium(1, "Probe-v0", max_steps=max_steps, success_key="low")
    episode = next(play(task, lambda _: np.zeros((1, 2))))
    assert episode["truncated"].tolist() == [False] * (length - 1) + [True]
    assert task.outcomes[0].success


def test_episodes_depend_on_the_seed_alone_and_global_generators_are_left_alone():
    def draws(num_envs, seed):
        task = Gymnasium(num_envs, "Probe-v0")
        task.reseed(seed)
        return [e["hand_draws"].tolist() for e in islice(play(task, RandomWalk(task)), 6)]

    def users_draws(between):
        np.random.seed(1), random.seed(1), np.random.randn()
        between()
        return np.random.randn(3).tolist(), random.random()

    assert draws(1, seed=3) == draws(4, seed=3) != draws(4, seed=4)
    assert users_draws(lambda: draws(2, 0)) == users_draws(lambda: None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"id": "CartPole-v1"}, "Discrete.*needs a Box"),
        ({"options": {"actions": Box(-np.inf, np.inf, (2,))}}, "must be bounded"),
        ({"id": "Pendulun-v1"}, "did you mean 'Pendulum-v1'"),
        ({"id": "Pendulum-v7"}, "cannot build Pendulum-v7"),
        ({"id": "no_such_lab:Probe-v0"}, "no_such_lab cannot be imported"),
        ({"id": "Endless-v0"}, "give max_steps"),
        ({"options": {"sped": 1}}, "sped"),
        ({"options": {"extra": Discrete(3)}}, "'extra' is Discrete"),
        ({"observe": ["rbg"]}, "did you mean 'rgb'"),
        ({"observe": []}, "nothing is observed"),
        ({"kinds": {"rgb": "reward"}}, "unknown kind"),
        ({"kinds": {"observation_action": "image"}}, "cannot have the shape"),
        ({"success_key": "sucess"}, "did you mean 'success'"),
        ({"num_envs": 0}, "num_envs"),
    ],
)
def test_what_cannot_be_a_task_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        task = Gymnasium(**{"id": "Probe-v0"} | arguments)
        next(play(task, RandomWalk(task)))


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(InputError, match=r"visuotactile\[gymnasium\]"):
        Gymnasium()


def test_gymnasium_robotics_runs_on_this_mujoco():
    task = Gymnasium(1, "gymnasium_robotics:FetchReach-v4")

    def reach(seen):
        return torch.cat(
            [20 * (seen["desired_goal"] - seen["achieved_goal"]), torch.zeros(1, 1)], 1
        )

    episode = next(play(task, reach))
    assert episode["reward"][0] == -1 and task.outcomes[0].success


def test_a_recipe_collects_from_both_kinds_of_environment(tmp_path):
    (tmp_path / "mine.yaml").write_text("""
stages:
  swing:
    collect:
      task: {class_path: vtdata.sim.Gymnasium, init_args: {id: Pendulum-v1, options: {g: 3.0}}}
      policy: random
      steps: 200
  stack:
    collect:
      task:
        class_path: vtdata.sim.Robosuite
        init_args:
          name: Stack
          camera: {eye: [1, 0, 1.5], target: [0, 0, 0.8]}
          options: {horizon: 4}
      policy: random
      steps: 4
      num_envs: 1
""")
    assert main(["run", str(tmp_path / "mine.yaml"), f"out={tmp_path / 'run'}"]) == 0
    assert vtdata.open(tmp_path / "run/swing")[0]["observation"].shape == (201, 3)
    assert vtdata.open(tmp_path / "run/stack")[0]["touch_left"].shape == (5, 3, 32, 32)
