import json
from functools import partial

import numpy as np
import pytest
import torch

import modules
from modules.nn import CNNEncoder, Trunk
from modules.rl import DrQ
from modules.rl.nstep import FrameReplay
from modules.rl.shifts import random_shift, shifted
from pipelines.__main__ import main
from vtdata import InputError, Stream, Window
from vtdata.sim.task import Task

SMALL = partial(CNNEncoder, width=16, image_layers=[[8, 4, 4, 0]], touch_layers=[[4, 2, 2, 0]])
IMAGE, TOUCH = Stream("image", (8, 8, 3), "uint8", rate=10), Stream("touch", (3, 4, 4), rate=10)


class Cue(Task):
    """The picture's colour and the pad's load say which two actions pay. The pay comes late."""

    def __init__(self, num_envs, max_steps=2):
        super().__init__(num_envs, max_steps)
        self.goal, self.miss = np.zeros((num_envs, 2)), np.zeros(num_envs)
        self.declare({"image": IMAGE, "touch": TOUCH}, Stream("action", (2,), rate=10), Window())

    def begin(self, ids):
        self.goal[ids] = [self.rngs[i].choice([-0.5, 0.5], 2) for i in ids]
        self.miss[ids] = 0

    def advance(self, action):
        self.miss += np.square(action - self.goal).sum(1)

    def sense(self, ids, first):
        image = np.zeros((len(ids), 1, 8, 8, 3), np.uint8)
        touch = np.zeros((len(ids), 1, 3, 4, 4), np.float32)
        image[self.goal[ids, 0] > 0, ..., 0], touch[self.goal[ids, 1] > 0, :, 2] = 255, 1
        return {"image": image, "touch": touch}

    def score(self):
        over = self.steps == 1
        return -self.miss * over, over


class Clock(Task):
    """Reads out its episode and step. Episodes terminate early, or are truncated at four."""

    def __init__(self, num_envs):
        super().__init__(num_envs, max_steps=4)
        self.time = np.zeros(num_envs)
        clock = Stream("state", (2,), rate=10)
        self.declare({"clock": clock}, Stream("action", (1,), rate=10), Window({"clock": 2}))

    def begin(self, ids):
        self.time[ids] = 0

    def advance(self, action):
        self.time += 1

    def sense(self, ids, first):
        return {"clock": np.stack([self.episodes, self.time], 1)[ids, None].astype(np.float32)}

    def score(self):
        return 10 * self.episodes + self.time, self.time == self.length(self.episodes)

    @staticmethod
    def length(episode):
        return episode * 5 % 7 + 1


def played(steps, capacity, replay=None):
    """Replay after so many steps of three clocks, whose actions name the step."""
    task = Clock(3)
    encoder = CNNEncoder(task.schema, task.window)  # its normaliser is the identity until fitted
    fresh = FrameReplay(encoder, 10, capacity, torch.float32, 3, n_step=3, gamma=0.5)
    if replay is not None:
        fresh.load_state_dict(replay.state_dict())
        task.reseed(0, first_episode=1000)
    observation = task.reset()
    for _ in range(steps):
        inputs = fresh.begin(observation, torch.from_numpy(task.steps == 0))
        assert torch.equal(inputs["clock"], observation["clock"])
        action = observation["clock"][:, -1, 1:] / 10
        step, observation = task.step_and_maybe_reset(observation.set("action", action))
        fresh.follow(step)
    return fresh


def checked(replay, shorter=False):
    """Compare a large sample with a naive loop, and return its (episode, step) pairs."""
    batch, seen = replay.sample(1500), {}
    for i, (episode, t) in enumerate(batch.inputs["clock"][:, -1].int().tolist()):
        seen.setdefault((episode, t), i)
    for (episode, t), i in seen.items():
        end = min(t + 3, Clock.length(episode), 4)
        if shorter and episode < 1000:
            end = min(end, int(batch.next_inputs["clock"][i, -1, 1]))
        reward = sum(0.5**k * (10 * episode + t + k + 1) for k in range(end - t))
        assert batch.inputs["clock"][i].tolist() == [[episode, max(t - 1, 0)], [episode, t]]
        assert batch.next_inputs["clock"][i].tolist() == [[episode, end - 1], [episode, end]]
        assert batch.action[i].item() == pytest.approx(t / 10)
        assert batch.reward[i].item() == pytest.approx(reward)
        assert batch.discount[i] == (0 if end == Clock.length(episode) else 0.5 ** (end - t))
    return set(seen)


