from itertools import combinations, islice

import gymnasium
import mujoco
import numpy as np
import pytest
import torch

from vtdata import InputError
from vtdata.sim import make, play
from vtdata.sim.adapters.compatibility import bridge_joint_types
from vtdata.sim.shadow_hand import PADS

pytest.importorskip("gymnasium_robotics")
from gymnasium_robotics.utils import rotations

PUBLIC = {
    "pen": "HandManipulatePenRotate-v1",
    "block": "HandManipulateBlockRotateZ-v1",
    "egg": "HandManipulateEggRotate-v1",
}
FIXED_GOAL = np.array([0.53887393, 0, 0, -0.84238643])
each_object = pytest.mark.parametrize("name", PUBLIC)


@pytest.fixture
def public(name):
    """gymnasium-robotics' own environment."""
    bridge_joint_types()
    return gymnasium.make(PUBLIC[name]).unwrapped


def step(task, action):
    action = torch.as_tensor(action, dtype=torch.float32).expand(task.num_envs, 20)
    return task.step(task.fake_tensordict().set("action", action))["next"]


def place(task, quaternions, position=None):
    task.sim.qpos[:, -4:] = quaternions
    if position is not None:
        task.sim.qpos[:, -7:-4] = position
    task.sim.forward()


def random_quaternions(count):
    draws = np.random.default_rng(0).normal(size=(count, 4))
    return draws / np.linalg.norm(draws, axis=1, keepdims=True)


def turned(quaternion, axis, angle):
    """Turned around an axis of its own."""
    result = np.array(quaternion)
    mujoco.mju_quatIntegrate(result, np.array(axis, float), angle)
    return result


def sense(task):
    return {k: x[:, 0] for k, x in task.sense(np.arange(task.num_envs), first=False).items()}


@each_object
@pytest.mark.parametrize("true_state", [False, True])
def test_the_motion_is_that_of_the_public_environment(name, public, true_state):
    task = make(name, true_state=true_state)
    task.reset()
    public.reset(seed=0)
    ours, theirs = task.sim, public.data
    for action in np.random.default_rng(0).uniform(-1, 1, (100, 20)).astype(np.float32):
        # Contacts amplify rounding, so each step starts from one state.
        theirs.qpos[:31], theirs.qvel[:30] = ours.qpos[0], ours.qvel[0]
        step(task, action)
        public.step(action)
        assert ours.qpos[0] == pytest.approx(theirs.qpos[:31], abs=1e-4)


@each_object
def test_episodes_start_as_the_public_ones_do(name, public):
    task = make(name, 6, goal="random", true_state=True)
    task.reset()
    for i in range(6):
        task.rngs[i] = np.random.default_rng(i)
    task.begin(np.arange(6))
    for i in range(6):
        public.np_random = np.random.default_rng(i)
        start = public.reset()[0]
        assert task.sim.qpos[i] == pytest.approx(public.data.qpos[:31], abs=2e-3)
        assert task.goals[i] == pytest.approx(rotations.quat2mat(start["desired_goal"][3:]))


def test_an_object_that_falls_while_settling_is_let_go_again(monkeypatch):
    monkeypatch.setattr("vtdata.sim.tasks.shadow.START_SPREAD", 0.06)
    task = make("egg", 12, true_state=True)
    task.reset()
    assert (task.sim.qpos[:, -5] > 0.04).all()


@each_object
def test_the_reward_is_less_the_public_distance_with_100_near_the_goal(name, public):
    task = make(name, 40, true_state=True)
    goals, poses = random_quaternions(80).reshape(2, 40, 4)
    poses[:2] = turned(goals[0], (1, 0, 0), 0.05), turned(goals[1], (0, 1, 0), 0.15)
    task.goals[:] = rotations.quat2mat(goals)
    place(task, poses)
    pairs = np.pad(np.stack([poses, goals], axis=1), ((0, 0), (0, 0), (3, 0)))
    angles = np.array([public._goal_distance(*pair)[1] for pair in pairs])
    angles = np.minimum(angles, 2 * np.pi - angles)  # q and -q are one rotation
    reward, success = task.score()
    assert success[:2].tolist() == [True, False]
    assert reward == pytest.approx(100 * (angles < 0.1) - angles, abs=1e-6)


@each_object
def test_only_the_pen_may_be_turned_around_its_own_length(name):
    task = make(name, 2, true_state=True)
    place(task, [FIXED_GOAL, turned(FIXED_GOAL, (0, 0, 1), 1.0)])
    assert task.distance() == pytest.approx([0, 0 if name == "pen" else 1], abs=1e-3)


