import os
import subprocess
import sys
from itertools import islice

import mujoco
import numpy as np
import pytest
import torch

from vtdata import InputError
from vtdata.sim import Door, Lift, Robosuite, TwoArmLift, make, play
from vtdata.sim.adapters.adapter import build_alike, keeping_generators
from vtdata.sim.adapters.compatibility import import_robosuite

MULTICCD = int(mujoco.mjtDisableBit.mjDSBL_MULTICCD)


def expert_episodes(task, count):
    return list(islice(play(task, lambda _: task.expert()), count))


def red(image):
    return image[..., 0].astype(int) > 3 * image[..., 1].astype(int)


def joint_control():
    robosuite = import_robosuite()
    config = robosuite.load_composite_controller_config(robot="Panda")
    part = robosuite.load_part_controller_config(default_controller="JOINT_POSITION")
    config["body_parts"]["right"] = part | {"gripper": {"type": "GRIP"}}
    return config


@pytest.mark.parametrize(
    ("name", "robots", "lean"),
    [
        ("Door", ["UR5e"], True),
        ("TwoArmLift", ["Panda", "Panda"], True),
        ("Lift", ["Panda"], False),
    ],
)
def test_trajectories_and_rewards_equal_stock_robosuites(name, robots, lean):
    options = {"gripper_types": "Robotiq85Gripper", "reward_shaping": True}
    if not lean:
        options["controller_configs"] = joint_control()
    task = Robosuite(2, name, robots, options)
    assert (task._loop is not None) == lean
    headless = {"has_offscreen_renderer": False, "use_camera_obs": False, "hard_reset": False}
    [stock] = build_alike(
        lambda: import_robosuite().make(name, robots=robots, **options, **headless), 1
    )
    stock.sim.model.opt.disableflags |= MULTICCD

    rng = np.random.default_rng(0)
    for episode in range(2):
        with keeping_generators():
            for env in (stock, *task.envs):
                np.random.seed(episode + 9 * (env is task.envs[0]))
                env.reset()
        start = stock.sim.data.qpos.copy()
        for action in rng.uniform(-1, 1, (12, 2, stock.action_dim)):
            task.advance(action)
            assert task.score()[0][1] == pytest.approx(stock.step(action[1])[1], abs=1e-6)
            assert task.envs[1].sim.data.qpos == pytest.approx(stock.sim.data.qpos, abs=1e-5)
        assert np.abs(stock.sim.data.qpos - start).max() > 0.1


def test_stepping_on_one_model_keeps_each_door_where_it_was_placed(monkeypatch):
    def angles():
        task = Door(2)
        task.reset()
        for _ in range(10):
            task.advance(task.expert())
        return np.array([data.qpos for _, data in task.simulations])

    shared = angles()
    monkeypatch.setattr(Door, "alike", False)
    assert np.array_equal(shared, angles()) and not np.allclose(*shared, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "options", "prize"),
    [
        ("door", {}, 300),
        *[("lift", {"shape": shape}, 300) for shape in ("cube", "cylinder", "capsule", "tiny")],
        ("two_arm_lift", {}, 15_000),
    ],
)
def test_the_expert_succeeds_with_every_pad_pressed(name, options, prize):
    task = make(name, **options)
    for episode in expert_episodes(task, 2):
        assert episode["terminated"][-1] and episode["reward"][-1] == prize
        assert 0 <= episode["reward"][:-1].min() < episode["reward"][:-1].max() < prize / 80
        for pad in task.schema.of_kind("touch"):
            pressure = episode[pad][:, 2].sum(axis=(1, 2))
            assert pressure.max() > 1 and (name == "door" or pressure[0] == 0)
    assert [outcome.success for outcome in task.outcomes] == [True, True]


@pytest.mark.parametrize("multiccd", [False, True])
def test_the_cube_stays_held_only_without_multiccd(multiccd, monkeypatch):
    if multiccd:
        monkeypatch.setattr("vtdata.sim.adapters.robosuite.disable_multiccd", lambda scene: None)
    task = Lift(2)
    task.reset()
    for step in range(70):
        task.advance(task.expert() if step < 40 else np.tile(np.eye(7)[6], (2, 1)))
    heights = np.array([env.sim.data.xpos[env.cube_body_id, 2] - 0.8 for env in task.envs])
    assert (heights > 0.08).all() != multiccd