@pytest.fixture
def fitted(trainer):
    def fit(cls=DrQ, path=None, **options):
        small = {"env_steps": 32, "num_envs": 4, "warmup": 16, "batch_size": 8, "hidden": [32]}
        model = cls(Cue, SMALL, **small | {"frames": 2, "shift": 1} | options)
        trainer().fit(model, ckpt_path=path)
        return model

    return fit


def test_transitions_equal_a_naive_loop_through_terminations_and_truncations():
    replay = played(12, capacity=1000)
    seen = checked(replay)
    assert len(seen) == 3 * (12 - 2)  # the last two steps wait for their successors
    assert {Clock.length(episode) > 4 for episode, _ in seen} == {True, False}


def test_a_frame_is_stored_once():
    replay = played(12, capacity=1000)
    frames = replay.state_dict()["rings"]["clock"]
    assert frames.shape == (replay.added, 2)
    assert len(frames.unique(dim=0)) == len(frames)


@pytest.mark.parametrize("steps", [40, 41, 43])
def test_no_transition_outlives_its_frames_when_the_ring_comes_round(steps):
    seen = checked(played(steps, capacity=18))
    assert 9 <= len(seen) <= 18
    assert min(episode for episode, _ in seen) > 20


@pytest.mark.parametrize("capacity", [30, 1000])
def test_a_restored_replay_keeps_its_steps_and_goes_on(capacity):
    old = played(25, capacity)
    restored = checked(played(0, capacity, old), shorter=True)
    assert restored > checked(old) if capacity == 1000 else restored - checked(old)
    later = checked(played(4, capacity, old), shorter=True)
    assert {episode < 1000 for episode, _ in later} == {True, False}


def test_a_replay_that_came_round_is_not_restored_into_another_size():
    with pytest.raises(InputError, match="keep the checkpoint's capacity"):
        played(0, 1000, played(25, 30))


def test_a_shift_is_a_crop_of_the_picture_with_its_edges_repeated():
    planes, down, right = torch.randn(3, 2, 5, 7), [0, 2, -1], [0, -2, 1]
    padded = torch.nn.functional.pad(planes, [2] * 4, mode="replicate")
    expected = [
        x[:, 2 - i : 7 - i, 2 - j : 9 - j] for x, i, j in zip(padded, down, right, strict=True)
    ]
    assert torch.equal(shifted(planes, *torch.tensor([down, right])), torch.stack(expected))


def test_random_shifts_cover_their_range_and_move_all_frames_and_colours_alike():
    dots = torch.zeros(400, 2, 8, 8, 3)
    dots[:, :, 4, 3] = 1
    moved = random_shift(IMAGE, dots, 2)
    assert torch.equal(moved, moved[:, :1, :, :, :1].expand_as(dots))
    places = {tuple(x) for x in moved[:, 0, :, :, 0].nonzero()[:, 1:].tolist()}
    assert places == {(row, column) for row in range(2, 7) for column in range(1, 6)}


@pytest.mark.parametrize(
    ("options", "moves"),
    [({"shift": 0}, False), ({"shift": 1}, True), ({"shift": 0, "touch_shift": 1}, True)],
)
def test_only_the_chosen_kinds_of_sensor_are_shifted(options, moves):
    model = DrQ(Cue, SMALL, frames=1, hidden=[8], **options)
    inputs = {"image": torch.randn(8, 8, 8, 3), "touch": torch.randn(8, 3, 4, 4)}
    assert torch.equal(model.augmented(inputs), model.encoder.encode(inputs).values) != moves


