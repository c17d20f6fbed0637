import math

import pytest
import torch
from toys import Guess

from modules.nn import CNNEncoder
from modules.rl import Minibatch
from modules.vitas import CVAE, SoftFusionContrastive, TimeContrastive
from modules.vitas.contrastive import most_similar, nearby, soft_nce
from pipelines.recipe import load_recipe
from vtdata import InputError, Window
from vtdata.sim import make

LAYERS = [[4, 4, 4, 0]]


def on_circle(*degrees):
    angles = torch.tensor(degrees).deg2rad()
    return torch.stack([angles.cos(), angles.sin()], dim=1)


@pytest.fixture
def task():
    task = Guess(16)
    task.configure(Window({"image": 2}))
    return task


@pytest.fixture
def encoder(task):
    encoder = CNNEncoder(task.schema, task.window, 8, LAYERS, LAYERS)
    encoder.normaliser.fit(task.reset())
    return encoder


def minibatch(encoder, observation, updates=0):
    blank, numbers = torch.zeros(len(observation)), torch.arange(len(observation))
    inputs = encoder.normalise(observation)
    batch = Minibatch(inputs, blank[:, None], blank, numbers // 4, numbers, torch.tensor(updates))
    return batch, encoder.encode(inputs)


def test_the_positives_are_the_nearest_keys_with_the_anchor_among_them():
    mask = most_similar(on_circle(0.0, 10, 90, 95), k=2)
    assert mask.int().tolist() == [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1]]
    assert torch.equal(most_similar(on_circle(5.0, 5, 5, 5), k=1), torch.eye(4, dtype=bool))
    assert most_similar(on_circle(0.0, 10), k=50).all()


def test_time_positives_are_near_steps_of_the_same_episode():
    mask = nearby(torch.tensor([0, 0, 0, 1]), torch.tensor([3, 5, 8, 4]), span=2)
    assert mask.int().tolist() == [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


def test_the_loss_equals_a_value_worked_out_by_hand():
    keys = on_circle(0.0, 90, 180)
    positives = torch.tensor([[True, True, False]])
    loss = soft_nce(on_circle(0.0), keys, positives, temperature=0.5)
    e = math.e
    assert loss.item() == pytest.approx(-math.log((e**2 + 1) / (e**2 + 1 + e**-2)), abs=1e-6)


def test_one_positive_is_conventional_contrast():
    queries, keys = torch.nn.functional.normalize(torch.randn(2, 6, 4), dim=-1)
    expected = torch.nn.functional.cross_entropy(queries @ keys.T / 0.1, torch.arange(6))
    torch.testing.assert_close(soft_nce(queries, keys, most_similar(keys, 1), 0.1), expected)


@pytest.mark.parametrize("cls", [SoftFusionContrastive, TimeContrastive])
@pytest.mark.parametrize(
    ("updates", "learner"), [(0, "image"), (99, "image"), (100, "skin"), (200, "image")]
)
def test_the_encoders_really_take_turns(task, encoder, cls, updates, learner):
    loss = cls(encoder, task.schema, k=2)
    loss(*minibatch(encoder, task.reset(), updates))["contrastive_loss"].backward()
    moved = [name for name, net in encoder.network.items() if next(net.parameters()).grad.any()]
    assert moved == [learner]


def test_contrast_without_touch_is_refused(task):
    sight = task.schema.select(["image", "action"])
    with pytest.raises(InputError, match="kind 'touch'"):
        SoftFusionContrastive(CNNEncoder(sight, task.window, 8, LAYERS), sight)


def test_the_cvaes_terms_equal_values_worked_out_by_hand(task, encoder):
    cvae = CVAE(encoder, task.schema, latent=3, condition=4, layers=LAYERS, channels=[4])
    for layer, bias in ((cvae.infer[-1], [1, 1, 1, 0, 0, 0]), (cvae.decode.layers[-1], [2] * 3)):
        layer.weight.detach().zero_()
        layer.bias.detach().copy_(torch.tensor(bias))
    batch, tokens = minibatch(encoder, task.reset())
    batch.inputs["image"][:, 0], batch.inputs["image"][:, 1] = 9, -1  # only the newer counts
    terms = {name: x.item() for name, x in cvae(batch, tokens).items()}
    assert terms == pytest.approx({"cvae_error": 9, "cvae_kl": 1.5})


def test_the_cvae_learns_to_draw_the_frame_from_the_condition_alone(task, encoder):
    cvae = CVAE(encoder, task.schema, latent=2, condition=8, layers=LAYERS, channels=[8])
    optimizer = torch.optim.Adam([*cvae.parameters(), *encoder.parameters()], 1e-2)
    seen = task.reset().exclude("clock").set("clock", torch.zeros(16, 2))
    for _ in range(100):
        optimizer.zero_grad()
        sum(cvae(*minibatch(encoder, seen)).values()).backward()
        optimizer.step()
    assert all(next(encoder.network[name].parameters()).grad.any() for name in ("image", "skin"))
    with torch.no_grad():
        (tiles,) = cvae.pictures(encoder.normalise(seen)).values()
    assert (tiles[0] == seen["image"][:, -1].numpy()).all()
    errors = abs(tiles.astype(int) - tiles[0]).mean((1, 2, 3, 4))
    assert errors[1] < 15 and errors[1] < errors[3]  # the frames' own spread is about 58


@pytest.mark.parametrize(("cnn", "features"), [("table4", 81 * 64), ("stem", 64 * 256)])
def test_both_of_the_papers_cnns_have_their_published_sizes(cnn, features):
    stages = load_recipe("vitas_insertion", [f"cnn={cnn}"]).stages
    settings = stages["ppo"]["fit"]["model"]["init_args"]["encoder"]["init_args"]
    task = make("insertion")
    encoder = CNNEncoder(task.schema, task.window, **settings)
    assert [network[-3].in_features for network in encoder.networks] == [features] * 2
