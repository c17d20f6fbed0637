from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

import modules
import vtdata
from modules.acting import Acting, Runner
from modules.nn import CNNEncoder, CrossAttention, Pooling, ProductOfExpertsEncoder
from modules.nn.normaliser import Normaliser
from modules.nn.stems import ConvStem
from modules.rl import GaussianActor, Policy
from pipelines import taxels
from pipelines.pictures import pictures_in
from pipelines.stages.attention import as_grid, attention_figures
from pipelines.stages.evaluate import Evaluate
from pipelines.stages.forces import force_figures
from pipelines.stages.perturbations import dropped, noisy
from pipelines.timeline import timeline
from vtdata import Schema, Stream, Window, Writer
from vtdata.sim import Peg, Task, play


class Telltale(Peg):
    """Succeeds at once if the first action is positive. Its joints read `reading`, which the
    policy below passes on, and its wrench swings between 0 and 6."""

    def __init__(self, num_envs, reading=1.0):
        super().__init__(num_envs, max_steps=1)
        self.reading = reading

    def advance(self, action):
        self.action = action

    def sense(self, ids, first):
        readings = super().sense(ids, first)
        readings["proprio"][:] = self.reading
        readings["wrench"][:] = 3 if first else np.array([0, 6, 0, 6])[:, None]
        return readings

    def score(self):
        return np.zeros(self.num_envs), self.action[:, 0] > 0


@pytest.fixture(scope="module")
def telltale_policy(tmp_path_factory):
    """Reads only the joints. Its first action is positive if the first of them is above ½."""
    task, path = Telltale(1), tmp_path_factory.mktemp("policy")
    schema = task.schema.select(["proprio", "action"])
    encoder = ProductOfExpertsEncoder(schema, task.window, width=1, hidden=1)
    policy = Policy(schema, encoder, GaussianActor(Pooling(["FUSED"], 1), 4, hidden=[]))
    for name, weight in policy.requires_grad_(False).named_parameters():
        weight.zero_().view(-1)[0] = name.endswith("weight")
    policy.actor.mlp[0].bias[0] = -0.5
    modules.save(policy, path)
    return path


def test_each_condition_is_scored_apart_with_its_interval(telltale_policy, tmp_path):
    found = Evaluate(
        telltale_policy,
        Telltale,
        episodes=100,
        swap=["image"],
        drop=["proprio", "wrench"],
        noise={"proprio": 1.0},
        shift={"low": partial(Telltale, reading=0.4), "high": partial(Telltale, reading=2.0)},
    ).run(tmp_path)
    rates = {key.removesuffix("success_rate"): x for key, x in found.items() if key[-4:] == "rate"}
    del rates["sampled_"]
    assert rates == {
        "": 1,
        "dropped_proprio_": 0,
        "noisy_proprio_": pytest.approx(0.69, abs=0.12),  # Φ(½)
        "shifted_low_": 0,
        "shifted_high_": 1,
    }
    assert found["shifted_low_success_rate_high"] == pytest.approx(0.037, abs=1e-3)
    assert found["force_interaction"] == pytest.approx((4 * 9 / 5) ** 0.5)  # of 3, 0, 6, 0, 6
    assert len(pictures_in(tmp_path)) == 1  # the video: this policy has no attention


def test_noise_does_not_depend_on_how_many_simulations_run(telltale_policy, tmp_path):
    a, b = (
        Evaluate(telltale_policy, Telltale, 30, noise={"proprio": 2.0}, num_envs=n).run(tmp_path)
        for n in (4, 15)
    )
    assert a["noisy_proprio_success_rate"] == b["noisy_proprio_success_rate"]


def test_faults_are_measured_against_the_pretraining_data_and_stay_raw():
    normaliser = Normaliser(Schema({"cam": Stream("image", (50, 50, 2), "uint8")}))
    normaliser.fit({"cam": torch.tensor([[90, 0], [110, 200]])})
    image = torch.full((1, 50, 50, 2), 250, dtype=torch.uint8)
    assert dropped(normaliser, "cam", image).unique().tolist() == [100]
    shaken = noisy(normaliser, "cam", 0.1, [np.random.default_rng(0)], image)
    assert shaken.dtype == torch.uint8
    assert shaken[..., 0].float().std() == pytest.approx(1, abs=0.1)
    assert (shaken[..., 1].min() > 200, shaken[..., 1].max()) == (True, 255)  # no wrapping round


def test_a_tokens_weight_is_drawn_on_its_own_patch():
    stem, weights = ConvStem((32, 48, 1), width=4, channels=(4, 4, 4)), torch.arange(6.0)
    image = stem.assemble(weights[None, :, None].expand(1, 6, stem.patch_size))
    assert as_grid(weights.numpy(), 32, 48).tolist() == image[0, ::16, ::16, 0].tolist()


