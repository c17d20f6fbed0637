import numpy as np
import pytest
import torch
from torch import nn

import modules
import vtdata
from modules.acceleration import compiled
from modules.metrics import ForceInteraction, SuccessRate
from modules.msdp import MultisensoryEncoder
from modules.nn import ClsToken, Concatenation, CrossAttention, Pooling
from modules.nn.mlp import mlp
from modules.nn.normaliser import Normaliser, Whiten
from modules.nn.stems import ConvStem
from modules.nn.transformer import Block, attention_rollout
from vtdata import InputError, Schema, Steps, Stream, Window


def test_pooling_weighs_each_stream_equally():
    tokens = torch.tensor([1.0, 2, 6, 10, 20])[None, :, None]
    assert Pooling(["image"] * 3 + ["a", "b"], 1)(tokens).item() == pytest.approx((3 + 10 + 20) / 3)


def test_concatenation_pools_each_stream_and_cls_takes_one_token():
    tokens = torch.tensor([[[1.0, 0], [3, 4], [10, 20], [7, 8]]])
    streams = ["image", "image", "a", "CLS"]
    assert Concatenation(streams, 2)(tokens).tolist() == [[2, 2, 10, 20, 7, 8]]
    assert ClsToken(streams, 2)(tokens).tolist() == [[7, 8]]
    with pytest.raises(InputError, match="cls_token: true"):
        ClsToken(streams[:3], 2)


def test_rollout_multiplies_the_later_layer_onto_the_earlier():
    first = torch.tensor([[[[0.0, 1], [0, 1]], [[1, 0], [0, 1]]]])  # with the residual: ¾ ¼, 0 1
    second = torch.tensor([[[[1.0, 0], [1, 0]]]])  # 1 0, ½ ½
    assert attention_rollout([first, second]).tolist() == [[[0.75, 0.25], [0.375, 0.625]]]


def test_an_encoder_reports_the_attention_that_it_used(peg_encoder, peg_data):
    encoder, readings, used = modules.load(peg_encoder), Steps(vtdata.open(peg_data))[:2], []
    reported = encoder.attention(readings)
    for block in encoder.fuse[:2]:
        block.register_forward_pre_hook(lambda block, x: used.append(block.attention(*x)))
    encoder(readings)
    torch.testing.assert_close(reported, used)


def test_force_interaction_is_the_spread_over_time_and_ignores_a_constant_load():
    metric = ForceInteraction()
    metric.update(torch.tensor([[0.0, 50], [4, 50]]))  # spreads of 2 and 0
    metric.update(torch.tensor([[0.0, 1], [4, 5]]))  # 2 and 2
    assert metric.compute().tolist() == pytest.approx([1.5, 1.5 - 0.98, 1.5 + 0.98], abs=1e-3)


def test_folded_cross_attention_equals_projecting_every_token():
    bridge, tokens = CrossAttention(["x"] * 5, width=8, heads=2), torch.randn(3, 5, 8)
    keys, values = tokens[:, None] @ bridge.key, tokens[:, None] @ bridge.value
    usual = nn.functional.scaled_dot_product_attention(
        bridge.query.expand(3, -1, -1, -1), keys, values
    )
    torch.testing.assert_close(bridge(tokens), bridge.norm(usual.flatten(1)))


def test_whitening_decorrelates_but_does_not_blow_up_a_dead_direction():
    sample = torch.randn(2000, 3) @ torch.tensor([[3.0, 3, 0], [0, 1, 0], [0, 0, 1e-4]]) + 5
    whiten = Whiten(3)
    whiten.fit(sample)
    covariance = whiten(sample).T.cov()
    torch.testing.assert_close(
        covariance, torch.diag(torch.tensor([1.5, 1.5, 0])), atol=0.02, rtol=0
    )


def test_values_keep_their_precision_under_autocast():
    for outputs in (1, 2):
        layer = mlp(1, [], outputs).requires_grad_(False)
        layer[0].weight.fill_(100.125), layer[0].bias.zero_()
        with torch.autocast("cpu"):
            assert layer(torch.ones(1, 1, dtype=torch.bfloat16)).tolist() == [[100.125] * outputs]


