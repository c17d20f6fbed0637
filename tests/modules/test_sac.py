import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, TanhTransform, TransformedDistribution

import vtdata
from modules.nn import Pooling
from modules.rl import SAC, GaussianActor
from modules.rl.replay import Replay, Transitions
from vtdata import InputError
from vtdata.sim import Peg

SHORT = partial(Peg, max_steps=4)


@pytest.fixture
def fitted(peg_encoder, trainer):
    def fit(cls=SAC, task=SHORT, **options):
        options = {"env_steps": 40, "num_envs": 4, "batch_size": 8, "hidden": [16]} | options
        model = cls(task, peg_encoder, **options)
        trainer().fit(model)
        return model

    return fit


def everything(replay):
    state = replay.state_dict()
    tokens, columns = state["tokens"], state["transitions"]
    results = (columns[name] for name in ("action", "reward", "terminated"))
    return Transitions(tokens[columns["row"]], *results, tokens[columns["next_row"]])


def test_the_actors_density_is_that_of_a_squashed_gaussian():
    actor, tokens = GaussianActor(Pooling(["x"], 4), actions=2, hidden=[8]), torch.randn(9, 1, 4)
    action, log_prob = actor(tokens, torch.randn(9, 2))
    mean = actor(tokens, torch.zeros(9, 2))[0].atanh()
    std = actor(tokens, torch.ones(9, 2))[0].atanh() - mean
    expected = TransformedDistribution(Normal(mean, std), TanhTransform()).log_prob(action).sum(-1)
    torch.testing.assert_close(log_prob, expected, atol=1e-3, rtol=1e-3)


def test_the_losses_equal_values_worked_out_by_hand(fitted):
    model = fitted(gamma=0.9, target_entropy=-1.0).requires_grad_(False)
    heads = [q[-1] for critic in (model.critic, model.target) for q in critic.q.twins]
    for head, bias in zip([*heads, model.actor.mlp[-1]], [1.0, 2.0, 5.0, 3.0, 0.0], strict=True):
        head.weight.zero_(), head.bias.fill_(bias)
    model.log_alpha.fill_(math.log(0.5))
    tokens = torch.randn(2, 18, 16)
    ends = torch.tensor([True, False])
    batch = Transitions(tokens, torch.zeros(2, 4), torch.tensor([4.0, -1.0]), ends, tokens)
    losses = model.losses(batch, torch.zeros(2, 2, 4))

    log_prob = -2 * math.log(2 * math.pi)  # four standard normals at 0, where tanh has slope 1
    targets = [4, -1 + 0.9 * (3 - 0.5 * log_prob)]
    critic = sum((q - y) ** 2 for q in (1, 2) for y in targets) / 4
    actor, alpha = 0.5 * log_prob - 1, math.log(0.5) * (-log_prob + 4)
    assert losses["critic_loss"].item() == pytest.approx(critic)
    assert losses["actor_loss"].item() == pytest.approx(actor)
    assert losses["loss"].item() == pytest.approx(critic + actor + alpha)


def test_with_fewer_sensors_replay_holds_the_tokens_of_those_alone(fitted, peg_data):
    model = fitted(sensors=["image"], prior_data=peg_data)
    stored = everything(model.experience.replay).tokens
    image = vtdata.Steps(vtdata.open(peg_data))[:3]["image"]
    torch.testing.assert_close(stored[:3], model.encoder({"image": image}).values)
    assert list(model.policy.schema) == ["image", "action"]


def test_a_critic_whose_bridge_cannot_learn_gets_whitened_features(fitted, peg_data):
    model = fitted(critic_bridge=Pooling, prior_data=peg_data)
    tokens = everything(model.experience.replay).tokens[:120]  # the prior data
    features = model.critic.features(tokens)
    assert features.mean(0).abs().max() < 0.1
    assert features.var(0).mean().item() == pytest.approx(1, abs=0.1)
    assert torch.equal(features, model.target.features(tokens))


def test_only_the_critics_loss_trains_the_critic_and_its_bridge(fitted):
    model = fitted()
    batch, noise = (
        everything(model.experience.replay),
        torch.randn(2, len(model.experience.replay), 4),
    )

    def gradients(part):
        return torch.autograd.grad(model.losses(batch, noise)["loss"], list(part.parameters()))

    critic, actor = gradients(model.critic), gradients(model.actor)
    assert all(gradient.any() for gradient in (*critic, *actor))
    noise[1] = torch.randn_like(noise[1])  # changes the actor's loss alone
    assert all(map(torch.equal, critic, gradients(model.critic)))
    assert not any(map(torch.equal, actor, gradients(model.actor)))