def test_the_curves_show_the_most_attended_token_of_each_sensor(peg_encoder):
    task, encoder = Peg(3), modules.load(peg_encoder)
    readings = task.reset()
    tokens, streams = encoder(readings)
    critic = CrossAttention(streams, 16).requires_grad_(False)
    policy = Policy(task.schema, encoder, GaussianActor(Pooling(streams, 16), 4), critic)
    figure, _ = attention_figures(policy, readings).values()
    curves = {line.get_label(): line.get_ydata() for line in figure.axes[-1].lines}
    weights = critic.attention(tokens).mean(1).numpy()
    np.testing.assert_allclose(curves["image"], weights[:, :16].max(1))
    np.testing.assert_allclose(curves["wrench"], weights[:, 17])


class Ramp(Task):
    """Its image is noise that brightens with the step in one corner. Its left pad's pressure grows
    likewise, and its right pad's shear x is steady, negative and far weaker."""

    def __init__(self, num_envs, senses=("image", "touch_left", "touch_right"), rate=1 / 0.006):
        super().__init__(num_envs, max_steps=300 if "image" in senses else 5)
        pad = Stream("touch", (3, 32, 32), unit="N", rate=rate)
        streams = {"image": Stream("image", (64, 64, 3), "uint8", rate=rate)}
        sensors = {name: streams.get(name, pad) for name in senses}
        sensors["proprio"] = Stream("state", (14,), unit="rad, rad/s", rate=rate)
        self.declare(sensors, Stream("action", (1,), rate=rate), Window())
        self.progress = np.zeros(num_envs)

    def begin(self, ids):
        self.progress[ids] = 0

    def advance(self, action):
        self.progress += 1 / self.max_steps

    def sense(self, ids, first):
        sensors, progress = self.schema.sensors.items(), self.progress[ids].reshape(-1, 1, 1, 1)
        readings = {name: np.zeros((len(ids), 1, *x.shape), x.dtype) for name, x in sensors}
        if "image" in readings:
            readings["image"][:, 0] = [self.rngs[i].integers(0, 256, (64, 64, 3)) for i in ids]
            readings["image"][:, :, :16, :16] = 250 * progress[..., None]
        if "touch_left" in readings:
            readings["touch_left"][:, :, 2, :8, :8] = 2 * progress
            readings["touch_right"][:, :, 0, :8, :8] = -0.01
        return readings

    def score(self):
        return np.zeros(self.num_envs), np.zeros(self.num_envs, bool)


def evaluate_ramp(path, episodes, **options):
    task = Ramp(1, **options)
    schema = task.schema.select(["proprio", "action"])
    encoder = ProductOfExpertsEncoder(schema, task.window, width=1, hidden=1)
    actor = GaussianActor(Pooling(["FUSED"], 1), 1, hidden=[])
    modules.save(Policy(schema, encoder, actor), path / "policy")
    found = Evaluate(path / "policy", partial(Ramp, **options), episodes, num_envs=episodes)
    assert found.run(path)["episode_steps"] == task.max_steps
    return pictures_in(path)


def test_touch_is_filmed_in_step_with_the_camera_on_one_scale_and_the_film_is_small(tmp_path):
    [(caption, path)] = evaluate_ramp(tmp_path, 10).items()
    assert caption.startswith("image beside touch_left above touch_right in the first 10 test")
    assert "up to 0.01 N a taxel, then pressure, up to 2 N" in caption
    assert path.stat().st_size <= 1_500_000
    greys, pressures = [], []
    with Image.open(path) as film:
        for frame in ImageSequence.Iterator(film):
            pixels = np.asarray(frame.convert("RGB"), int)
            assert frame.info["duration"] >= 20
            assert pixels[35, 67].tolist() == list(taxels.RAMP[0])  # the right pad's shear x
            assert not pixels[2, 67].any()  # the left pad's
            level = np.abs(taxels.PALETTE - pixels[2, 133]).sum(axis=1).argmin() / taxels.LEVELS
            greys.append(pixels[2, 2].mean() / 250)
            pressures.append((level - 1) ** 2)
    assert len(greys) > 15 and (pressures[0], pressures[-1]) == (0, 1)
    np.testing.assert_allclose(pressures, greys, atol=0.15)


@pytest.mark.parametrize(("senses", "films"), [((), 0), (("touch",), 1)])
def test_a_task_with_no_image_is_evaluated_and_any_touch_is_filmed(tmp_path, senses, films):
    assert len(evaluate_ramp(tmp_path, 2, senses=senses)) == films


def test_taxel_maps_are_stored_exactly_and_their_timeline_shows_maps_and_net_forces(tmp_path):
    task = Ramp(2, senses=("touch_left", "touch_right"))
    [played] = islice(play(task, lambda _: np.zeros((2, 1))), 1)
    with Writer(tmp_path, task.schema, task.window) as writer:
        writer.add(played)
    dataset = vtdata.open(tmp_path)
    assert (dataset[0]["touch_left"] == played["touch_left"]).all()

    maps, _, net, *_ = timeline(dataset[0], dataset.schema).axes
    assert len(maps.images) == 10 and "up to 2 N" in maps.get_title("left")
    forces = np.array([line.get_ydata() for line in net.lines])
    np.testing.assert_allclose(forces, np.outer([0, 0, 128], np.linspace(0, 1, 6)), rtol=1e-6)


