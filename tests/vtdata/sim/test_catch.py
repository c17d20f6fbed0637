from itertools import islice

import mujoco
import numpy as np
import pytest
import torch

from vtdata import InputError
from vtdata.sim import Catch, make, play
from vtdata.sim.throws import OBJECTS, throw
from vtdata.sim.ur import add_ur


def started(num_envs=1, **options):
    task = make("catch", num_envs, **options)
    task.reset()
    return task


def run(task, action, steps):
    for _ in range(steps):
        task.advance(np.broadcast_to(action, (task.num_envs, 18)))


def episodes(policy, count):
    task = make("catch", 20, true_state=True)
    return list(islice(play(task, lambda _: policy(task)), count))


def test_the_arm_follows_the_ur5es_denavit_hartenberg_table():
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    add_ur(spec, spec.worldbody, (0, 0, 0))
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    assert data.body("flange").xpos == pytest.approx((-0.8172, -0.2329, 0.0628))

    data.qpos = np.random.default_rng(0).uniform(-3, 3, 6)
    mujoco.mj_kinematics(model, data)
    lengths, offsets = (0, -0.425, -0.3922, 0, 0, 0), (0.1625, 0, 0, 0.1333, 0.0997, 0.0996)
    twists, pose = np.radians([90, 0, 0, 90, -90, 0]), np.eye(4)
    for theta, a, d, alpha in zip(data.qpos, lengths, offsets, twists, strict=True):
        c, s, ca, sa = np.cos(theta), np.sin(theta), np.cos(alpha), np.sin(alpha)
        rows = [(c, -s * ca, s * sa, a * c), (s, c * ca, -c * sa, a * s), (0, sa, ca, d)]
        pose = pose @ np.array([*rows, (0, 0, 0, 1)])
    assert data.body("flange").xpos == pytest.approx(pose[:3, 3])
    assert data.body("flange").xmat == pytest.approx(pose[:3, :3].ravel())


def test_actions_move_the_hand_and_its_fingers_by_their_strides():
    task = started(true_state=True)
    position, axes, angles = task.arm.position[0].copy(), task.arm.axes[0].copy(), task.angles + 0
    task.object[:, 1] = 5
    run(task, [0, 0, 1, -1, 0.5, 1] + [1] * 12, 3)
    run(task, 0, 12)
    assert task.arm.position[0] - position == pytest.approx((0.075, -0.075, 0.0375), abs=1e-3)
    assert (axes.T @ task.arm.axes[0])[:, 0] == pytest.approx((0.997, 0.075, 0), abs=2e-3)
    closed = [0, 0.45, 0.45, 0.45] * 3 + [0.45, 0, 0.45, 0.45]
    assert (task.angles - angles)[0] == pytest.approx(closed, abs=0.01)


def test_the_base_reaches_its_speed_and_carries_the_origin_along():
    task = started(true_state=True)
    task.object[:, 1], task.sim.qvel[:, 24:] = 5, 0
    run(task, [0, 1] + [0] * 16, 40)
    before = task.object[0, 1]
    run(task, [0, 1] + [0] * 16, 1)
    assert task.sim.qvel[0, :2] == pytest.approx((0, 1.5), abs=0.01)
    assert task.object[0, 1] - before == pytest.approx(-1.5 / 25, rel=0.01)
    assert task.arm.position[0] == pytest.approx((0.7, 0, 0.8), abs=2e-3)


@pytest.mark.parametrize("error", [0, 0.02])
def test_a_throw_starts_a_quarter_metre_away_and_misses_by_the_tracking_error(error):
    rng = np.random.default_rng(0)
    throws = [throw(rng, 0.8, error) for _ in range(300)]
    offsets, velocities, times = map(np.array, zip(*throws, strict=True))
    assert np.linalg.norm(offsets, axis=1) == pytest.approx(0.25, abs=1e-5)
    assert times.min() > 0.9 and times.max() < 1.5
    t = np.linspace(0, 0.15, 1500)[:, None, None]
    paths = offsets + velocities * t + (0, 0, -9.81 / 2) * t**2
    misses = np.linalg.norm(paths, axis=2).min(axis=0)
    # Only the two axes across the flight make it miss.
    assert np.sqrt(np.mean(misses**2)) == pytest.approx(error * np.sqrt(2), abs=0.002)


