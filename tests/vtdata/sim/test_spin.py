import mujoco
import numpy as np
import pytest
import torch

from vtdata.sim import Spin, make
from vtdata.sim.allegro import PADS, add_allegro, scene
from vtdata.sim.tasks.spin import turn_about_z


def step(task, action=0.0):
    action = torch.tensor(np.broadcast_to(action, (task.num_envs, 16)), dtype=torch.float32)
    return task.step(task.fake_tensordict().set("action", action))["next"]


def started(num_envs=1, **options):
    task = make("spin", num_envs, **options)
    task.reset()
    return task


def turned(quat, axis, angle):
    turn, result = np.empty(4), np.empty(4)
    mujoco.mju_axisAngle2Quat(turn, np.array(axis, float), angle)
    mujoco.mju_mulQuat(result, turn, quat)
    return result


def test_the_hand_has_the_allegros_dimensions_ranges_and_mass():
    spec = scene(0.005)
    add_allegro(spec, spec.worldbody, (0, 0, 0), (1, 0, 0, 0))
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    length, splay = 0.0164 + 0.054 + 0.0384 + 0.0267, np.radians(5)
    first = (0, 0.0435 + length * np.sin(splay), -0.001542 + length * np.cos(splay))
    assert data.body("first_tip").xpos == pytest.approx(first)
    assert data.body("third_tip").xpos == pytest.approx(np.multiply(first, (1, -1, 1)))
    thumb = (0.477714, -0.521334, -0.521334, -0.477714)
    assert data.body("thumb_knuckle").xquat == pytest.approx(thumb, abs=1e-6)
    assert data.body("thumb_tip").xpos == pytest.approx((-0.0132, 0.1677, -0.0861), abs=1e-4)

    data.joint("second_proximal").qpos = np.pi / 2
    mujoco.mj_kinematics(model, data)
    assert data.body("second_tip").xpos == pytest.approx((length - 0.0164, 0, 0.0007 + 0.0164))
    assert model.nv == model.nu == 16
    assert model.joint("thumb_knuckle").range == pytest.approx((0.263, 1.396))
    assert model.body("palm").subtreemass == pytest.approx(1.08, abs=0.01)


def test_actions_span_each_joints_range():
    task = started(true_state=True)
    for _ in range(20):
        step(task, [0, -1, -1, -1] * 3 + [-1] * 4)
    expected = [0, -0.196, -0.174, -0.227] * 3 + [0.263, -0.105, -0.189, -0.162]
    assert task.angles[0] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("axis", "expected"), [((0, 0, 1), 0.1), ((0, 0, -1), -0.1), ((1, 0, 0), 0), ((0, 1, 0), 0)]
)
def test_only_turning_about_the_normal_counts_whichever_face_is_up(axis, expected):
    before = np.array([0.1, -0.7, 0.5, 0.5])
    after = turned(before, axis, 0.1)
    assert turn_about_z(before[None], after[None]) == pytest.approx([expected])


def test_the_reward_is_the_clipped_turn_and_success_is_half_a_turn_in_all():
    task = started(true_state=True)

    def score(angle):
        task.quat[0] = turned(task.quat[0], (0, 0, 1), angle)
        return [value.item() for value in task.score()]

    assert score(0.15) == [pytest.approx(0.15), False]
    assert score(-0.5) == [pytest.approx(-0.2), False]
    assert [score(0.3)[1] for _ in range(16)] == [False] * 15 + [True]  # -0.05 + 16 × 0.2 > π
    assert not task.ends()[0]
    task.block[0, 2] = -0.01
    assert score(0.1) == [-1, False]


def test_a_drop_ends_the_episode_and_a_resting_block_does_not():
    task = started(2, true_state=True)
    task.block[1, 0] = -0.2
    last = [step(task) for _ in range(3)][-1]
    assert last["terminated"].flatten().tolist() == [False, True]
    assert last["reward"].flatten().tolist() == [pytest.approx(0, abs=0.05), -1]


def test_the_block_starts_clear_of_the_hand():
    task = started(100, true_state=True)
    contacts = task.sim.bind("qfrc_constraint")
    task.sim.forward()
    assert not contacts.any()


def test_the_palm_alone_feels_a_block_that_rests_on_it():
    task = started()
    task.block[0], task.quat[0] = (-0.04, 0.025, 0.03), (1, 0, 0, 0)
    for _ in range(5):
        touch = step(task, [0, -0.5, -0.5, -0.5] * 3 + [-1] * 4)["touch"][0]
    assert not task.touch.read()[:, :16].any()
    shear_x, shear_y, pressure = touch.sum(dim=(1, 2)).tolist()
    weight, lean = 0.08 * 9.81, np.radians(18.7)
    assert pressure == pytest.approx(weight * np.cos(lean), 0.02)
    assert np.hypot(shear_x, shear_y) == pytest.approx(weight * np.sin(lean), 0.02)


@pytest.mark.parametrize("patch", [0, 5, 10, 11, 13, 15])
def test_a_press_on_one_link_shows_on_its_patch(patch):
    task = started()
    task.angles[:] = task.sim.ctrl[:] = [0] * 12 + [0.3, 0, 0, 0]
    task.sim.forward()
    geom = task.sim.geom(PADS[patch].geoms)
    normal, depth = geom.xmat[0].reshape(3, 3)[:, 0], task.sim.model.geom(PADS[patch].geoms).size[0]
    mujoco.mju_quatZ2Vec(task.quat[0], np.ones(3))
    task.quat[0, 1:] *= -1  # a corner is now lowest
    towards = np.empty(4)
    mujoco.mju_quatZ2Vec(towards, normal.copy())
    mujoco.mju_mulQuat(task.quat[0], towards, task.quat[0].copy())
    task.block[0] = geom.xpos[0] + normal * (depth + 0.03 * np.sqrt(3) - 5e-4)
    task.sim.forward()
    assert np.flatnonzero(task.touch.read()[0, :, 2].sum(axis=(1, 2))).tolist() == [patch]


def test_the_image_shows_a_quarter_turn_which_leaves_the_outline_as_it_was():
    task, ids = started(), np.arange(1)
    before = task.camera.draw(ids, task.rngs)
    task.quat[0] = turned(task.quat[0], (0, 0, 1), np.pi / 2)
    task.sim.forward()
    assert (task.camera.draw(ids, task.rngs) != before).any(axis=-1).sum() > 100


def test_state_is_observed_only_when_asked_for_and_changes_no_physics():
    seeing, knowing = started(), started(true_state=True)
    assert set(seeing.observation_spec.keys()) == {"image", "touch"}
    assert set(knowing.observation_spec.keys()) == {"state"}
    for action in np.random.default_rng(0).uniform(-1, 1, (10, 16)):
        assert step(seeing, action)["reward"] == pytest.approx(step(knowing, action)["reward"])


@pytest.mark.parametrize("hold", [1, 8])
def test_bang_bang_actions_neither_diverge_nor_spoil_the_readings(hold):
    task, rng = Spin(4), np.random.default_rng(0)
    observation = task.reset()
    for action in rng.choice([-1.0, 1.0], (160 // hold, 4, 16)).repeat(hold, axis=0):
        observation["action"] = torch.from_numpy(action).float()
        stepped, observation = task.step_and_maybe_reset(observation)
        assert stepped["next", "touch"].abs().max() < 500
        assert np.abs(task.sim.qvel[:, :16]).max() < 20