def test_the_losses_equal_values_worked_out_by_hand(fitted):
    model = fitted().requires_grad_(False)
    heads = [q[-1] for critic in (model.critic, model.target) for q in critic.q.twins]
    for head, bias in zip(heads, [1.0, 2.0, 5.0, 3.0], strict=True):
        head.weight.zero_(), head.bias.fill_(bias)
    model.reward_unit.fill_(2)
    results = {"reward": torch.tensor([8.0, -2.0]), "discount": torch.tensor([0.0, 0.5])}
    losses = model.losses(model.replay.sample(2)._replace(**results))
    critic = sum((q - y) ** 2 for q in (1, 2) for y in (4, -1 + 0.5 * 3)) / 2
    assert losses["critic_loss"].item() == pytest.approx(critic)
    assert losses["actor_loss"].item() == pytest.approx(-1)


def test_the_critic_trains_the_encoder_and_the_actor_only_itself(fitted):
    model = fitted()
    for loss, trained in {"critic_loss": {"encoder", "critic"}, "actor_loss": {"actor"}}.items():
        model.zero_grad()
        model.losses(model.replay.sample(8))[loss].backward()
        for name, network in model.networks().items():
            reached = {x.grad is not None and bool(x.grad.any()) for x in network.parameters()}
            assert reached == {name in trained}


def test_noise_falls_on_schedule_and_is_clipped_only_in_updates(fitted):
    assert fitted(noise=1, final_noise=0.2, noise_steps=56).actor.std.item() == pytest.approx(0.6)
    actor = fitted(final_noise=0.2, noise_steps=8).actor
    actor.mlp[-1].weight.detach().zero_(), actor.mlp[-1].bias.detach().zero_()
    tokens, noise = torch.randn(2, 2, 16), torch.tensor([[1.0, -3.0], [9.0, 0.0]])
    torch.testing.assert_close(actor(tokens, noise)[0], torch.tensor([[0.2, -0.6], [1, 0]]))
    smoothed = actor.smoothed(tokens, noise, 0.3)
    torch.testing.assert_close(smoothed, torch.tensor([[0.2, -0.3], [0.3, 0]]))
    (gradient,) = torch.autograd.grad(actor(tokens, noise)[0][1, 0], actor.mlp[-1].bias)
    assert gradient.tolist() == [1, 0]  # although that action is at its bound


def test_it_learns_to_act_on_sight_and_touch_and_freezes_to_a_policy(fitted, tmp_path):
    options = {"num_envs": 64, "warmup": 2048, "batch_size": 64, "hidden": [64, 64], "lr": 2e-3}
    model = fitted(env_steps=4096, updates_per_action=0.3, bridge=partial(Trunk, size=8), **options)
    modules.save(model.policy, tmp_path)
    task = Cue(32)
    task.configure(model.task.window)
    action = modules.load(tmp_path)(task.reset())
    assert np.abs(action.numpy() - task.goal).mean() < 0.2  # ignoring either sensor gives 0.25


def test_a_resumed_fit_goes_on_with_its_replay_and_its_count_of_updates(fitted, tmp_path):
    first = fitted()
    first.trainer.save_checkpoint(tmp_path / "last.ckpt")
    second = fitted(path=tmp_path / "last.ckpt", env_steps=48)
    assert (first.updates, second.updates, second.collected) == (8, 16, 48)
    assert len(second.replay) == 32 + 16 - 2 * 4
    old, new = (model.replay.state_dict()["rings"]["image"] for model in (first, second))
    assert torch.equal(new[: len(old)], old)


@pytest.mark.parametrize(
    "options", [{"n_step": 0}, {"shift": -1}, {"capacity": 10}, {"tau": 0}, {"final_noise": 0}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        DrQ(Cue, SMALL, **options)


def test_the_recipe_runs_without_touch(tmp_path):
    assert main(["run", "drq_insertion", "scale=smoke", "sensors=[image]", f"out={tmp_path}"]) == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["drq"]["env_steps"] == 48
    assert list(modules.load(tmp_path / "policy").schema) == ["image", "action"]
