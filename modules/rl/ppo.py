"""Proximal Policy Optimization (Schulman et al., 2017), training its encoder as it goes."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from modules.acceleration import compiled
from modules.nn.bridges import BridgeFactory, Concatenation
from modules.nn.cnn import CNNEncoder
from modules.nn.encoder import EncoderFactory
from modules.part import Part
from modules.rl.auxiliary import AuxiliaryFactory, Minibatch
from modules.rl.critic import RewardRank, StateValue
from modules.rl.online import OnlineLearner
from modules.rl.policy import ClippedActor, Policy
from modules.rl.returns import RewardScale, compress
from modules.rl.rollout import Rollout
from modules.soap import SOAP
from vtdata.errors import require, require_positive
from vtdata.sim.task import TaskFactory

TARGETS = ("recent", "log_prob", "advantage", "target")


def clipped_surrogate(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """−E min(r A, clip(r, 1 − ε, 1 + ε) A)"""
    ratio = log_ratio.exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class PPO(OnlineLearner):
    """The actor, the critic and every auxiliary loss share one pass of the encoder.

    Args:
        task: The task to learn.
        encoder: Built from the task's schema. By default, a `CNNEncoder`.
        auxiliary: Further losses on the encoder.
        sensors: Those to learn from. By default, all.
        frames: How many of each one's latest readings are stacked.
        repeat: For how many of the task's steps each action is held.
        env_steps: The budget of the task's steps, held or not.
        num_envs: How many simulations step together.
        rollout: The actions that each takes between rounds of updates.
        episode_steps: Truncates training episodes here, in place of the task's own limit.
        epochs: The passes over each rollout.
        batch_size: Actions in an update.
        bridge: How the actor and the critic read the tokens.
        hidden: The hidden layers of each.
        critic_rewards: How many of the latest rewards the critic sees. The actor sees none.
        noise: The standard deviation of the actions at the start.
        final_noise: If given, that deviation is not learned, but falls geometrically to this.
        gamma: The discount from one action to the next.
        max_reward: A cap on rewards as they are learned from. A rare, large prize can drown the
            shaping.
        gae_lambda: The λ of generalised advantage estimation.
        robust: Whether to compress outlying advantages, by asinh.
        clip: How far an update may move the probability ratio from 1.
        value_weight: The weight of the critic's squared error.
        rank_weight: The weight of `RewardRank`, which needs `critic_rewards`.
        entropy_weight: The weight of the entropy bonus.
        max_grad_norm: The longest gradient, of all weights together.
        optimizer: `soap` costs more for an update, and learns fine detail from fewer.
        lr: The learning rate.
        schedule: Its course. Only `constant` lets a finished fit be extended.
        compile: Whether to use `torch.compile`. By default, where it works and repays its time.
    """

    def __init__(
        self,
        task: TaskFactory,
        encoder: EncoderFactory | None = None,
        auxiliary: list[AuxiliaryFactory] | None = None,
        sensors: list[str] | None = None,
        frames: int = 1,
        repeat: int = 1,
        env_steps: int = 1_000_000,
        num_envs: int = 32,
        rollout: int = 128,
        episode_steps: int | None = None,
        epochs: int = 4,
        batch_size: int = 256,
        bridge: BridgeFactory = Concatenation,
        hidden: Sequence[int] = (256, 256),
        critic_rewards: int = 0,
        noise: float = 1.0,
        final_noise: float | None = None,
        gamma: float = 0.99,
        max_reward: float | None = None,
        gae_lambda: float = 0.95,
        robust: bool = False,
        clip: float = 0.2,
        value_weight: float = 0.5,
        rank_weight: float = 0.0,
        entropy_weight: float = 0.0,
        max_grad_norm: float = 0.5,
        optimizer: Literal["adam", "soap"] = "adam",
        lr: float = 3e-4,
        schedule: Literal["constant", "linear"] = "constant",
        compile: bool | None = None,
    ) -> None:
        super().__init__(task, env_steps, num_envs, episode_steps, rollout, repeat)
        require_positive(epochs=epochs, noise=noise, clip=clip, lr=lr)
        require_positive(max_grad_norm=max_grad_norm, hidden=min(hidden, default=1))
        require_positive(final_noise=1 if final_noise is None else final_noise)
        require(critic_rewards >= 0, f"critic_rewards must not be negative: {critic_rewards}")
        require(critic_rewards > 0 or not rank_weight, "rank_weight needs critic_rewards above 0")
        for name, share in {"gamma": gamma, "gae_lambda": gae_lambda}.items():
            require(0 <= share <= 1, f"{name} must be from 0 to 1, not {share}")
        require(
            batch_size > 1 and num_envs * rollout % batch_size == 0,
            f"batch_size must be above 1 and divide num_envs × rollout, which is "
            f"{num_envs * rollout}, but is {batch_size}",
        )
        self.epochs, self.batch_size, self.clip = epochs, batch_size, clip
        self.gamma, self.gae_lambda, self.max_grad_norm = gamma, gae_lambda, max_grad_norm
        self.value_weight, self.entropy_weight = value_weight, entropy_weight
        self.lr, self.schedule, self.use_compile = lr, schedule, compile
        self.noise, self.final_noise, self.robust = noise, final_noise, robust
        self._optimizer = SOAP if optimizer == "soap" else partial(torch.optim.Adam, fused=True)
        self.extendable, self.updates = schedule == "constant" and final_noise is None, 0

        schema = self.observe(sensors, frames)
        self.encoder = (encoder or CNNEncoder)(schema.sensors, self.task.window)
        streams, width = self.encoder.layout()
        (actions,) = schema["action"].shape
        self.actor = ClippedActor(bridge(streams, width), actions, hidden, noise)
        self.actor.log_std.requires_grad_(final_noise is None)
        self.critic = StateValue(bridge(streams, width), hidden, critic_rewards)
        self.critic_rewards, self.rank_weight = critic_rewards, rank_weight
        self.rank = RewardRank(bridge(streams, width), hidden) if rank_weight else None
        self.extras = [make(self.encoder, schema) for make in auxiliary or ()]
        self.auxiliary = nn.ModuleList(self.extras)
        self.policy = Policy(schema, self.encoder, self.actor, repeat=repeat)
        self.reward_scale = RewardScale(num_envs, gamma, max_reward)

    def losses(self, batch: Minibatch, targets: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The `loss`, and its terms for the logs."""
        tokens = self.encoder.encode(batch.inputs)
        log_ratio = self.actor.log_prob(self.actor.mean(tokens.values), batch.action)
        log_ratio = log_ratio - targets["log_prob"]
        spread, mean = torch.std_mean(targets["advantage"])
        advantage = (targets["advantage"] - mean) / (spread + 1e-8)
        value = self.critic(tokens.values, targets["recent"])
        terms = {
            "actor_loss": clipped_surrogate(log_ratio, advantage, self.clip),
            "critic_loss": (value - targets["target"]).square().mean(),
            "policy_kl": (log_ratio.expm1() - log_ratio).mean(),
            "noise": self.actor.log_std.exp().mean(),
        }
        loss = terms["actor_loss"] + self.value_weight * terms["critic_loss"]
        loss = loss - self.entropy_weight * self.actor.log_std.sum()  # entropy, less a constant
        if self.rank is not None:
            terms["rank_error"] = self.rank(tokens.values, targets["recent"][:, -1], batch.step > 0)
            loss = loss + self.rank_weight * terms["rank_error"]
        for auxiliary in self.extras:
            terms |= (own := auxiliary(batch, tokens))
            loss = loss + auxiliary.weight * torch.stack(list(own.values())).sum()
        return {name: x.detach() for name, x in terms.items()} | {"loss": loss}

    def act(self, observation: TensorDictBase) -> TensorDictBase:
        inputs, recent = self.steps.observe(observation)
        tokens = self.encoder.encode(inputs).values
        mean = self.actor.mean(tokens)
        action = mean + self.actor.log_std.exp() * torch.randn_like(mean)
        self.steps.choose(action, self.actor.log_prob(mean, action), self.critic(tokens, recent))
        return observation.set("action", action.clamp(-1, 1).cpu())

    @torch.no_grad()
    def remember(self, step: TensorDictBase) -> None:
        self.steps.add(step["next"], lambda x, recent: self.critic(self.encoder(x).values, recent))

    def learn(self) -> dict[str, Tensor]:
        steps, logs = self.steps.finish(self.reward_scale, self.gamma, self.gae_lambda), []
        if self.robust:
            steps["advantage"] = compress(steps["advantage"])
        for _ in range(self.epochs):
            for chosen in torch.randperm(len(steps["row"])).split(self.batch_size):
                some = {name: x[chosen] for name, x in steps.items()}
                batch = Minibatch(
                    inputs=self.steps.frames[some["row"]],
                    updates=torch.tensor(self.updates, device=self.device),
                    **{name: some[name] for name in ("action", "reward", "episode", "step")},
                )
                losses = self._losses(batch, {name: some[name] for name in TARGETS})
                self.descend(losses.pop("loss"), self.max_grad_norm)
                self.updates += 1
                logs.append(losses)
        self._follow_schedules()
        return {name: torch.stack([x[name] for x in logs]).mean() for name in logs[0]}

    def _follow_schedules(self) -> None:
        left = 1 - self.collected / self.env_steps
        (group,) = self.trainer.optimizers[0].param_groups
        group["lr"] = self.lr * (left if self.schedule == "linear" else 1)
        if self.final_noise is not None:
            noise = self.final_noise * (self.noise / self.final_noise) ** left
            self.actor.log_std.fill_(math.log(noise))

    def parts(self) -> dict[str, Part]:
        return {"encoder": self.encoder, "policy": self.policy}

    def networks(self) -> dict[str, nn.Module]:
        heads = nn.ModuleList([self.auxiliary, *([self.rank] if self.rank else [])])
        return {
            "encoder": self.encoder,
            "auxiliary": heads,
            "actor": self.actor,
            "critic": self.critic,
        }

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self._optimizer(self.parameters(), self.lr, eps=1e-5)

    def on_train_start(self) -> None:
        left = (self.env_steps - self.collected) * self.epochs / self.batch_size / self.task.repeat
        self._losses = compiled(self.losses, self.use_compile, pays=left >= 50_000)
        if not self.collected:
            self.encoder.normaliser.fit(self.survey(self.encoder.schema))
        with self.trainer.precision_plugin.forward_context():
            self.steps = Rollout(self.task, self.encoder, self.rollout, self.critic_rewards)
        super().on_train_start()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["ppo"] = {"updates": self.updates}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self.updates = checkpoint["ppo"]["updates"]

    @torch.no_grad()
    def pictures(self) -> dict[str, np.ndarray]:
        readings = self.survey(self.encoder.schema)
        every = math.ceil(len(next(iter(readings.values()))) / 10) + 1
        inputs = self.encoder.normalise({name: x[::every] for name, x in readings.items()})
        return {
            caption: tiles
            for auxiliary in self.extras
            for caption, tiles in auxiliary.pictures(inputs).items()
        }
