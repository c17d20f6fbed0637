import math
from functools import partial

import pytest
import torch

import modules
from modules.nn import (
    CNNEncoder,
    ConcatEncoder,
    FusedToken,
    PatchEncoder,
    ProductOfExpertsEncoder,
)
from modules.nn.patches import PatchStem
from modules.rl import Minibatch
from modules.vitas import Alignment, Contact, Divergence, ImageRewardVAE, MaskedAutoencoding
from modules.vitas.heads import contact_labels
from pipelines.__main__ import main
from pipelines.fitting.checkpoint import CHECKPOINT
from vtdata import InputError, Schema, Stream, Window

IMAGE, PAD = Stream("image", (16, 8, 3), "uint8"), Stream("touch", (3, 8, 8))
SCHEMA = Schema({"image": IMAGE, "left": PAD, "right": PAD, "action": Stream("action", (2,))})
WINDOW = Window(dict.fromkeys(SCHEMA.sensors, 2))
FUSION = {"width": 8, "hidden": 16, "channels": [4, 4], "sensor_tokens": True}
PATCHES = {"width": 16, "depth": 1, "heads": 2, "image_patch": 4, "touch_patch": 4}
CONCAT, POE = partial(ConcatEncoder, **FUSION), partial(ProductOfExpertsEncoder, **FUSION)
M3L = partial(PatchEncoder, **PATCHES, readout=1, image_layers=[[4, 2, 2, 0]])
VTT = partial(PatchEncoder, **PATCHES, cls_token=True)
MAE = partial(MaskedAutoencoding, mask_ratio=0.75, depth=1)
VAE = partial(ImageRewardVAE, latent=4, hidden=8, channels=[4, 4])


def minibatch(size=6):
    inputs = {name: torch.randn(size, *x) for name, x in WINDOW.shapes(SCHEMA.sensors).items()}
    counts = torch.arange(size)
    return Minibatch(inputs, torch.randn(size, 2), torch.randn(size), counts, counts, counts[0])


def build(encoder, loss, schema=SCHEMA):
    return loss(encoder(schema, WINDOW), schema)


def terms(loss, batch):
    return loss(batch, loss.encoder.encode(batch.inputs))


def constant(layer, bias):
    with torch.no_grad():
        layer.weight.zero_(), layer.bias.copy_(torch.as_tensor(bias))


@pytest.mark.parametrize(
    ("encoder", "loss"),
    [
        (CONCAT, Alignment),
        (POE, Alignment),
        (POE, Contact),
        (POE, Divergence),
        (M3L, MAE),
        (VTT, Alignment),
        (VTT, Contact),
        (VTT, VAE),
    ],
)
def test_each_loss_trains_the_encoder_and_all_its_own_weights(encoder, loss):
    loss = build(encoder, loss)
    sum(terms(loss, minibatch()).values()).backward()
    assert all(x.grad.any() for x in loss.parameters())
    for name, x in loss.encoder.named_parameters():
        assert (x.grad is not None and bool(x.grad.any())) != name.startswith("readout"), name


@pytest.mark.parametrize("encoder", [CONCAT, POE])
def test_fusion_convolves_taxel_maps_and_its_policy_reads_the_latent_alone(encoder):
    encoder, inputs = encoder(SCHEMA, WINDOW), minibatch().inputs
    assert any(isinstance(x, torch.nn.Conv2d) for x in encoder.extractor["left"].modules())
    values, streams = encoder.encode(inputs)
    assert torch.equal(FusedToken(streams, 8)(values), encoder.latent(inputs))
    torch.testing.assert_close(encoder.features_in(values), encoder.extract(inputs))


@pytest.mark.parametrize("encoder", [CONCAT, VTT])
def test_alignment_contrasts_each_step_with_its_sight_under_anothers_touch(encoder):
    loss, batch = build(encoder, Alignment), minibatch(3)
    other = {name: x if name == "image" else x[[2, 0, 1]] for name, x in batch.inputs.items()}
    summary = 0 if encoder is CONCAT else -1
    aligned, mismatched = (
        loss.classify(loss.encoder.encode(x).values[:, summary]).sigmoid()
        for x in (batch.inputs, other)
    )
    assert not torch.allclose(aligned, mismatched)
    expected = -(aligned.log() + (1 - mismatched).log()).mean() / 2
    torch.testing.assert_close(terms(loss, batch)["alignment_loss"], expected)


