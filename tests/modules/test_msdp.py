from functools import partial

import pytest
import torch

from modules.msdp import MaskedPretraining, MultisensoryEncoder
from modules.nn.masking import choose_visible
from vtdata import DataModule, InputError

SMALL = partial(MultisensoryEncoder, width=32, depth=1, channels=(4, 8, 16))


@pytest.fixture
def fitted(peg_data, trainer):
    def fit(steps=1, encoder=SMALL, **options):
        model, data = MaskedPretraining(encoder, **options), DataModule(peg_data, batch_size=16)
        trainer(max_steps=steps, limit_val_batches=0).fit(model, data)
        return model, data.sample(32)

    return fit


def test_masking_keeps_the_right_number_and_never_hides_all_of_vision():
    is_vision = torch.tensor([False] * 8 + [True] * 2)
    visible = choose_visible(2000, is_vision, mask_ratio=0.7)
    assert all(len(set(row)) == 3 for row in visible.tolist())
    assert is_vision[visible].any(dim=1).all()
    assert visible.flatten().bincount()[:8].float().mul(1 / 2000).tolist() == pytest.approx(
        [2 / 9] * 8, abs=0.04
    )


def test_a_masked_sensor_cannot_leak_into_the_prediction(fitted):
    model, batch = fitted()
    given, _, _ = model.pose(batch)
    changed = given | {"proprio": given["proprio"] + 1}
    without, including = torch.tensor([[0, 5, 17]] * 32), torch.tensor([[0, 5, 16]] * 32)
    assert torch.equal(*(model.predict(x, without)["proprio"] for x in (given, changed)))
    assert not torch.equal(*(model.predict(x, including)["proprio"] for x in (given, changed)))


@pytest.mark.parametrize("target", ["next", "current"])
def test_the_loss_is_the_weighted_error_against_the_right_observation(fitted, target):
    model, batch = fitted(target=target, weights={"image": 3, "wrench": 0})
    for head in model.decoder.heads:
        head.requires_grad_(False).weight.zero_(), head.bias.zero_()
    truth = model.encoder.normalise(batch["next"] if target == "next" else batch)
    expected = 3 * truth["image"].square().mean() + truth["proprio"].square().mean()
    torch.testing.assert_close(model.errors(*model.pose(batch))["loss"], expected)


@pytest.mark.parametrize(("target", "matters"), [("next", True), ("current", False)])
def test_only_prediction_is_conditioned_on_the_action(fitted, target, matters):
    model, batch = fitted(target=target)
    given, _, visible = model.pose(batch)
    a, b = (model.predict(given | {"action": s * batch["action"]}, visible) for s in (1, -1))
    assert (not torch.equal(a["image"], b["image"])) == matters


def test_pretraining_beats_predicting_the_mean(fitted):
    model, batch = fitted(steps=200, lr=3e-3, warmup=10, mask_ratio=0.3)
    errors = model.errors(*model.pose(batch))
    assert errors["image_error"] < 0.8 and errors["proprio_error"] < 0.6


def test_the_cls_token_is_never_masked_and_the_decoder_reads_it(fitted):
    model, batch = fitted(encoder=partial(SMALL, cls_token=True))
    assert model.encoder(batch).streams[-2:] == ("wrench", "CLS")
    fused = []
    model.encoder.fuse.register_forward_hook(lambda _, inputs, output: fused.append(output))
    loss = model.errors(*model.pose(batch))["loss"]
    (gradient,) = torch.autograd.grad(loss, fused)
    assert gradient.shape[1] == 5 + 1 and gradient[:, -1].any(dim=1).all()


def test_a_subset_of_sensors_ignores_the_others_weights(fitted):
    model, batch = fitted(sensors=["wrench"], weights={"image": 3, "wrench": 0.5})
    errors = model.errors(*model.pose(batch))
    assert errors.keys() == {"wrench_error", "loss"}
    assert errors["loss"] == 0.5 * errors["wrench_error"]


@pytest.mark.parametrize("options", [{"weights": {"imag": 2}}, {"sensors": ["imag"]}])
def test_a_name_that_is_no_sensor_is_refused(fitted, options):
    with pytest.raises(InputError, match="'imag'; did you mean 'image'"):
        fitted(**options)