class Press(Task):
    """Its wrench reads `stiffness` × step, and calls the reflex with that. Odd episodes do harm.
    `taken` is the sum of its actions, as the reflex left them."""

    def __init__(self, num_envs, stiffness=1.0):
        super().__init__(num_envs, max_steps=3)
        sensors = {
            "scene": Stream("image", (16, 16, 3), "uint8", rate=10),
            "gel": Stream("touch", (8, 8, 3), "uint8", rate=10),
            "wrench": Stream("wrench", (6,), rate=10),
        }
        self.declare(sensors, Stream("action", (1,), rate=10), Window())
        self.stiffness, self.taken, self.reflex = stiffness, np.zeros(num_envs), None

    def begin(self, ids):
        self.taken[ids] = 0

    def advance(self, action):
        self.taken += self.reflex(self.sense(np.arange(self.num_envs), False)["wrench"][:, 0])[:, 0]

    def sense(self, ids, first):
        sensors = self.schema.sensors.items()
        readings = {name: np.zeros((len(ids), 1, *x.shape), x.dtype) for name, x in sensors}
        readings["wrench"][:, 0, 2] = -self.stiffness * self.steps[ids]
        readings["scene"][..., 0], readings["gel"][..., 2] = 200, 100
        return readings

    def score(self):
        return np.zeros(self.num_envs), np.zeros(self.num_envs, bool)

    def findings(self, i):
        harm = {"damage": bool(self.episodes[i] % 2), "peak_force": 3 * self.stiffness}
        return harm | {"taken": self.taken[i]}


class Counting(Runner):
    """Its reflex gives the episode's step number, from 1, plus the force."""

    def __init__(self, episodes):
        self.steps = np.zeros((episodes, 1))

    def reset(self, ids, rngs):
        self.steps[ids] = 0

    def __call__(self, readings):
        self.steps += 1
        return torch.zeros(self.steps.shape)

    def reflex(self, wrench):
        return self.steps + wrench[:, 2:3]


class Counter(Acting):
    def __init__(self):
        super().__init__()
        self.schema, self.window = Press(1).schema.select(["wrench", "action"]), Window()
        self.encoder, self.provenance = CNNEncoder(self.schema, self.window, width=2), {}

    def runner(self, episodes=1):
        return Counting(episodes)


@pytest.fixture(scope="module")
def pressed(tmp_path_factory):
    out, rigid = tmp_path_factory.mktemp("pressed"), {"rigid": partial(Press, stiffness=10.0)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pipelines.stages.evaluate.load", lambda _: Counter())
        found = Evaluate(out, Press, 6, drop=["wrench"], shift=rigid, num_envs=2).run(out)
    return found, pictures_in(out)


def test_findings_are_rates_and_means_under_each_condition(pressed):
    found, _ = pressed
    assert found["damage_rate"] == found["shifted_rigid_damage_rate"] == 0.5
    assert found["damage_rate_low"] == pytest.approx(0.188, abs=1e-3)
    assert (found["peak_force"], found["shifted_rigid_peak_force_high"]) == (3, 30)
    assert not any(name.startswith("sampled") for name in found)


def test_a_runner_is_reset_with_each_episode_and_its_reflex_feels_the_fault(pressed):
    found, _ = pressed
    assert found["taken"] == (1 + 2 + 3) - (0 + 1 + 2)
    assert found["shifted_rigid_taken_low"] == 6 - 30
    assert found["dropped_wrench_taken"] == 6


def test_gel_pictures_are_filmed_beside_the_camera_and_the_force_is_drawn(pressed):
    (caption, path), (second, _) = pressed[1].items()
    assert caption == "scene beside gel in the first 6 test episodes"
    assert second.startswith("the force that wrench reads in the first 4")
    with Image.open(path) as film:
        pixels = np.asarray(film.convert("RGB"))
    assert pixels[0, [0, 17]].tolist() == [[200, 0, 0], [0, 0, 100]]


def test_each_condition_has_its_force_in_each_episodes_panel():
    conditions = {}
    for label, stiffness in (("soft", 1), ("rigid", 10)):
        task = Press(2, stiffness)
        task.reflex = lambda wrench: wrench
        conditions[label] = list(islice(play(task, lambda _: np.zeros((2, 1))), 2))
    [figure] = force_figures(conditions, task.schema).values()
    curves = {line.get_label(): line.get_xydata()[-1].tolist() for line in figure.axes[1].lines}
    assert curves == {"soft": [0.3, 3], "rigid": [0.3, 30]}
