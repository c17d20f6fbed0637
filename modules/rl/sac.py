"""Soft Actor-Critic (Haarnoja et al., 2019) on the tokens of a frozen encoder."""

import copy
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from modules.acceleration import compiled
from modules.artifact import load
from modules.nn.bridges import BridgeFactory, CrossAttention, Pooling
from modules.nn.encoder import Encoder
from modules.part import Part
from modules.rl.critic import Critic
from modules.rl.online import OnlineLearner
from modules.rl.policy import GaussianActor, Policy
from modules.rl.replay import Replay, Transitions
from vtdata.dataset import Dataset
from vtdata.errors import require, require_positive
from vtdata.sim.task import TaskFactory
from vtdata.steps import Steps

CHUNK = 256  # prior transitions encoded at once


class SAC(OnlineLearner):
    """Each observation is encoded once, and replay holds its tokens.

    Args:
        task: The task to learn.
        encoder: The folder of a frozen encoder.
        prior_data: A dataset of the same task, with which replay starts.
        env_steps: The budget of online steps.
        num_envs: How many simulations step together.
        updates_per_step: Gradient updates for each online step.
        batch_size: Transitions in an update.
        capacity: The most transitions that replay holds.
        actor_bridge: How the actor reads the tokens.
        critic_bridge: How the critic reads them.
        hidden: The hidden layers of the actor and of each Q.
        critic_norm: Whether the Qs use LayerNorm.
        gamma: The discount.
        tau: The step of the target critic towards the critic.
        lr: Adam's learning rate.
        temperature: The entropy weight at the start.
        target_entropy: What that weight is tuned to keep, in nats for each action component.
        compile: Whether to use `torch.compile`. By default, where it works and repays its time.
    """

    extendable = True

    def __init__(
        self,
        task: TaskFactory,
        encoder: Path,
        prior_data: Path | None = None,
        env_steps: int = 100_000,
        num_envs: int = 32,
        updates_per_step: float = 0.25,
        batch_size: int = 256,
        capacity: int = 1_000_000,
        actor_bridge: BridgeFactory = Pooling,
        critic_bridge: BridgeFactory = CrossAttention,
        hidden: Sequence[int] = (256, 256),
        critic_norm: bool = True,
        gamma: float = 0.95,
        tau: float = 0.01,
        lr: float = 1e-3,
        temperature: float = 0.1,
        target_entropy: float = -1.0,
        compile: bool | None = None,
    ) -> None:
        super().__init__(task, env_steps, num_envs)
        require_positive(updates_per_step=updates_per_step, batch_size=batch_size, lr=lr)
        require_positive(temperature=temperature, hidden=min(hidden, default=1))
        require(0 <= gamma <= 1, f"gamma must be from 0 to 1, not {gamma}")
        require(0 < tau <= 1, f"tau must be above 0 and at most 1, not {tau}")
        require(capacity >= batch_size, f"capacity {capacity} is less than a batch, {batch_size}")
        self._encoder_path, self._prior_path, self._capacity = encoder, prior_data, capacity
        self._bridges, self._hidden, self._norm = (actor_bridge, critic_bridge), hidden, critic_norm
        self.updates_per_step, self.batch_size, self._compile = (
            updates_per_step,
            batch_size,
            compile,
        )
        self.gamma, self.tau, self.lr, self.target_entropy = gamma, tau, lr, target_entropy
        self.log_alpha = nn.Parameter(torch.tensor(math.log(temperature)))
        self.updates = 0
        self._saved: dict[str, Any] | None = None
        self._unlinked: TensorDictBase | None = None
        self.floor = 1e-2

    def losses(self, batch: Transitions, noise: Tensor) -> dict[str, Tensor]:
        """Three losses, each with a gradient for its own weights alone. `noise` is (2, B, A)."""
        alpha = self.log_alpha.detach().exp()
        with torch.no_grad():
            action, log_prob = self.actor(batch.next_tokens, noise[0])
            value = self.target(batch.next_tokens, action).amin(0) - alpha * log_prob
            # Only termination ends the sum: a truncated episode would have gone on.
            target = batch.reward + self.gamma * value * ~batch.terminated

        features = self.critic.bridge(batch.tokens)
        critic_loss = (self.critic.q(features, batch.action) - target).square().mean(1).sum() / 2
        action, log_prob = self.actor(batch.tokens, noise[1])
        actor_loss = (alpha * log_prob - self.critic.judge(features, action)).mean()
        entropy = -log_prob.detach().mean()
        alpha_loss = self.log_alpha * (entropy - self.target_entropy * self.actor.actions)
        return {
            "loss": critic_loss + actor_loss + alpha_loss,
            "critic_loss": critic_loss.detach(),
            "actor_loss": actor_loss.detach(),
            "entropy": entropy,
            "alpha": alpha,
        }

    def update(self, count: int) -> dict[str, Tensor]:
        """Make `count` gradient updates from replay, and return the last one's losses."""
        optimizer: Any = self.optimizers()
        noise = torch.randn(count, 2, self.batch_size, self.actor.actions, device=self.device)
        for batch, draws in zip(self.replay.sample(count, self.batch_size), noise, strict=True):
            losses = self._losses(batch, draws)
            with torch.autocast(self.device.type, enabled=False):
                self.manual_backward(losses.pop("loss"))
                optimizer.step()
                optimizer.zero_grad()
            with torch.no_grad():
                torch._foreach_lerp_(self._followers, self._leaders, self.tau)
        self.updates += count
        return losses

    def act(self, observation: TensorDictBase) -> TensorDictBase:
        tokens = self._encode(observation)
        noise = torch.randn(len(tokens), self.actor.actions, device=self.device)
        return observation.update({"tokens": tokens, "action": self.actor(tokens, noise)[0].cpu()})

    def learn(self, batch: TensorDictBase) -> dict[str, Tensor]:
        step = batch[:, 0]
        rows = self.replay.store(step["tokens"])
        # An observation is encoded when it is acted on, so the step before it has had to wait.
        if self._unlinked is not None:
            self._link(self._unlinked, rows)
        self._unlinked = step.set("row", rows)
        if len(self.replay) < self.batch_size:
            return {}
        due = int(self.collected * self.updates_per_step) - self.updates
        return self.update(due) if due > 0 else {}

    def setup(self, stage: str) -> None:
        super().setup(stage)
        encoder = load(self._encoder_path)
        require(isinstance(encoder, Encoder), f"{self._encoder_path} does not hold an encoder")
        self.task.require_fits(encoder.schema, encoder.window, encoder.provenance)
        schema = self.task.schema.select([*encoder.schema, "action"])
        (actions,) = schema["action"].shape
        values, streams = encoder(self.task.fake_tensordict())
        bridges = [bridge(streams, values.shape[-1]) for bridge in self._bridges]
        self.encoder, self.actor = encoder, GaussianActor(bridges[0], actions, self._hidden)
        self.critic = Critic(bridges[1], actions, self._hidden, self._norm)
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        self._policy = {"policy": Policy(schema, self.encoder, self.actor)}

    def parts(self) -> dict[str, Part]:
        return {"encoder": self.encoder, **self._policy}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(
            [p for p in self.parameters() if p.requires_grad], self.lr, fused=True
        )

    def on_train_start(self) -> None:
        self._leaders, self._followers = (
            list(self.critic.parameters()),
            list(self.target.parameters()),
        )
        left = (self.env_steps - self.collected) * self.updates_per_step
        self._losses = compiled(self.losses, self._compile, pays=left >= 10_000)
        with torch.no_grad(), self.trainer.precision_plugin.forward_context():
            self._fill_replay()
        super().on_train_start()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["sac"] = {"updates": self.updates, "replay": self.replay.state_dict()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self.updates, self._saved = checkpoint["sac"]["updates"], checkpoint["sac"]["replay"]

    def _encode(self, observation: TensorDictBase) -> Tensor:
        mixed = torch.is_autocast_enabled(self.device.type)
        dtype = torch.get_autocast_dtype(self.device.type) if mixed else torch.float32
        return self.encoder(observation).values.to(dtype)

    def _link(self, step: TensorDictBase, following: Tensor) -> None:
        """Add a step to replay. The `following` rows show new episodes where one has ended."""
        after = step["next"]
        truncated = after["truncated"][:, 0]
        if truncated.any():  # its value is bootstrapped from its true last observation
            following = following.clone()
            following[truncated] = self.replay.store(self._encode(after[truncated]))
        self._add(step, step["row"], following)

    def _add(self, steps: TensorDictBase, row: Tensor, next_row: Tensor) -> None:
        results = {name: steps["next", name][:, 0] for name in ("reward", "terminated")}
        self.replay.add(row=row, action=steps["action"], next_row=next_row, **results)

    def _fill_replay(self) -> None:
        prior = None
        if self._prior_path is not None:
            dataset = Dataset(self._prior_path)
            needed = self.task.schema.select(
                [*self.encoder.schema, "action", "reward", "terminated"]
            )
            dataset.schema.require_streams(needed, str(dataset.path))
            prior = Steps(dataset, window=self.encoder.window, streams=needed)
        capacity = min(self._capacity, self.env_steps + len(prior or ()))
        like = self._encode(self.task.fake_tensordict())[0]
        self.replay = Replay(capacity, max(CHUNK, self.task.num_envs), like)
        if self._saved is not None:
            self.replay.load_state_dict(self._saved)
            self._saved = None
        elif prior is not None:
            for start in range(0, len(prior), CHUNK):
                moments = prior.moments[start : start + CHUNK]
                distinct, where = np.unique([moments, moments + 1], return_inverse=True)
                rows = self.replay.store(self._encode(prior.read(distinct, self.encoder.schema)))
                self._add(prior[start : start + CHUNK], *rows[where])
            with torch.autocast(self.device.type, enabled=False):
                sample = [self.actor.bridge(b.tokens.float()) for b in self.replay.sample(16, 256)]
                self.actor.whiten.fit(torch.cat(sample), self.floor)
