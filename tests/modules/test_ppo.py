import math
from functools import partial

import numpy as np
import pytest
import torch
from torch.distributions import Normal
from toys import Guess

import modules
from modules.nn import CNNEncoder, Pooling, UnifiedEncoder
from modules.rl import PPO, Auxiliary, ClippedActor
from modules.rl.critic import RewardRank, ranks
from modules.rl.frames import START, Frames
from modules.rl.ppo import clipped_surrogate
from modules.rl.returns import RewardScale, compress
from vtdata import InputError, Schema, Stream, Window
from vtdata.sim import make

LAYERS = [[4, 4, 4, 0]]
SMALL = partial(CNNEncoder, width=8, image_layers=LAYERS, touch_layers=LAYERS)
QUICK = {"num_envs": 4, "rollout": 8, "batch_size": 16, "epochs": 1, "hidden": [16]}


def test_the_surrogate_stops_paying_beyond_the_clip_but_never_stops_charging():
    ratio = torch.tensor([1.5, 1.5, 0.5, 0.5, 1.1]).requires_grad_()
    loss = clipped_surrogate(ratio.log(), torch.tensor([1.0, -1, 1, -1, 2]), clip=0.2)
    assert loss.item() == pytest.approx(-(1.2 - 1.5 + 0.5 - 0.8 + 2.2) / 5)
    loss.backward()
    assert ratio.grad.tolist() == pytest.approx([0, 0.2, -0.2, 0, -0.4])


def test_the_actor_is_a_gaussian_that_is_clipped_afterwards():
    actor, tokens = ClippedActor(Pooling(["x"], 4), 2, [8], noise=2.0), torch.randn(9, 1, 4)
    noise, mean = torch.randn(9, 2), actor.mean(tokens)
    action, log_prob = actor(tokens, noise)
    torch.testing.assert_close(action, (mean + 2 * noise).clamp(-1, 1))
    torch.testing.assert_close(log_prob, Normal(mean, 2.0).log_prob(mean + 2 * noise).sum(-1))
    torch.testing.assert_close(actor.log_prob(mean, mean + 2 * noise), log_prob)


def test_rewards_are_divided_by_the_spread_of_returns_that_carry_across_rollouts():
    scale = RewardScale(num_envs=1, gamma=0.5)
    scale(torch.tensor([[2.0, 2, 4]]), torch.tensor([[False, True, False]]))
    scaled = scale(torch.tensor([[-1.0, 20]]), torch.tensor([[False, False]]))
    spread = np.std([2, 3, 4, 1, 20.5])
    assert scaled[0].tolist() == pytest.approx([-1 / spread, 20 / spread])
    scale(torch.zeros(1, 500), torch.ones(1, 500, dtype=bool))
    assert scale(torch.tensor([[1e6]]), torch.tensor([[True]])).item() == 10


def test_a_cap_applies_before_the_spread_is_measured():
    scaled = RewardScale(1, gamma=0, cap=0)(torch.tensor([[-2.0, 1000]]), torch.ones(1, 2) > 0)
    assert scaled[0].tolist() == pytest.approx([-2, 0])


def test_compression_keeps_the_order_of_advantages_and_reins_in_outliers():
    compressed = compress(torch.tensor([1.0, 3, 5, 7, 2005]))
    assert compressed.tolist() == pytest.approx(np.arcsinh([-2, -1, 0, 1, 1000]).tolist())


@pytest.mark.parametrize(
    ("task", "history"),
    [(Guess(3), {"image": 3, "skin": 2}), (make("peg", 3, max_steps=5), {"image": 2, "wrench": 6})],
    ids=["taxels", "a faster stream"],
)
def test_frames_rebuild_the_tasks_stacks_from_one_frame_a_step(task, history):
    task.configure(Window(history))
    encoder = SMALL(task.schema, task.window)
    frames = Frames(encoder, task.schema["action"].rate, capacity=12, dtype=torch.float32)
    observation, rows = task.reset(), torch.full((3,), START)
    encoder.normaliser.fit(observation)
    for _ in range(14):  # round the ring, and across ends of episodes
        rows = frames.add(observation, rows.where(torch.tensor(task.steps > 0), START))
        torch.testing.assert_close(frames[rows], encoder.normalise(observation))
        _, observation = task.step_and_maybe_reset(task.rand_action(observation))
    assert frames._rings["image"].numel() == 12 * math.prod(task.schema["image"].shape)