def test_success_ends_nothing_and_counts_only_at_the_last_step():
    task = make("block", 2, true_state=True, max_steps=6)

    def behaviour(_):
        task.goals[:] = task.sim.body("object").xmat.reshape(2, 3, 3)
        if task.steps[0] == 5:
            task.goals[1] *= (-1, -1, 1)
        return np.zeros((2, 20))

    held, lost = islice(play(task, behaviour), 2)
    assert (held["reward"] > 99).tolist() == [True] * 6
    assert (lost["reward"] > 99).tolist() == [True] * 5 + [False]
    assert held.info["success"] and not lost.info["success"]
    assert not held["terminated"].any()


@each_object
def test_a_turn_by_the_tolerance_shows_in_the_image(name):
    axes = np.eye(3)[: 2 if name == "pen" else 3]
    task = make(name, 1 + len(axes))
    for pose in [FIXED_GOAL, *random_quaternions(10)]:
        place(task, [pose, *(turned(pose, axis, 0.1) for axis in axes)])
        still, *others = sense(task)["image"].astype(int)
        assert all((np.abs(other - still).max(axis=2) > 40).sum() >= 5 for other in others)


@each_object
def test_turns_that_keep_the_shape_change_the_colours(name):
    if name == "block":
        turns = [rotations.euler2quat(euler) for euler in rotations.get_parallel_rotations()]
    else:
        spins = np.arange(4 if name == "egg" else 1) * np.pi / 2
        turns = [turned(end, (0, 0, 1), spin) for end in np.eye(4)[:2] for spin in spins]
    task = make(name, len(turns))
    place(task, turns)
    for one, other in combinations(sense(task)["image"].astype(int), 2):
        assert (np.abs(one - other).max(axis=2) > 60).sum() >= 40


@each_object
def test_a_random_goal_is_observed_and_a_fixed_one_is_not(name):
    assert set(make(name).schema.sensors) == {"image", "touch"}
    task = make(name, 3, goal="random")
    observed = task.reset()["goal"].numpy().reshape(3, 3, -1)
    assert observed[..., -1] == pytest.approx(task.goals[..., 2])
    assert len(np.unique(observed, axis=0)) == 3


@pytest.mark.parametrize("name", ["block", "egg"])
def test_the_true_state_is_the_only_sensor_and_ends_in_the_turn_to_the_goal(name):
    task = make(name, 3, goal="random", true_state=True)
    assert list(task.schema.sensors) == ["state"] and task.sim.model.nsensor == 0
    turn = task.reset()["state"].numpy().reshape(3, -1)[:, -9:].reshape(3, 3, 3)
    assert turn @ rotations.quat2mat(task.sim.qpos[:, -4:]) == pytest.approx(task.goals, abs=1e-6)


@each_object
def test_the_hand_feels_what_it_holds_and_nothing_once_that_is_gone(name):
    task = make(name, 4)
    task.reset()
    for _ in range(15):
        held = step(task, np.zeros(20))["touch"].numpy().reshape(4, 3, 32, 32)
    weight = 9.81 * task.sim.model.body("object").mass[0]
    assert (held[:, 2].sum(axis=(1, 2)) > 0.5 * weight).all()

    task.sim.reset()
    place(task, FIXED_GOAL, position=(1, 0.87, 0.5))
    assert not sense(task)["touch"].any()


@each_object
def test_taxels_stay_finite_and_never_pull_under_random_actions(name):
    task = make(name, 8)
    task.reset()
    for action in np.random.default_rng(0).uniform(-1, 1, (60, 8, 20)):
        touch = step(task, action)["touch"].reshape(8, 3, 32, 32)
        assert touch.isfinite().all() and touch[:, 2].min() >= 0


def test_each_of_17_patches_feels_a_press_from_the_palms_side_in_its_own_place():
    task = make("egg", len(PADS))
    task.sim.expand("geom_size")[:, task.sim.model.geom("object").id] = 0.004
    task.sim.qpos[:, 19] = -0.5  # turns the thumb's pads clear of the palm
    task.sim.forward()
    for i, pad in enumerate(PADS):
        geom = task.sim.model.geom(pad.names[0])
        thickness = geom.size[1 if geom.type[0] == int(mujoco.mjtGeom.mjGEOM_BOX) else 0]
        normal = task.sim.geom_xmat[i, geom.id].reshape(3, 3) @ pad.normal
        assert normal[2] > 0.4
        task.sim.qpos[i, -7:-4] = task.sim.geom_xpos[i, geom.id] + (thickness + 0.0035) * normal
    task.sim.forward()
    pressed = sense(task)["touch"][:, 2] > 0
    assert len(pressed) == 17 and pressed.any(axis=(1, 2)).all()
    assert pressed.sum(axis=(1, 2)).max() <= 9 and pressed.sum(axis=0).max() == 1


def test_an_unknown_goal_is_named():
    with pytest.raises(InputError, match="'randon'; did you mean 'random'"):
        make("pen", goal="randon")
