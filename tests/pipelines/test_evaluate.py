from functools import partial

import numpy as np
import pytest
import torch

import modules
from modules.nn import CrossAttention, Pooling, ProductOfExpertsEncoder
from modules.nn.normaliser import Normaliser
from modules.nn.stems import ConvStem
from modules.rl import GaussianActor, Policy
from pipelines.pictures import pictures_in
from pipelines.stages.attention import as_grid, attention_figures
from pipelines.stages.evaluate import Evaluate
from pipelines.stages.perturbations import dropped, noisy
from vtdata import Schema, Stream
from vtdata.sim import Peg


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
