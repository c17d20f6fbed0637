from itertools import islice

import numpy as np
import pytest
import torch

from vtdata import InputError
from vtdata.sim import Workcell, make, play
from vtdata.sim.workcell import Rig, workbench
from vtdata.sim.workcell.bench import BOX

TOUCHING = 0.01  # the TCP's height when the pads meet the table


class Bare(Workcell):
    """A 20 mm cube of 40 g on the table, under the gripper."""

    phases = ("one", "two", "three")

    def __init__(self, num_envs=1, compliant=True, **settings):
        workspace = ((0.3, -0.2, -0.02, -1, -1, -1, 0), (0.6, 0.2, 0.2, 1, 1, 1, 0.06))
        rig = Rig(home=(0.45, 0, 0.015), scatter=0, workspace=workspace, **settings)
        spec = workbench(rig)
        cube = spec.worldbody.add_body(name="cube", pos=(0.45, 0, 0.01))
        cube.add_freejoint()
        cube.add_geom(type=BOX, size=(0.01, 0.01, 0.01), mass=0.04, rgba=(1, 0, 0, 1))
        super().__init__(spec, rig, num_envs, compliant, 100, None)
        self.cube, self.latest = self.sim.body("cube").xpos, self.reset()

    def arrange(self, ids):
        pass

    def progress(self):
        return np.zeros((self.num_envs, 3), bool)

    def go(self, steps, x=0.45, y=0.0, z=0.015, turn=(0, 0, 0), grip=0.06):
        action = torch.tensor([x, y, z, *turn, grip]).expand(self.num_envs, 7)
        for _ in range(steps):
            self.latest = self.step_mdp(self.step(self.latest.set("action", action)))
        return {name: values[0].numpy() for name, values in self.latest.items()}


@pytest.mark.parametrize("compliant", [True, False])
def test_the_tool_goes_where_the_action_says(compliant):
    seen = Bare(compliant=compliant).go(8, 0.5, 0.05, 0.1, (0.2, -0.1, 0.5), 0.03)
    assert np.allclose(seen["proprio"], (0.5, 0.05, 0.1, 0.2, -0.1, 0.5, 0.03), atol=1e-4)
    assert np.abs(seen["wrench"]).max() < 0.5


def test_steps_last_100_ms_and_the_controller_ticks_every_8(monkeypatch):
    task, times = Bare(), []
    tick = task.drive.tick

    def timed(goal, left, measured):
        times.extend(task.sim.time[left > 0])
        tick(goal, left, measured)

    monkeypatch.setattr(task.drive, "tick", timed)
    task.go(4)
    assert task.sim.time[0] == pytest.approx(0.4)
    assert np.allclose(times, 0.008 * np.arange(50))


def test_pressing_on_the_table_settles_at_the_force_that_the_compliance_gives():
    task = Bare()
    task.go(3, z=TOUCHING)
    force = task.go(10, z=TOUCHING - 0.008)["wrench"][:, 2]
    assert 0.8 < force.mean() * task.rig.impedance.compliance[2] / 0.008 < 1
    assert force.std() < 0.3
    assert not task.damaged[0]


def test_the_same_press_under_rigid_control_makes_a_protective_stop():
    task = Bare(compliant=False)
    task.go(3, z=TOUCHING)
    assert task.go(1, z=TOUCHING - 0.008)["terminated"]
    assert task.findings(0)["damage"] and task.findings(0)["peak_force"] > 50


def test_the_torque_is_about_the_tcp():
    task = Bare()
    for z in (0.02, 0.016, 0.014, 0.012):  # tilted about y, so the pad at +x lands
        wrench = task.go(3, z=z, turn=(0, 0.2, 0))["wrench"].mean(axis=0)
    assert wrench[2] > 5
    edge = (0.036 * np.cos(0.2) - 0.01 * np.sin(0.2), -0.036 * np.sin(0.2) - 0.01 * np.cos(0.2))
    assert wrench[4] == pytest.approx(edge[1] * wrench[0] - edge[0] * wrench[2], rel=0.1)


def test_grip_force_grows_in_step_with_the_squeeze_and_stays_on_the_gel():
    task = Bare(pad_stiffness=1000)
    assert (task.go(1)["gel_left"] == 128).all()
    shown = []
    for squeeze in (0.002, 0.004, 0.008):
        seen = task.go(6, grip=0.02 - squeeze)
        assert -seen["fingertip"][2] == pytest.approx(1000 * squeeze / 2, rel=0.1)
        shown.append([np.abs(seen[gel] - 128.0).mean() for gel in ("gel_left", "gel_right")])
    assert (np.diff(shown, axis=0, prepend=0) > 0).all()


@pytest.mark.parametrize(("friction", "held"), [(0.3, True), (0.15, False)])
def test_a_grasp_holds_only_if_friction_bears_the_weight(friction, held):
    task = Bare(pad_stiffness=1000, pad_friction=friction)  # 1 N a pad, against 0.39 N
    task.go(5, grip=0.018)
    for z in np.linspace(0.015, 0.045, 8):
        seen = task.go(1, z=z, grip=0.018)
    assert (task.cube[0, 2] > 0.03) == held
    assert seen["wrench"][:, 2].mean() == pytest.approx(-0.39 * held, abs=0.12)


def test_the_reflex_gets_the_streams_readings_and_steers_within_the_step():
    task, given = Bare(2), []

    def reflex(wrench):
        given.append(wrench)
        return np.array([[0.45, 0, 0.025, 0, 0, 0, 0.06], [0.45, 0, 0.015, 0, 0, 0, 0.06]])

    task.reflex = reflex
    task.go(1)
    assert np.array_equal(np.stack(given, axis=1), task.latest["wrench"][:, :5])
    assert np.allclose(task.drive.reference[:, 2], (0.025, 0.015))
    assert task.latest["proprio"][0, 2] > 0.02

    task.reflex = lambda wrench: np.full((2, 7), np.nan)
    with pytest.raises(InputError, match="NaN"):
        task.go(1)


def test_the_wrist_camera_rides_with_the_gripper_and_resolves_a_millimetre():
    def column(seen):
        red = seen["wrist"][..., 0] > 2.0 * seen["wrist"][..., 1]
        return np.nonzero(red)[1].mean()

    task = Bare()
    before, after = (column(task.go(5, x=x, z=0.045)) for x in (0.45, 0.455))
    assert before == pytest.approx(31.5, abs=0.5)
    assert 3.5 < before - after < 6


@pytest.mark.parametrize(("name", "compliant"), [("plug", True), ("assembly", False)])
def test_wild_actions_do_damage_but_do_not_diverge(name, compliant):
    task, rng = make(name, 4, compliant=compliant, max_steps=30), np.random.default_rng(0)
    jolt = (0.02, 0.02, 0.02, 0.2, 0.2, 0.4, 0.03)
    episodes = list(islice(play(task, lambda _: rng.normal(task.expert(), jolt)), 8))
    assert any(episode.info["damage"] for episode in episodes)
    for episode in episodes:
        assert episode.info["damage"] == (episode.info["peak_force"] > 50)
        assert episode.info["damage"] == episode["terminated"][-1]
        assert np.abs(episode["proprio"]).max() < 1