def test_episodes_simulate_five_shapes_of_the_published_sizes_and_masses():
    task = started(60, true_state=True)
    geoms = [model.geom("object") for model in task.sim.models]
    assert len({int(geom.type[0]) for geom in geoms}) == 5
    sizes = np.array([geom.size for geom in geoms])
    assert (sizes[sizes > 0].min(), sizes.max()) == pytest.approx((0.025, 0.045))
    masses = [model.body("object").mass[0] for model in task.sim.models]
    assert masses == pytest.approx([OBJECTS[kind].mass for kind in task.kinds])
    assert (min(masses), max(masses)) == pytest.approx((0.035, 0.075))
    assert task.distance == pytest.approx(0.25, abs=1e-4)


def test_the_reward_pays_for_nearness_and_for_time_held_less_effort():
    task = started(true_state=True)
    run(task, [1, 0, 0, 0, 1, 0] + [1] * 12, 1)
    d = task.distance[0]
    expected = 0.25 - d + np.exp(-50 * d**2) + 0.1 - 0.1 * np.hypot(0.2 * 1.5, 0.025)
    assert task.score()[0] == pytest.approx([expected])

    task = started(true_state=True)
    for task.steps[0] in range(20):
        task.advance(task.expert())
    task.score()
    # Nothing moves between these, so only the time held grows.
    near = np.exp(-50 * task.distance[0] ** 2) + 0.1
    rewards = [task.score()[0].item() for _ in range(2)]
    assert rewards == pytest.approx([near + 0.01 + 2 * 0.04, near + 0.01 + 2 * 0.08])


def test_the_expert_holds_on_until_time_is_up():
    played = episodes(Catch.expert, 40)
    caught = [episode for episode in played if episode.info["success"]]
    assert len(caught) >= 34
    for episode in caught:
        assert episode["truncated"][-1] and 25 <= len(episode["action"]) <= 40


def test_an_idle_hand_drops_the_object_which_ends_the_episode():
    played = episodes(lambda task: np.zeros((task.num_envs, 18)), 40)
    dropped = [episode for episode in played if episode["terminated"][-1]]
    assert len(dropped) >= 36
    assert not any(episode.info["success"] for episode in dropped)


def test_touch_is_silent_in_flight_and_feels_the_grasp():
    task = started()
    assert not task.readings["touch"].any()
    for task.steps[0] in range(20):
        task.advance(task.expert())
    assert task.distance < 0.1
    assert (task.touch.read()[0, :, 2].sum(axis=(1, 2)) > 0.1).sum() >= 3


def test_the_object_shows_in_the_image_and_not_in_proprio():
    task = make("catch", 20)
    observation = task.reset()
    assert set(task.observation_spec.keys()) == {"image", "touch", "proprio"}
    assert set(Catch(true_state=True).observation_spec.keys()) == {"state"}
    red, _, blue = observation["image"].int().unbind(-1)
    assert (red > 3 * blue).sum(dim=(1, 2)).min() >= 20
    assert (observation["proprio"] == observation["proprio"][0]).all()


@pytest.mark.parametrize("hold", [1, 8])
def test_bang_bang_actions_neither_diverge_nor_spoil_the_readings(hold):
    task, rng = Catch(4), np.random.default_rng(0)
    observation = task.reset()
    for action in rng.choice([-1.0, 1.0], (160 // hold, 4, 18)).repeat(hold, axis=0):
        observation["action"] = torch.from_numpy(action).float()
        stepped, observation = task.step_and_maybe_reset(observation)
        assert stepped["next", "touch"].abs().max() < 500
        assert stepped["next", "proprio"].abs().max() < 5


def test_a_tracking_error_beyond_the_hand_is_refused():
    with pytest.raises(InputError, match="tracking_error"):
        Catch(tracking_error=0.2)
