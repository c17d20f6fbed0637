from itertools import islice

import numpy as np
import pytest
import torch
import zarr

from vtdata.sim import PushT, RandomWalk, play

pytest.importorskip("gym_pusht")


class Placed(PushT):
    """Starts from the pusher's place and the block's pose, in pixels."""

    def __init__(self, state, **options):
        super().__init__(**options)
        self.start = [float(x) for x in state]

    def restart(self, i):
        super().restart(i)
        env = self.envs[i]
        env.block.angle = self.start[4]  # first, since it turns about its centre of mass
        env.agent.position, env.block.position = self.start[:2], self.start[2:4]


def test_the_pusher_goes_to_the_action_in_the_same_units():
    task = Placed([100, 100, 300, 300, 0], max_steps=10)
    [episode] = islice(play(task, lambda _: torch.tensor([[0.5, -0.75]])), 1)
    np.testing.assert_allclose(episode["proprio"][-1], [0.5, -0.75], atol=0.005)
    assert task.rescale(np.array([0.5, -0.75])).tolist() == [384, 64]


def test_keypoints_turn_with_the_block():
    upright, turned = (
        Placed([50, 50, 256, 256, x]).reset()["keypoints"][0] for x in (0, np.pi / 2)
    )
    np.testing.assert_allclose(turned, torch.stack([-upright[:, 1], upright[:, 0]], 1), atol=1e-6)


def test_a_block_on_its_outline_succeeds_with_a_score_of_one():
    task = Placed([50, 50, 256, 256, np.pi / 4], image_size=16)
    [episode] = islice(play(task, lambda observation: observation["proprio"]), 1)
    assert episode.info == {"success": True, "score": 1}
    assert episode["image"].shape == (2, 16, 16, 3)


def test_the_score_is_each_episodes_own_greatest_reward():
    task = PushT(2, max_steps=40)
    episodes = list(islice(play(task, RandomWalk(task)), 12))
    for episode in episodes:
        assert episode.info["score"] == pytest.approx(episode["reward"].max())
    assert any(x.info["score"] > x["reward"][-1] + 0.01 for x in episodes)


def test_replayed_demonstrations_give_their_recorded_readings(shared):
    buffer = zarr.open(shared / "zarr_pusht_lowdim/pusht_cchi_v7_replay.zarr", mode="r")
    ends = buffer["meta/episode_ends"][:4]
    for span in map(slice, ends, ends[1:]):
        state, points, actions = (
            buffer[f"data/{x}"][span] for x in ("state", "keypoint", "action")
        )
        task = Placed(state[0], max_steps=len(actions) - 1)
        [episode] = islice(play(task, lambda _, t=task, a=actions: a[t.steps] / 256 - 1), 1)
        np.testing.assert_allclose(256 * (episode["proprio"] + 1), state[:, :2], atol=0.01)
        np.testing.assert_allclose(256 * (episode["keypoints"] + 1), points, atol=0.1)
