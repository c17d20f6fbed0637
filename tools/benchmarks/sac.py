"""SAC updates a second beside Stable-Baselines3: the same networks, batch and threads."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.sac.policies import SACPolicy
from torch import nn

import modules
from benchmarks import sb3
from benchmarks.timing import Result, race_fit
from modules.acceleration import has_bf16
from modules.msdp import MultisensoryEncoder
from modules.nn import CrossAttention, Pooling
from modules.nn.mlp import mlp
from modules.nn.normaliser import Whiten
from modules.rl import SAC
from vtdata.sim import Peg

WIDTH, HIDDEN, ENVS, UPDATES = 128, (256, 256), 32, 64  # updates between two collected steps
STREAMS = ["image"] * 16 + ["proprio", "wrench"]
MODES = [("fp32, eager", "32-true", False), ("fp32, compiled", "32-true", True)]
MODES += [("bf16, compiled", "bf16-mixed", True)] if has_bf16("cpu") else []


def run() -> Iterator[Result]:
    plain = {"critic_bridge": Pooling, "critic_norm": False}
    cases: list[Any] = [
        ("MSDP's heads on 18 tokens", STREAMS, {}, MSDPHeads, (len(STREAMS), WIDTH)),
        ("plain MLPs on 128 inputs", ["proprio"], plain, "MlpPolicy", (WIDTH,)),
    ]
    for case, streams, options, policy, shape in cases:
        peer, task = _theirs(policy, shape), Peg()
        options |= {"num_envs": ENVS, "updates_per_step": UPDATES / ENVS, "hidden": HIDDEN}
        with tempfile.TemporaryDirectory() as folder:
            encoder = MultisensoryEncoder(task.schema.select(streams), task.window, WIDTH)
            modules.save(encoder, folder)
            for mode, precision, compile in MODES:
                model = SAC(Peg, Path(folder), compile=compile, **options)
                ours, theirs = (UPDATES * rate for rate in race_fit(model, precision, peer))
                yield Result(f"{case}; {mode}", "updates/s", ours, "Stable-Baselines3", theirs)


def _theirs(policy: Any, shape: tuple[int, ...]) -> Callable[[], None]:
    env: Any = gymnasium.Env()
    env.observation_space, env.action_space = gymnasium.spaces.Box(-9, 9, shape), sb3.ACTIONS
    model, rng = sb3.sac(policy, env), np.random.default_rng(0)
    assert model.replay_buffer is not None
    for _ in range(1000):
        now, after = rng.normal(size=(2, 1, *shape))
        model.replay_buffer.add(now, after, rng.uniform(-1, 1, 4), rng.random(1), np.zeros(1), [{}])
    return lambda: model.train(UPDATES, batch_size=256)


class MSDPHeads(SACPolicy):
    """Whitened pooling for the actor; cross-attention and LayerNorm for the critic."""

    def make_actor(self, features_extractor: Any = None) -> Any:
        pool = nn.Sequential(Pooling(STREAMS, WIDTH), Whiten(WIDTH))
        return super().make_actor(sb3.Features(self.observation_space, pool))

    def make_critic(self, features_extractor: Any = None) -> Any:
        attend = sb3.Features(self.observation_space, CrossAttention(STREAMS, WIDTH))
        critic = super().make_critic(attend)
        critic.q_networks = [mlp(WIDTH + 4, HIDDEN, 1, norm=True) for _ in range(2)]
        critic.qf0, critic.qf1 = critic.q_networks
        return critic
