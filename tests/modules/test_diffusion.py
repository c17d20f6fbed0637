from functools import partial

import numpy as np
import pytest
import torch
from torch.nn.functional import conv1d, conv_transpose1d

import modules
import vtdata
from modules.imitation import Actions, Diffusion, DiffusionLearner, KeypointActions
from modules.imitation.augmentation import random_shift
from modules.nn import CNNEncoder
from modules.nn.unet import Convolution, Upsample
from vtdata import DataModule, InputError, Schema, Stream, Window
from vtdata.episode import Episode
from vtdata.schema import ActionMeaning

TINY = partial(Diffusion, channels=(16,), groups=2, prediction="v_prediction", sample_steps=5)
WINDOW = Window({"proprio": 2, "camera": 2}, {"action": 4})


def schema(mode="absolute"):
    meaning = ActionMeaning("cartesian", mode)
    return Schema(
        {
            "camera": Stream("image", (8, 8, 3), "uint8"),
            "proprio": Stream("state", (2,), names=("y", "x")),
            "action": Stream("action", (2,), names=("x", "grip"), meaning=meaning),
        }
    )


def forks(path, mode="absolute"):
    """From anywhere, half of the episodes command x + 1 and half x − 1. `grip` is always y."""
    rng = np.random.default_rng(0)
    with vtdata.Writer(path, schema(mode), WINDOW) as writer:
        for i in range(64):
            y, x = rng.uniform(-1, 1), rng.uniform(-50, 50)
            readings = {
                "camera": rng.integers(256, size=(7, 8, 8, 3), dtype=np.uint8),
                "proprio": np.tile(np.float32([y, x]), (7, 1)),
                "action": np.tile(np.float32([x + (-1) ** i, y]), (6, 1)),
            }
            writer.add(Episode(readings, {k: np.arange(len(v)) for k, v in readings.items()}))
    return DataModule(path, batch_size=64, validation=0.1, transitions=False)


def learner(**options):
    defaults = {
        "encoder": partial(CNNEncoder, width=16),
        "diffusion": TINY,
        "actions": partial(Actions, relative=["x"]),
        "context": 16,
        "execute": 3,
    }
    return DiffusionLearner(**defaults | options)


@pytest.fixture
def fit(tmp_path, trainer):
    def run(steps=2, mode="absolute", validate=0, **options):
        model, data = learner(**options), forks(tmp_path / "data", mode)
        trainer(max_steps=steps, limit_val_batches=validate).fit(model, data)
        return model, data.sample(4)

    return run


def test_it_learns_both_ways_round_without_averaging_them(fit):
    model, _ = fit(250, sensors=["proprio"], lr=1e-2, warmup=10, schedule="cosine")
    chunks = model.parts()["policy"]({"proprio": torch.tensor([0.5, 20.0]).expand(200, 2, 2)})
    moves = chunks[:, :, 0] - 20
    assert 0.3 < (moves[:, 0] > 0).float().mean() < 0.7
    assert ((moves.abs() - 1).abs() < 0.3).float().mean() > 0.85
    assert (moves.sign().std(1) == 0).float().mean() > 0.9  # a chunk keeps to one way
    assert (chunks[:, :, 1] - 0.5).abs().mean() < 0.1


def test_the_artifact_holds_the_average_and_takes_one_raw_observation(fit, tmp_path):
    model, batch = fit(6, lr=0.01, warmup=1, shift=1, noise={"proprio": 0.1}, validate=1)
    assert model.trainer.callback_metrics["val_loss"] > 0
    modules.save(model.parts()["policy"], tmp_path / "policy")
    policy, noise = modules.load(tmp_path / "policy"), torch.randn(4, 4, 2)
    assert torch.equal(policy(batch, noise), model.average(batch, noise))
    assert not torch.allclose(policy(batch, noise), model.policy(batch, noise), atol=1e-3)
    one = {name: batch[name][1].numpy() for name in ("camera", "proprio")}
    assert torch.allclose(policy(one, noise[1]), policy(batch, noise)[1], atol=1e-4)


def test_the_average_follows_the_weights_with_a_growing_memory(tmp_path, trainer):
    model, seen = learner(lr=0.01, warmup=1, ema=0.5), []
    model.on_train_batch_end = lambda *_: seen.append(model.policy.align.bias.detach().clone())
    trainer(max_steps=3, limit_val_batches=0).fit(model, forks(tmp_path))
    second = torch.lerp(seen[1], seen[0], 1 - 2**-0.75)
    assert torch.allclose(model.average.align.bias, (second + seen[2]) / 2, atol=1e-6)


def test_the_runner_replans_when_a_chunk_is_used_up_and_when_an_episode_starts(fit):
    model, batch = fit()
    policy, batch = model.average, batch[:2]
    runner, rngs = policy.runner(2), [np.random.default_rng(seed) for seed in range(3)]
    runner.reset(np.arange(2), [np.random.default_rng(seed) for seed in range(2)])

    def chunk(i, rng):
        return policy(batch[i], torch.from_numpy(rng.standard_normal((4, 2), np.float32)))

    taken = [runner(batch), runner(batch)]
    runner.reset(np.array([1]), [np.random.default_rng(2)])
    taken = torch.stack([*taken, runner(batch), runner(batch)], dim=1)
    undisturbed = torch.cat([chunk(0, rngs[0])[:3], chunk(0, rngs[0])[:1]])
    restarted = torch.cat([chunk(1, rngs[1])[:2], chunk(1, rngs[2])[:2]])
    assert torch.allclose(taken, torch.stack([undisturbed, restarted]), atol=1e-4)


