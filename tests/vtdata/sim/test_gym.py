import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import vtdata.sim.gym
from vtdata import InputError, Window
from vtdata.sim import TASKS, make, play

PEG = "visuotactile/Peg-v0"


def test_every_task_is_registered_by_naming_the_module_and_none_is_built():
    script = f"""
import sys, gymnasium
gymnasium.make("vtdata.sim.gym:{PEG}").reset()
assert "robosuite" not in sys.modules and "gymnasium_robotics" not in sys.modules
print(*(x.kwargs["task"] for x in gymnasium.registry.values() if x.namespace == "visuotactile"))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == list(TASKS), done.stderr


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("name", ["Peg", "Insertion"])
def test_gymnasiums_checker_passes(name):
    check_env(gymnasium.make(f"visuotactile/{name}-v0", render_mode="rgb_array").unwrapped)


def test_a_seed_gives_the_tasks_own_episodes_with_their_rewards_and_ends():
    options = {"max_steps": 15, "window": Window({"image": 2})}
    task = make("peg", 3, seed=1, **options)
    episodes = play(task, lambda _: task.expert())
    env, successes = gymnasium.make(PEG, render_mode="rgb_array", **options), set()
    for seed in (1, None, None, None, None, None):
        episode = next(episodes)
        observation, _ = env.reset(seed=seed)
        for t, action in enumerate(episode["action"]):
            observation["image"][:] = 0  # the caller's to spoil
            observation, *results, info = env.step(action)
            assert results == [episode[name][t] for name in ("reward", "terminated", "truncated")]
            assert (observation["image"] == episode["image"][t : t + 2]).all()
        assert (env.render() == episode["image"][-1]).all()
        assert info["is_success"] is episode.info["success"]
        successes.add(info["is_success"])
    assert successes == {True, False}


def test_without_a_seed_environments_differ():
    a, b = (gymnasium.make(PEG).reset()[0]["proprio"] for _ in range(2))
    assert (a != b).any()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_batch_restarts_episodes_as_gymnasiums_own_vector_environment_does(mode):
    options = {"max_steps": 15, "window": Window({"proprio": 2})}
    ours = gymnasium.make_vec(PEG, 3, autoreset_mode=mode, **options)
    assert isinstance(ours, vtdata.sim.gym.TaskVectorEnv)
    assert ours.metadata["autoreset_mode"] is mode
    numbers = iter(range(99))

    class InTurn(gymnasium.Wrapper):
        def reset(self, **_):
            self.env.reset(seed=0)
            self.unwrapped.task.reseed(1, first_episode=next(numbers))
            return self.env.reset()

    theirs = SyncVectorEnv(
        [lambda: InTurn(gymnasium.make(PEG, **options))] * 3, autoreset_mode=mode
    )
    assert data_equivalence(ours.reset(seed=1), theirs.reset(), exact=True)
    counts = set()
    for _ in range(35):
        action = ours.task.expert().astype(np.float32)
        step = ours.step(action)
        expected = theirs.step(action)
        for info in (step[4], expected[4]):  # Gymnasium omits a key that no simulation gave
            if not np.any(info.get("_is_success")):
                info.update(is_success=None, _is_success=None)
        assert data_equivalence(step, expected, exact=True) and step[0] in ours.observation_space
        counts.add((ended := step[2] | step[3]).sum())
        if mode is AutoresetMode.DISABLED and ended.any():
            results = [env.reset(options={"reset_mask": ended}) for env in (ours, theirs)]
            assert data_equivalence(*results, exact=True)
    assert counts & {1, 2}  # some ended while others ran


def test_faults_are_named():
    env = gymnasium.make(PEG, max_steps=1).unwrapped
    with pytest.raises(InputError, match="reset before"):
        env.step(np.zeros(4))
    env.reset()
    with pytest.raises(InputError, match="actions must be"):
        env.step(np.zeros(3))
    env.step(np.zeros(4))
    with pytest.raises(InputError, match="ended"):
        env.step(np.zeros(4))
    with pytest.raises(InputError, match="'NextStep'"):
        gymnasium.make_vec(PEG, autoreset_mode="next_step")
    with pytest.raises(InputError, match="'rgb_array'"):
        gymnasium.make_vec(PEG, render_mode="human")