def test_the_pads_bear_the_weight_of_a_held_cube_towards_their_tips():
    task = Lift(2)
    task.reset()
    for step in range(60):
        task.advance(np.stack([task.expert()[0] if step < 35 else np.eye(7)[6], -np.eye(7)[6]]))
    readings = task.sense(np.arange(2), first=False)
    held, free = np.stack([readings["touch_left"], readings["touch_right"]], 1).sum(axis=(2, 4, 5))
    [(model, data), _], pads = task.simulations, ["left", "right"]
    axes = [data.geom(f"gripper0_right_{side}_fingerpad_collision").xmat for side in pads]
    # In a pad's geom, x is shear x, z is shear y, and the pad is pressed along y.
    down = -np.einsum("pi,pi", np.array(axes)[:, [6, 8, 7]], held)
    assert down == pytest.approx(9.81 * model.body("cube_main").mass[0], rel=0.1)
    assert held[:, 2].min() > 5 and not free.any()


def test_the_door_episode_ends_unpaid_when_the_gripper_leaves_the_handle():
    task = Door()
    episode = next(play(task, lambda _: np.eye(6)[[2]]))
    assert episode["terminated"][-1] and episode["reward"][-1] == 0 and len(episode["reward"]) < 30
    assert not task.outcomes[0].success


def test_the_latch_holds_the_door_shut():
    task = Door(max_steps=30)
    next(play(task, lambda _: 0.5 * np.eye(6)[[1]]))
    assert not task.outcomes[0].success and task.outcomes[0].total_reward < 30 * 0.15


def test_the_image_follows_a_body_that_robosuite_moves_in_the_model():
    task = Door()
    task.reset()
    [(model, data)], before = task.simulations, task.readings["image"]
    model.body("Door_main").pos[2] += 5
    mujoco.mj_forward(model, data)
    after = task.sense(np.array([0]), first=True)["image"]
    panel = [(image[..., 2] > 1.7 * image[..., 0]).mean() for image in (before, after)]
    assert panel[0] > 0.25 and panel[1] == 0


@pytest.mark.parametrize(("shape", "pixels"), [("cube", 40), ("tiny", 9)])
def test_the_object_shows_in_the_first_image(shape, pixels):
    task = Lift(shape=shape)
    assert min(red(task.reset()["image"].numpy()).sum() for _ in range(20)) >= pixels


def test_two_arms_have_four_pads_and_fourteen_actions():
    task = TwoArmLift()
    touches = ["touch_left_0", "touch_right_0", "touch_left_1", "touch_right_1"]
    assert list(task.schema.sensors) == ["image", *touches]
    assert task.schema["action"].shape == (14,)


@pytest.mark.parametrize(
    ("name", "robot", "pads"),
    [("Stack", "Sawyer", 2), ("NutAssemblySingle", "Panda", 2), ("Wipe", "Panda", 0)],
)
def test_other_environments_repeat_for_any_number_of_envs(name, robot, pads):
    def states(num_envs):
        task = Robosuite(num_envs, name, robot, proprioception=True, max_steps=2)
        assert len(task.schema.of_kind("touch")) == pads
        episodes = islice(play(task, lambda _: task.action_spec.zero() + 0.5), 3)
        return [(e["image"].tobytes(), e["proprioception"].tobytes()) for e in episodes]

    np.random.seed(5)
    alone = states(1)
    assert alone == states(2) and len(set(alone)) == 3
    assert np.random.rand() == np.random.RandomState(5).rand()


def test_success_ends_an_episode_only_if_asked():
    for success_ends in (False, True):
        task = Robosuite(success_ends=success_ends)
        first = task.reset()
        task.envs[0].sim.data.qpos[-5] += 0.3
        step = task.step(first.set("action", torch.zeros(1, 7)))["next"]
        assert task.success[0] and step["terminated"].item() == success_ends


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "Lfit"}, "did you mean 'Lift'"),
        ({"robots": "Pando"}, "did you mean 'Panda'"),
        ({"camera": "agent"}, "did you mean 'agentview'"),
        ({"camera": "robot0_eye_in_hand"}, "must not move"),
        ({"options": {"hard_reset": True}}, "hard_reset can only be False"),
        ({"options": {"sped": 2}}, "cannot build Lift.*sped"),
        ({"image_size": 0}, "image_size"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        Robosuite(**arguments)


def test_it_runs_silently_where_opencv_cannot_load(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object')")
    script = f"""
import os, sys
sys.path.insert(0, {str(tmp_path)!r})
import vtdata.sim
assert "robosuite" not in sys.modules and "gymnasium_robotics" not in sys.modules
vtdata.sim.make("door").rollout(2)
assert "MUJOCO_GL" not in os.environ and "cv2" not in sys.modules
"""
    bare = {key: value for key, value in os.environ.items() if key not in ("DISPLAY", "MUJOCO_GL")}
    run = subprocess.run([sys.executable, "-c", script], env=bare, capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")