def test_deltas_past_the_end_are_left_out_of_the_loss(fit):
    model, _ = fit(mode="delta", actions=Actions)
    _, _, counted = model.pose(model.data.train[:6])
    assert counted.sum(1).tolist() == [4, 4, 4, 3, 2, 1]


def test_relative_components_are_matched_by_name():
    actions = Actions(schema(), relative=["x"])
    origin = actions.origin({"proprio": np.float32([[[1, 2], [3, 4]]])})
    chunk = torch.tensor([[[5.0, 6.0], [7.0, 8.0]]])
    assert actions.encode(chunk, origin).tolist() == [[[1, 6], [3, 8]]]
    actions.fit(chunk, origin)
    assert actions.encode(chunk, origin).tolist() == [[[-1, -1], [1, 1]]]
    assert torch.equal(actions.decode(actions.encode(chunk, origin), origin), chunk)


def test_keypoint_actions_are_the_same_wherever_the_scene_lies():
    shapes = {"keypoints": (3, 2), "proprio": (2,)}
    streams = {name: Stream("state", shape) for name, shape in shapes.items()}
    actions = KeypointActions(Schema(streams | {"action": Stream("action", (2,))}))
    scene = {name: torch.randn(5, 2, *shape) for name, shape in shapes.items()}
    scene["action"] = torch.randn(5, 4, 2)
    moved = {name: x @ torch.tensor([[0.6, 0.8], [-0.8, 0.6]]) + 3 for name, x in scene.items()}
    chunk = actions.encode(scene["action"], actions.origin(scene))
    assert torch.allclose(actions.decode(chunk, actions.origin(moved)), moved["action"], atol=1e-4)


@pytest.mark.parametrize("prediction", ["epsilon", "sample", "v_prediction"])
def test_sampling_equals_diffusers_ddim(prediction):
    diffusion = Diffusion((8, 3), 5, (8, 16), prediction=prediction, sample_steps=4).eval()
    diffusion.bounds.copy_(torch.tensor([[-1.0], [1.0]]))  # diffusers' own clipping
    unet, scheduler = diffusion.unet, diffusion.scheduler
    context, x = torch.randn(2, 5), torch.randn(2, 8, 3)
    ours = diffusion(context, x)
    for step in scheduler.timesteps:
        output = unet(x, unet.time_film(step[None]) + unet.context_film(context))
        x = scheduler.step(output, step, x, use_clipped_model_output=True).prev_sample
    assert torch.allclose(ours, x, atol=1e-4)


@pytest.mark.parametrize("prediction", ["epsilon", "sample", "v_prediction"])
def test_the_loss_is_that_of_diffusers_noise_and_targets(prediction):
    diffusion = Diffusion((4, 3), 5, (8,), prediction=prediction)
    unet, scheduler = diffusion.unet, diffusion.scheduler
    clean, context = torch.randn(6, 4, 3), torch.randn(6, 5)
    with torch.random.fork_rng():
        steps, noise = torch.randint(100, (6,)), torch.randn(6, 4, 3)
    film = unet.time_film(steps) + unet.context_film(context)
    output = unet(scheduler.add_noise(clean, noise, steps), film)
    velocity = scheduler.get_velocity(clean, noise, steps)
    target = {"epsilon": noise, "sample": clean, "v_prediction": velocity}[prediction]
    expected = (output - target).square().mean(2)
    assert torch.allclose(diffusion.errors(clean, context), expected, atol=1e-5)


@pytest.mark.parametrize(("kernel", "stride"), [(5, 1), (3, 2)])
def test_a_convolution_as_a_product_equals_torchs(kernel, stride):
    layer, x = Convolution(3, 4, 8, kernel, stride), torch.randn(2, 8, 3)
    weight = layer.weight.view(4, kernel, 3).mT
    expected = conv1d(x.mT, weight, layer.bias, stride, kernel // 2).mT
    assert torch.allclose(layer(x), expected, atol=1e-5)


def test_upsampling_equals_torchs_transposed_convolution():
    layer, x = Upsample(3), torch.randn(2, 4, 3)
    taps = layer.taps.weight.view(2, 3, 2, 3).flip(2)  # phase, output, neighbour, input
    weight = taps.permute(3, 1, 2, 0).flatten(2)
    assert torch.allclose(layer(x), conv_transpose1d(x.mT, weight, layer.bias, 2, 1).mT, atol=1e-5)


def test_a_shift_moves_an_observations_frames_together_and_repeats_edges():
    pictures = torch.randint(256, (60, 2, 5, 6, 3), dtype=torch.uint8)
    padded = np.pad(pictures, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], "edge")
    moves = [
        (y, x)
        for frames, moved in zip(padded, random_shift(pictures, 1), strict=True)
        for y, x in np.ndindex(3, 3)
        if np.array_equal(frames[:, y : y + 5, x : x + 6], moved)
    ]
    assert len(moves) == 60 and len(set(moves)) == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"execute": 5}, "execute must be from 1 to 4"),
        ({"actions": partial(Actions, relative=["grip"])}, "component of proprio"),
        ({"mode": "delta"}, "deltas already"),
        ({"diffusion": partial(Diffusion, channels=[8] * 4)}, "multiple of 8 steps"),
        ({"diffusion": partial(Diffusion, channels=[9])}, "multiples of 2 groups"),
        ({"noise": {"camera": 1}}, "noise is for floats"),
    ],
)
def test_bad_settings_are_named(fit, options, message):
    with pytest.raises(InputError, match=message):
        fit(**options)