def test_a_block_equals_torchs_pre_norm_layer():
    ours = Block(8, heads=2, mlp_ratio=2)
    torchs = nn.TransformerEncoderLayer(8, 2, 16, 0.0, "gelu", batch_first=True, norm_first=True)
    torchs.self_attn.in_proj_weight, torchs.self_attn.in_proj_bias = ours.qkv[1].parameters()
    torchs.self_attn.out_proj, torchs.linear1, torchs.linear2 = ours.mix, ours.mlp[1], ours.mlp[3]
    x = torch.randn(3, 5, 8)
    torch.testing.assert_close(ours(x), torchs(x))
    _, weights = torchs.self_attn(*[torchs.norm1(x)] * 3, average_attn_weights=False)
    torch.testing.assert_close(ours.attention(x), weights)


def test_an_image_token_stands_for_the_patch_that_it_sees():
    stem = ConvStem((2, 32, 48, 3), width=4, channels=(4, 4, 4))
    patches = torch.zeros(1, 6, stem.patch_size)
    patches[0, 5] = 1
    image = stem.assemble(patches)
    assert image[0, :, 16:, 32:].all() and image.sum() == stem.patch_size
    change = (stem(image) - stem(0 * image)).abs().sum(-1)[0]
    assert change[5] > 0 and change[0] == change[3] == 0


def test_the_normaliser_standardises_inverts_and_survives_a_dead_sensor():
    normaliser = Normaliser(Schema({"f": Stream("wrench", (2,))}))
    raw = torch.stack([50 * torch.randn(500, 4) + 9, torch.full((500, 4), 3.0)], dim=-1)
    normaliser.fit({"f": raw})
    x = normaliser("f", raw)
    assert (x[..., 0].mean(), x[..., 0].std()) == pytest.approx((0, 1), abs=1e-3)
    assert x[..., 1].abs().max() < 1e-4
    torch.testing.assert_close(normaliser.inverse("f", x), raw, rtol=1e-4, atol=1e-4)


def test_an_encoder_is_built_from_any_schema_and_takes_any_subset():
    streams = {"keys": Stream("state", (5,)), "cam": Stream("image", (32, 48, 1), "uint8")}
    schema = Schema(streams | {"action": Stream("action", (2,))})
    encoder = MultisensoryEncoder(schema, Window({"cam": 2}), width=8)
    readings = {"cam": np.zeros((3, 2, 32, 48, 1), np.uint8), "keys": np.zeros((3, 5))}
    values, names = encoder(readings)
    assert (values.shape, names) == ((3, 7, 8), ("keys", *["cam"] * 6))
    values, names = encoder({"cam": readings["cam"]})
    assert (values.shape, names) == ((3, 6, 8), ("cam",) * 6)


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        ({"image": torch.rand(1, 64, 64, 3)}, "raw uint8"),
        ({"image": torch.zeros(1, 3, 64, 64, dtype=torch.uint8)}, r"shape \(64, 64, 3\)"),
        ({"pixels": torch.zeros(1)}, "none of the streams"),
    ],
)
def test_an_encoder_refuses_readings_that_are_not_raw(peg_encoder, readings, message):
    with pytest.raises(InputError, match=message):
        modules.load(peg_encoder)(readings)


@pytest.mark.parametrize(
    ("successes", "episodes", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (20, 20, (0.8389, 1))],
)
def test_wilson_intervals_equal_newcombes_table(successes, episodes, interval):
    metric = SuccessRate()
    metric.update(torch.ones(successes, dtype=torch.bool))
    metric.update(torch.zeros(episodes - successes, dtype=torch.bool))
    assert metric.compute().tolist() == pytest.approx([successes / episodes, *interval], abs=1e-4)


def test_a_machine_without_a_compiler_runs_eagerly():
    with (
        torch._inductor.config.patch(
            {"cpp.cxx": ("no-such-compiler",), "force_disable_caches": True}
        ),
        pytest.warns(UserWarning, match="without torch.compile"),
    ):
        result = compiled(lambda x: x.sin() + 1, wanted=None, pays=True)(torch.zeros(3))
    assert result.tolist() == [1, 1, 1]