def test_alignment_runs_no_cnn_a_second_time():
    loss, calls = build(CONCAT, Alignment), []
    for extractor in loss.encoder.extractors:
        extractor.register_forward_hook(lambda *_: calls.append(1))
    terms(loss, minibatch())
    assert len(calls) == 3


def test_alignment_is_learned_where_sight_and_touch_share_a_cause():
    loss = build(CONCAT, Alignment)
    optimizer = torch.optim.Adam([*loss.parameters(), *loss.encoder.parameters()], 3e-3)
    for _ in range(80):
        batch, cause = minibatch(32), torch.randn(32, 1, 1, 1, 1).sign()
        batch = batch._replace(inputs={name: x / 4 + cause for name, x in batch.inputs.items()})
        (error,) = terms(loss, batch).values()
        optimizer.zero_grad(), error.backward(), optimizer.step()
    assert error < 0.6  # chance is 0.69; half of the mismatches look aligned, so the best is 0.48


def test_contact_is_pressure_for_a_hand_and_shear_for_a_gripper():
    hand, gripper = torch.zeros(2, 4, 3, 8, 8)
    hand[[1, 2], 2, 3, 3] = 1.0
    gripper[:, 2], gripper[:, 1] = 0.3, 0.01  # the grip, and the weight of what it holds
    gripper[3, 0, :2] = -0.5
    assert contact_labels(hand).T.tolist() == [[0, 0, 0, 0], [0, 1, 1, 0]]
    assert contact_labels(gripper).T.tolist() == [[0, 0, 0, 1], [0, 0, 0, 0]]


def test_the_contact_loss_takes_its_labels_from_the_latest_forces():
    loss, batch = build(VTT, Contact), minibatch(4)
    raw = {"left": torch.zeros(4, 2, 3, 8, 8), "right": torch.zeros(4, 2, 3, 8, 8)}
    raw["left"][0, 1, 2, 0], raw["right"][:, 0] = 0.5, 2.0
    batch = batch._replace(inputs=batch.inputs | loss.encoder.normalise(raw))
    assert loss.labels(batch.inputs).nonzero().tolist() == [[0, 1]]
    constant(loss.classify[-1], math.log(1 / 3))  # a probability of a quarter
    expected = -(math.log(1 / 4) + 15 * math.log(3 / 4)) / 16
    assert terms(loss, batch)["contact_loss"].item() == pytest.approx(expected)


def test_the_divergence_is_that_of_the_experts_product():
    loss = build(POE, Divergence)
    for extractor, mean in zip(loss.encoder.extractors, [0.0, 1.0, 5.0], strict=True):
        constant(extractor[-1], [mean] * 8 + [0.0] * 8)
    expected = 8 * (2**2 + 1 / 3 + math.log(3) - 1) / 2
    assert terms(loss, minibatch())["poe_kl"].item() == pytest.approx(expected)


@pytest.mark.parametrize(("stream", "rows"), [(IMAGE, -3), (PAD, -2)])
def test_a_token_decodes_the_patch_that_it_encodes(stream, rows):
    stem = PatchStem(stream, (2, *stream.shape), width=4, side=4, layers=[[4, 2, 2, 0]])
    patches = torch.zeros(1, stem.tokens, stem.patch_size)
    patches[0, 2] = 1
    reading = stem.assemble(patches)
    assert reading.narrow(rows, 4, 4).narrow(rows + 1, 0, 4).sum() == reading.sum() == 96
    changed = (stem(reading) != stem(0 * reading)).any(-1)
    assert changed.nonzero().tolist() == [[0, 2]]


def test_pads_share_a_stem_and_any_subset_of_sensors_is_encoded():
    encoder = M3L(SCHEMA, WINDOW)
    assert encoder.stem["left"] is encoder.stem["right"]
    assert encoder.layout() == (("image",) * 8 + ("left",) * 4 + ("right",) * 4, 16)
    assert encoder.encode({"right": minibatch().inputs["right"]}).streams == ("right",) * 4