def test_advantages_equal_a_plain_loop_and_bootstrap_from_the_true_last_observation(trainer):
    class Watched(PPO):
        seen, checked = [], 0

        def remember(self, step):
            self.seen.append(step.clone())
            super().remember(step)

        @torch.no_grad()
        def learn(self):
            steps = self.steps.finish(self.reward_scale, 0.9, 0.5)
            live = torch.stack(self.seen[-8:], 1).reshape(-1)
            reward = live["next", "reward"]
            assert not steps["recent"][steps["step"] == 0].any()
            later = (steps["step"] > 0) & (torch.arange(32) % 8 > 0)
            assert torch.equal(steps["recent"][later], reward.roll(1, 0)[later])
            pairs = (live, steps["recent"]), (live["next"], reward)
            value, after = (self.critic(self.encoder(x).values, r) for x, r in pairs)
            ends = {name: live["next", name][:, 0] for name in ("done", "terminated")}
            assert ends["terminated"].any() and (ends["done"] & ~ends["terminated"]).any()
            error = steps["reward"] + 0.9 * after * ~ends["terminated"] - value
            for t in reversed(range(31)):
                error[t] += 0.9 * 0.5 * error[t + 1] * (t % 8 < 7 and not ends["done"][t])
            torch.testing.assert_close(steps["advantage"], error)
            torch.testing.assert_close(steps["target"], error + value)
            torch.testing.assert_close(
                self.steps.frames[steps["row"]], self.encoder.normalise(live)
            )
            assert torch.equal(steps["action"].clamp(-1, 1), live["action"])
            assert torch.equal(steps["episode"].float(), live["clock"][:, -1, 0])
            self.checked += 1
            return {}

    model = Watched(Guess, SMALL, frames=3, env_steps=96, critic_rewards=1, **QUICK)
    trainer().fit(model)
    assert model.checked == 3


@pytest.mark.parametrize("sensor", ["image", "skin"])
def test_it_learns_from_pixels_or_taxels_and_its_artifact_acts_alike(trainer, tmp_path, sensor):
    options = {"num_envs": 32, "rollout": 4, "batch_size": 64, "hidden": [16], "lr": 5e-3}
    model = PPO(Guess, SMALL, None, [sensor], env_steps=2560, noise=0.3, gamma=0, **options)
    trainer().fit(model)
    modules.save(model.policy, tmp_path)
    policy, task = modules.load(tmp_path), Guess(100)
    assert list(policy.schema) == [sensor, "action"]
    action = policy(task.reset())
    assert np.abs(action[:, 0].numpy() - task.shown).mean() < 0.08  # doing nothing misses by 0.25


def test_an_auxiliary_loss_trains_the_encoder_and_stays_out_of_the_policy(trainer):
    class Pull(Auxiliary):
        def __init__(self, *args):
            super().__init__(*args, weight=100, samples=5)
            self.own, self.sizes = torch.nn.Parameter(torch.zeros(())), set()

        def terms(self, batch, tokens):
            self.sizes |= {len(tokens), len(batch.inputs["skin"]), len(batch.reward)}
            return {"pull": (self.modality(tokens, "touch") - 0.5).square().mean() - self.own}

    model = PPO(Guess, SMALL, [Pull], env_steps=960, lr=2e-2, **QUICK)
    trainer().fit(model)
    (pull,) = model.auxiliary
    tokens = model.encoder(Guess(20).reset()).values
    assert (pull.modality(tokens, "touch") - 0.5).abs().mean() < 0.2
    assert pull.own > 0 and pull.sizes == {5}
    assert not any(weight is pull.own for weight in model.policy.parameters())


def test_ranks_are_centred_and_equal_rewards_share_one():
    assert (ranks(torch.tensor([5.0, -100, 5, 6]), 0.25) / 3**0.5).tolist() == [0, -0.75, 0, 0.75]


def test_first_observations_are_not_ranked():
    head, tokens, reward = RewardRank(Pooling(["x"], 4), [8]), torch.randn(9, 1, 4), torch.randn(9)
    rewarded = torch.arange(9) >= 3
    torch.testing.assert_close(
        head(tokens, reward, rewarded), head(tokens[3:], reward[3:], rewarded[3:])
    )