def test_replay_holds_the_collected_steps_and_truncation_bootstraps_from_the_true_end(fitted):
    class Watched(SAC):
        seen = []  # noqa: RUF012

        def act(self, observation):
            return (
                super().act(observation).set("action", torch.from_numpy(self.task.expert()).float())
            )

        def remember(self, step):
            self.seen.append(step.clone())
            super().remember(step)

    model = fitted(Watched, partial(Peg, max_steps=14), env_steps=160)
    live, stored = (
        torch.cat(model.seen)[: len(model.experience.replay)],
        everything(model.experience.replay),
    )
    terminated, truncated = (live["next", name][:, 0] for name in ("terminated", "truncated"))
    assert terminated.any() and truncated.any()
    assert torch.equal(stored.terminated, terminated)
    assert torch.equal(stored.reward, live["next", "reward"][:, 0])
    assert torch.equal(stored.action, live["action"])
    torch.testing.assert_close(stored.tokens, model.encoder(live).values)
    after = model.encoder(live["next"]).values
    torch.testing.assert_close(stored.next_tokens[~terminated], after[~terminated])


def test_replay_starts_with_the_offline_data_and_the_encoder_stays_frozen(
    fitted, peg_data, peg_encoder
):
    import modules

    model = fitted(prior_data=peg_data, updates_per_step=0.5)
    prior, stored = (
        vtdata.Steps(vtdata.open(peg_data), transitions=True)[:],
        everything(model.experience.replay),
    )
    encoder = modules.load(peg_encoder)
    torch.testing.assert_close(stored.tokens[:120], encoder(prior).values)
    torch.testing.assert_close(stored.next_tokens[:120], encoder(prior["next"]).values)
    assert torch.equal(stored.reward[:120], prior["next", "reward"][:, 0])
    assert (model.collected, model.updates) == (40, 20)
    assert all(map(torch.equal, encoder.parameters(), model.encoder.parameters()))


@given(st.integers(1, 12), st.lists(st.integers(1, 4), min_size=1, max_size=15), st.booleans())
def test_replay_keeps_the_latest_transitions_whole_through_overflow_and_saving(
    capacity, sizes, saved
):
    replay, count = Replay(capacity, 4, torch.zeros(1, 1)), 0
    for size in sizes:
        ids = torch.arange(count, count := count + size).float()
        row, next_row = (replay.store(x[:, None, None]) for x in (ids, ids + 0.5))
        replay.add(row=row, action=ids[:, None], reward=ids, terminated=ids > 3, next_row=next_row)
        if saved:
            state, replay = replay.state_dict(), Replay(capacity, 4, torch.zeros(1, 1))
            replay.load_state_dict(state)
    (batch,) = replay.sample(1, 300)
    assert set(batch.reward.tolist()) == set(range(max(0, count - capacity), count))
    assert torch.equal(batch.tokens.flatten(), batch.reward)
    assert torch.equal(batch.next_tokens.flatten(), batch.reward + 0.5)


def test_sac_finds_the_best_action_of_a_task_with_a_known_answer(fitted):
    class Aim(Peg):
        def advance(self, action):
            self.miss = abs(action - [0.5, -0.5, 0, 0.2]).sum(-1)

        def score(self):
            return -self.miss, self.miss < 99

    model = fitted(
        task=Aim, env_steps=600, updates_per_step=1, batch_size=64, hidden=[32, 32], lr=3e-3
    )
    action = model.parts()["policy"](Aim(8).reset())
    assert action.mean(0).tolist() == pytest.approx([0.5, -0.5, 0, 0.2], abs=0.15)


def test_the_policy_is_a_moving_average_of_the_actor(fitted):
    for average_over, equal in ((1, True), (100, False)):
        model = fitted(average_over=average_over, updates_per_step=2, env_steps=80)
        assert torch.allclose(model.policy.actor.mlp[0].weight, model.actor.mlp[0].weight) == equal


def test_compiled_updates_equal_eager_ones(fitted, needs_program):
    needs_program("c++")
    weights = []
    for compile in (False, True):
        torch.manual_seed(0)
        weights.append(fitted(compile=compile, env_steps=24).actor.mlp[0].weight)
    torch.testing.assert_close(*weights, atol=1e-4, rtol=1e-3)


def test_prior_data_of_another_kind_is_refused(fitted, tmp_path):
    with vtdata.Writer(tmp_path / "other", vtdata.Schema({"force": vtdata.Stream("wrench")})):
        pass
    with pytest.raises(InputError, match="has no stream 'image'"):
        fitted(prior_data=tmp_path / "other")
