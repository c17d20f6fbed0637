import math
from functools import partial

import pytest
import torch

import modules
from modules.nn import ConcatEncoder, ProductOfExpertsEncoder
from modules.nn.decoders import LatentDecoder
from modules.nn.fusion import divergence_from_prior, product_of_experts
from modules.reconstruction import Reconstruction
from vtdata import DataModule, InputError, Schema, Stream, Window

ENCODERS = [ConcatEncoder, ProductOfExpertsEncoder]
SCHEMA = Schema({"keys": Stream("state", (5,)), "cam": Stream("image", (8, 12, 1), "uint8")})
WINDOW = Window({"cam": 2, "keys": 3})


@pytest.fixture
def readings():
    return {"keys": torch.randn(4, 3, 5), "cam": torch.randint(256, (4, 2, 8, 12, 1)).byte()}


@pytest.fixture
def fitted(peg_data, trainer):
    def fit(cls, steps=1, **options):
        encoder = partial(cls, width=16, hidden=32, channels=(4, 4, 4, 4))
        model = Reconstruction(encoder, decoder_hidden=32, decoder_channels=(4, 4), **options)
        data = DataModule(peg_data, batch_size=16)
        trainer(max_steps=steps, limit_val_batches=0).fit(model, data)
        return model, data.sample(32)

    return fit


def test_precisions_add_and_weigh_the_means():
    mean, log_variance = product_of_experts(torch.tensor([0.0, 10]), torch.tensor([1.0, 4]).log())
    assert (mean.item(), log_variance.exp().item()) == pytest.approx((2, 0.8))


def test_the_divergence_sums_over_the_latent():
    divergence = divergence_from_prior(torch.tensor([[2.0, 0]]), torch.tensor([[1.0, 4]]).log())
    assert divergence.item() == pytest.approx(2 + (3 - math.log(4)) / 2)


@pytest.mark.parametrize("cls", ENCODERS)
def test_a_frozen_encoder_gives_one_token_for_any_subset(cls, readings, tmp_path):
    encoder = cls(SCHEMA, WINDOW, width=6, channels=(4, 4))
    modules.save(encoder, tmp_path)
    frozen, latents = modules.load(tmp_path), []
    for names in (["keys"], ["cam"], ["keys", "cam"]):
        subset = {name: readings[name] for name in names}
        values, streams = frozen(subset)
        assert (values.shape, streams) == ((4, 1, 6), ("FUSED",))
        assert torch.equal(values, encoder(subset).values)
        latents.append(values)
    assert len(torch.stack(latents).unique(dim=0)) == 3


def test_the_joint_posterior_is_the_product_of_each_sensors_own(readings):
    encoder = ProductOfExpertsEncoder(SCHEMA, WINDOW, width=6, channels=(4, 4))
    inputs = {name: torch.randn(x.shape) for name, x in readings.items()}
    (a, log_a), (b, log_b) = (encoder.posterior({name: x}) for name, x in inputs.items())
    variance = 1 / (1 / log_a.exp() + 1 / log_b.exp())
    mean = variance * (a / log_a.exp() + b / log_b.exp())
    torch.testing.assert_close(encoder.latent(inputs), mean)
    torch.testing.assert_close(encoder.sample(inputs, torch.ones(4, 6))[0], mean + variance.sqrt())


def test_the_decoder_gives_each_sensors_window(readings):
    decoded = LatentDecoder(SCHEMA, WINDOW, 6, 8, (4, 4))(torch.randn(4, 6))
    assert all(decoded[name].shape == x.shape for name, x in readings.items())
    with pytest.raises(InputError, match="multiples of 8, not 8×12"):
        LatentDecoder(SCHEMA, WINDOW, 6, 8, (4, 4, 4))


def test_the_loss_is_the_weighted_error_of_the_present_readings_plus_the_kl(fitted):
    model, batch = fitted(ProductOfExpertsEncoder, kl=0.5, weights={"image": 0, "wrench": 2})
    for part in (model.decoder, model.encoder):
        for weight in part.requires_grad_(False).parameters():
            weight.zero_()
    truth = model.encoder.normalise(batch)
    kl = 16 * (1 / 3 + math.log(3) - 1) / 2  # three standard normal experts leave a variance of ⅓
    expected = truth["proprio"].square().mean() + 2 * truth["wrench"].square().mean() + 0.5 * kl
    torch.testing.assert_close(model.errors(*model.pose(batch))["loss"], expected)


@pytest.mark.parametrize("cls", ENCODERS)
def test_reconstruction_beats_predicting_the_mean(fitted, cls):
    model, batch = fitted(cls, steps=100, sensors=["proprio", "wrench"], lr=1e-2, warmup=5)
    assert model.errors(*model.pose(batch))["proprio_error"] < 0.5
