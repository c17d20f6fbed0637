from itertools import islice, product

import numpy as np
import pytest
import torch

from vtdata import InputError
from vtdata.sim import make, play
from vtdata.sim.prisms import around
from vtdata.sim.tasks.insertion import MIDDLE, REACH
from vtdata.sim.tasks.insertion_scene import GRIPPER, HOLDERS, PEG, PEGS


def hold(task, target, steps):
    """Keep the gripper's target at a place, and give the last step's result."""
    action = np.broadcast_to((target - MIDDLE) / REACH, (task.num_envs, 3))
    for _ in range(steps - 1):
        task.advance(action)
    return task.step(task.fake_tensordict().set("action", torch.tensor(action)))["next"]


def put_peg(task, offset):
    """Move the gripper, with its peg, to an offset from the hole."""
    shift = offset - task.offset
    task.sim.qpos[:, GRIPPER] += shift
    task.sim.qpos[:, PEG] += shift
    task.sim.forward()


def started(num_envs=1, **options):
    task = make("insertion", num_envs, **options)
    task.reset()
    return task


def area(outline):
    x, y = np.transpose(outline)
    return (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


@pytest.mark.parametrize(("peg", "holder"), list(product(PEGS, HOLDERS)))
def test_the_expert_solves_every_variant(peg, holder):
    task = make("insertion", 2, pegs=[peg], holders=[holder])
    for episode in islice(play(task, lambda _: task.expert()), 2):
        assert episode["terminated"][-1] and episode["reward"][-1] == 1000
        assert (episode["reward"][:-1] < 0).all()


def test_episodes_draw_every_variant_and_start_at_rest_within_the_ranges():
    task = started(200)
    assert set(task.variants) == set(product(PEGS, HOLDERS))
    start = task.sim.qpos[:, PEG].copy()
    assert np.percentile(task.hole[:, :2], (0, 100)) == pytest.approx((0, 0.05), abs=0.002)
    assert np.percentile(start[:, :2], (0, 100)) == pytest.approx((-0.1, 0.1), abs=0.004)
    hold(task, task.sim.ctrl.copy(), 20)
    assert task.sim.qpos[:, PEG] == pytest.approx(start, abs=1e-4)


@pytest.mark.parametrize("peg", PEGS)
def test_a_blocks_pieces_cover_all_but_its_hole(peg):
    _, hole, block = (np.array(outline, float) for outline in PEGS[peg])
    assert sum(map(area, around(hole, block))) == pytest.approx(area(block) - area(hole))


def test_the_gripper_follows_its_target_as_a_damped_spring():
    task = started(pegs=["square"], holders=["holder2"])
    start = task.sim.qpos[0, GRIPPER].copy()
    hold(task, np.array([start[0] + 0.1, start[1], 0]), 25)
    mass, time = 1.0526 + 0.108, 25 * 0.006
    decay = 18 / (2 * mass)
    turn = np.sqrt(100 / mass - decay**2)
    left = np.exp(-decay * time) * (np.cos(turn * time) + decay / turn * np.sin(turn * time))
    assert task.sim.qpos[0, GRIPPER] - start == pytest.approx((0.1 * (1 - left), 0, 0), abs=5e-4)


@pytest.mark.parametrize(("holder", "grip"), [("holder1", 106), ("holder2", 72), ("holder3", 186)])
def test_the_pads_feel_the_grip_and_the_pegs_weight(holder, grip):
    task = make("insertion", pegs=["vertical"], holders=[holder])
    observation = task.reset()
    weight = 9.81 * task.sim.models[0].body("peg").mass[0]
    for side in ("touch_left", "touch_right"):
        _, upwards, pressure = observation[side][0].sum((1, 2)).tolist()
        assert (upwards, pressure) == pytest.approx((-weight / 2, grip), rel=0.02)
        touched = (observation[side][0, 2] > 0).any(dim=0)
        assert touched.all() == (holder == "holder2")  # a cylinder leaves a stripe
        assert (observation[side][0, 2, 5:20, 16] > 0).all()


@pytest.mark.parametrize("peg", PEGS)
def test_a_misaligned_peg_stays_out_and_the_pads_feel_the_block(peg):
    task = started(2, pegs=[peg], holders=["holder1"])
    put_peg(task, np.array([(0, 0, 0.03), (0.004, 0, 0.03)]))
    target = task.sim.qpos[:, GRIPPER] * (1, 1, 0) - (0, 0, 0.12)
    result = hold(task, target, 100)
    assert task.success.tolist() == [True, False]
    assert task.offset[1, 2] == pytest.approx(0.026, abs=0.001)
    upwards = (result["touch_left"] + result["touch_right"])[1, 1].sum()
    assert upwards == pytest.approx(
        100 * (task.sim.qpos[1, 2] + 0.12), rel=0.1
    )  # the spring's push


def test_a_peg_that_is_dragged_against_its_hole_tilts_between_the_pads():
    task = started(pegs=["square"], holders=["holder1"])
    put_peg(task, np.array([0, 0, 0.015]))
    hold(task, task.sim.qpos[0, GRIPPER] - (0, 0.2, 0), 30)
    assert 0.01 < abs(task.sim.qpos[0, 10]) < 0.2  # half the angle about x


def test_the_image_shows_where_the_hole_is_and_its_shape():
    def block(peg, place):
        task = started(pegs=[peg])
        task.hole[0, :2] = place
        put_peg(task, np.array([0, 0, 1]))
        red, _, blue = task.camera.draw(np.arange(1), task.rngs)[0].transpose(2, 0, 1)
        return np.where(red == blue, red, 0)

    here, there = (np.nonzero(block("square", (x, 0.02)))[1].mean() for x in (0, 0.05))
    assert there - here > 7
    # These pairs of blocks differ only in their holes.
    for pair in (("square", "triangle"), ("vertical", "trapezoidal")):
        first, second = (block(peg, (0.02, 0.02)) for peg in pair)
        assert 15 < (first != second).sum() < (first > 0).sum() / 3


def test_the_reward_is_the_log_of_the_distance_until_the_peg_is_seated():
    task = started(3)
    put_peg(task, np.array([(0.03, 0, 0.04), (0, 0, 0.0041), (0, 0, 0.0039)]))
    reward, seated = task.score()
    assert reward == pytest.approx([-np.log(6), -np.log(1.41), 1000])
    assert seated.tolist() == [False, False, True]


def test_noise_is_gaussian_on_the_image_and_on_each_taxel():
    clean, noisy = (make("insertion", 8, noise=level).reset() for level in (0, 0.05))
    left, right = (noisy[side] - clean[side] for side in ("touch_left", "touch_right"))
    for error in (
        (noisy["image"].float() - clean["image"]) / 255,
        left,
        right,
        (left - right) / 2**0.5,
    ):
        assert (error.mean(), error.std()) == pytest.approx((0, 0.05), abs=0.002)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pegs": ["squere"]}, "did you mean 'square'"),
        ({"holders": ["holder4"]}, "unknown holder"),
        ({"pegs": []}, "at least one"),
        ({"pegs": "square"}, "must be a list"),
        ({"noise": -0.1}, "noise must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make("insertion", **options)