def test_the_rank_head_teaches_the_encoder_the_last_reward(trainer):
    class Shown(Guess):
        def score(self):
            return self.shown, np.zeros(self.num_envs, bool)

    options = QUICK | {"critic_rewards": 1, "rank_weight": 30, "lr": 1e-2}
    model, task = PPO(partial(Shown, max_steps=99), SMALL, env_steps=960, **options), Guess(50)
    trainer().fit(model)
    guess = model.rank.mlp(model.rank.bridge(model.encoder(task.reset()).values))[:, 0]
    assert np.corrcoef(guess.detach(), task.shown)[0, 1] > 0.85


def test_schedules_run_out_with_the_budget_which_counts_held_steps(trainer):
    model = PPO(Guess, SMALL, repeat=2, env_steps=256, final_noise=0.1, schedule="linear", **QUICK)
    (fit := trainer()).fit(model)
    assert (model.updates, model.policy.repeat, model.extendable) == (8, 2, False)
    assert model.actor.log_std.exp().item() == pytest.approx(0.1)
    assert fit.optimizers[0].param_groups[0]["lr"] == 0


def test_a_resumed_fit_keeps_its_counters_and_statistics(trainer, tmp_path):
    first = PPO(Guess, SMALL, env_steps=64, **QUICK)
    (fit := trainer()).fit(first)
    first.encoder.normaliser.scales[0].mean += 1  # which a second survey would undo
    fit.save_checkpoint(tmp_path / "last.ckpt")
    second = PPO(Guess, SMALL, env_steps=160, **QUICK)
    trainer().fit(second, ckpt_path=tmp_path / "last.ckpt")
    assert (second.collected, second.updates, second.reward_scale.moments[0]) == (160, 10, 160)
    torch.testing.assert_close(*(x.encoder.normaliser.state_dict() for x in (first, second)))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"batch_size": 5}, "divide num_envs × rollout, which is 32"),
        ({"sensors": ["skn"]}, "did you mean 'skin'"),
        ({"rank_weight": 1}, "needs critic_rewards"),
        ({"frames": 0}, "frames must be above 0"),
        ({"final_noise": 0}, "final_noise must be above 0"),
        ({"encoder": partial(CNNEncoder, image_layers=[[4, 9, 1, 0]])}, "leaves nothing"),
        ({"encoder": partial(CNNEncoder, image_layers=[[4, 3]])}, "channels, kernel, stride"),
    ],
)
def test_bad_settings_are_named(options, words):
    with pytest.raises(InputError, match=words):
        PPO(Guess, **QUICK | {"encoder": SMALL} | options)


def test_pads_of_one_shape_share_a_cnn_and_any_subset_is_encoded():
    pad = Stream("touch", (3, 8, 8))
    encoder, x = SMALL(Schema({"left": pad, "right": pad}), Window()), torch.randn(2, 3, 8, 8)
    values, streams = encoder({"left": x, "right": x})
    assert streams == ("left", "right") and torch.equal(values[:, 0], values[:, 1])
    assert encoder({"right": x}).streams == ("right",)


def test_the_unified_encoder_reads_every_map_and_takes_an_absent_one_for_zero():
    task = Guess(2)
    encoder, seen = UnifiedEncoder(task.schema, task.window, 8, LAYERS), task.reset()
    seen["image"] //= 64
    values, streams = encoder(seen)
    assert streams == ("FUSED", "clock")
    without = encoder(seen.exclude("skin")).values
    assert not torch.allclose(values, without)
    assert torch.equal(without, encoder(seen.set("skin", 0 * seen["skin"])).values)


def test_a_taxel_maps_forces_are_compressed_and_scaled_one_by_one():
    normaliser = SMALL(Schema({"skin": Stream("touch", (3, 8, 8))}), Window()).normaliser
    raw = torch.tensor([0.0, 1 - math.e, math.e**2 - 1]).reshape(1, 3, 1, 1).repeat(1, 1, 8, 8)
    normaliser.fit({"skin": raw})
    assert normaliser("skin", raw)[0, :, 0, 0].tolist() == pytest.approx([0, -1, 1])
    assert normaliser("skin", raw.roll(1, 1))[0, 0, 0, 0].item() == pytest.approx(20)  # the floor
    torch.testing.assert_close(normaliser.inverse("skin", normaliser("skin", raw)), raw)
