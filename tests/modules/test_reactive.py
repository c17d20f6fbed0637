from functools import partial

import numpy as np
import pytest
import torch

import modules
import vtdata
from modules.imitation import Actions, ChunkTokenizer, Diffusion, ReactiveLearner, TokenizerLearner
from modules.imitation.reactive_tokenizer import Principal
from modules.nn import CNNEncoder
from vtdata import DataModule, InputError, Schema, Stream, Window
from vtdata.episode import Episode

SCHEMA = Schema(
    {
        "goal": Stream("state", (1,), rate=10),
        "wrench": Stream("wrench", (2,), rate=20),
        "action": Stream("action", (2,), rate=10),
    }
)
QUICK = {"lr": 2e-2, "warmup": 5, "schedule": "cosine"}


@pytest.fixture
def data(tmp_path):
    """The first component of an action is the episode's goal, and the second the latest force."""
    rng = np.random.default_rng(0)
    with vtdata.Writer(tmp_path / "data", SCHEMA) as writer:
        for _ in range(32):
            goal = np.full((33, 1), rng.uniform(-1, 1), np.float32)
            wrench = rng.uniform(-1, 1, (65, 2)).astype(np.float32)
            action = np.hstack([goal, wrench[::2, :1]])[:-1]
            readings = {"goal": goal, "wrench": wrench, "action": action}
            clocks = {k: np.arange(len(x)) * 20 // SCHEMA[k].rate for k, x in readings.items()}
            writer.add(Episode(readings, clocks))

    def make(**horizon):
        window = Window(horizon={"action": 8} | horizon)
        return DataModule(tmp_path / "data", validation=0, window=window, transitions=False)

    return make


def test_principal_components_keep_the_direction_of_most_spread():
    along = torch.randn(500, 1)
    reduce = Principal(20, 1)
    reduce.fit(sample := 5 + along * torch.randn(20) + 0.01 * torch.randn(500, 20))
    assert torch.cat([reduce(sample), along], 1).T.corrcoef()[0, 1].abs() > 0.999
    assert reduce(sample).std() == pytest.approx(1, abs=0.1)


def test_the_decoder_is_causal_and_steps_as_it_runs():
    tokenizer = ChunkTokenizer(SCHEMA.select(["wrench"]), Actions(SCHEMA), 8, 3, 8, 8, 15)
    latents, _ = tokenizer.encode(torch.randn(5, 8, 2))
    assert latents.shape == (5, 2, 3)
    felt, state = tokenizer.feel({"wrench": torch.randn(5, 8, 2)}), None
    for now, action in enumerate(tokenizer.decode(latents, felt)[0].unbind(1)):
        stepped, state = tokenizer.decode(latents, felt[:, now : now + 1], state)
        torch.testing.assert_close(stepped[:, 0], action)


def test_it_plans_the_goal_and_follows_forces_that_come_after_the_plan(data, tmp_path, trainer):
    autoencoder = TokenizerLearner(latent=1, **QUICK)
    trainer(max_steps=200).fit(autoencoder, data(wrench=16))
    modules.save(autoencoder.parts()["encoder"], tmp_path / "tokenizer")
    diffusion = partial(Diffusion, channels=(16,), groups=2, prediction="sample", sample_steps=2)
    networks = {"encoder": partial(CNNEncoder, width=8), "diffusion": diffusion, "context": 16}
    model = ReactiveLearner(tmp_path / "tokenizer", execute=4, **networks, **QUICK)
    trainer(max_steps=120).fit(model, data())
    modules.save(model.parts()["policy"], tmp_path / "policy")

    runner, goal = modules.load(tmp_path / "policy").runner(32), 2 * torch.rand(32, 1) - 1
    for wrench in 2 * torch.rand(6, 32, 2) - 1:
        errors = runner({"goal": goal, "wrench": wrench}) - torch.cat([goal, wrench[:, :1]], 1)
        assert errors.abs().mean(0).max() < 0.2  # a constant would miss by 0.5


@pytest.mark.parametrize(
    ("horizon", "message"), [({}, "each fast sensor"), ({"wrench": 8}, "span 16 of wrench")]
)
def test_the_fast_readings_must_span_the_chunk(data, trainer, horizon, message):
    with pytest.raises(InputError, match=message):
        trainer(max_steps=1).fit(TokenizerLearner(), data(**horizon))