def test_the_masked_loss_is_in_full_scales_with_touch_ten_times_over():
    loss, batch = build(M3L, MAE), minibatch()
    pixels = torch.tensor([[0.0] * 3, [102.0] * 3])  # a spread of 51
    forces = torch.full((1, *PAD.shape), math.expm1(0.5))  # 0.5 once compressed
    loss.encoder.normaliser.fit({"image": pixels, "left": forces, "right": forces})
    for head, x, miss in zip(loss.decoder.heads, batch.inputs.values(), [2, 1, 3], strict=True):
        constant(head, 1.0), x.fill_(1 + miss)
    errors = {name: x.item() for name, x in terms(loss, batch).items()}
    expected = {"mae_image": (2 / 5) ** 2, "mae_touch": 10 * (0.25**2 + 0.75**2) / 2}
    assert errors == pytest.approx(expected)


def test_the_masked_autoencoder_sees_only_its_share_of_the_patches():
    loss, inputs = build(M3L, MAE), minibatch(20).inputs
    inputs = {name: x.requires_grad_() for name, x in inputs.items()}
    sum(x.square().sum() for x in loss.reconstruct(inputs).values()).backward()
    seen = sum((x.grad != 0).flatten(1).sum(1) for x in inputs.values())
    assert 3 * 96 < seen.max() <= 4 * 96  # four of sixteen patches


def test_the_vaes_terms_equal_values_worked_out_by_hand():
    loss, batch = build(VTT, partial(VAE, kl=0.5)), minibatch(2)
    constant(loss.infer[1][-1], [1.0] * 4 + [0.0] * 4)
    constant(loss.decode.layers[-1], 1.0), constant(loss.reward[-1], 2.0)
    batch.inputs["image"][:, -1] = 4
    errors = terms(loss, batch._replace(reward=torch.tensor([1.0, 5.0])))
    expected = {"vae_image": 9, "vae_reward": (1 + 9) / 2, "vae_kl": 0.5 * 4 / 2}
    assert {name: x.item() for name, x in errors.items()} == pytest.approx(expected)


@pytest.mark.parametrize(("encoder", "loss"), [(M3L, MAE), (VTT, VAE)])
def test_pictures_show_the_frame_and_five_reconstructions(encoder, loss):
    with torch.no_grad():
        (tiles,) = build(encoder, loss).pictures(minibatch(3).inputs).values()
    assert (tiles.shape, tiles.dtype) == ((6, 3, 16, 8, 3), "uint8")


@pytest.mark.parametrize(
    ("encoder", "loss", "sensors", "message"),
    [
        (CONCAT, Alignment, ["image"], "both a camera and a touch sensor"),
        (VTT, Contact, ["image"], "needs a taxel map"),
        (VTT, VAE, ["left"], "needs a camera"),
        (M3L, Alignment, ["image", "left"], "`sensor_tokens` or `cls_token`"),
        (CONCAT, Divergence, ["image"], "ProductOfExpertsEncoder"),
        (CNNEncoder, MAE, ["image"], "needs a transformer"),
        (partial(VTT, image_patch=5), MAE, ["image"], "do not tile"),
        (partial(VTT, image_layers=[[4, 2, 1, 0]]), MAE, ["image"], "do not tile"),
    ],
)
def test_parts_that_do_not_fit_are_refused(encoder, loss, sensors, message):
    with pytest.raises(InputError, match=message):
        build(encoder, loss, SCHEMA.select([*sensors, "action"]))


@pytest.mark.parametrize("name", ["concat", "poe", "m3l", "vtt"])
def test_the_recipe_trains_its_losses_and_freezes_a_policy_without_them(name, tmp_path):
    settings = ["scale=smoke", f"encoder={name}", f"out={tmp_path}", "--until", "policy"]
    assert main(["run", "vitas_insertion", *settings]) == 0
    trained = torch.load(tmp_path / "ppo" / CHECKPOINT, weights_only=True)["state_dict"]
    assert any(key.startswith("auxiliary.") for key in trained)
    frozen = modules.load(tmp_path / "policy").state_dict()
    assert frozen.keys() == {key for key in trained if key.startswith(("encoder.", "actor."))}
    assert all(torch.equal(x, trained[key]) for key, x in frozen.items())
