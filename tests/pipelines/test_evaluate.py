from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

import modules
import vtdata
from modules.nn import CrossAttention, Pooling, ProductOfExpertsEncoder
from modules.nn.normaliser import Normaliser
from modules.nn.stems import ConvStem
from modules.rl import GaussianActor, Policy
from pipelines import taxels
from pipelines.pictures import pictures_in
from pipelines.stages.attention import as_grid, attention_figures
from pipelines.stages.evaluate import Evaluate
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
