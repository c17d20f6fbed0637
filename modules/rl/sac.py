"""Soft Actor-Critic (Haarnoja et al., 2019) on the tokens of a frozen encoder."""

import copy
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from modules.acceleration import compiled
from modules.artifact import load
from modules.nn.bridges import BridgeFactory, CrossAttention, Pooling
from modules.nn.encoder import Encoder
from modules.part import Part
from modules.rl.critic import Critic, follower
from modules.rl.experience import Experience
from modules.rl.online import OnlineLearner
from modules.rl.policy import GaussianActor, Policy
from modules.rl.replay import Transitions
from vtdata.dataset import Dataset
from vtdata.errors import require, require_positive
from vtdata.sim.task import TaskFactory
from vtdata.steps import Steps


class SAC(OnlineLearner):
    """Each observation is encoded once, and replay holds its tokens.

    Args:
        task: The task to learn.
        encoder: The folder of a frozen encoder.
        prior_data: A dataset of the same task, with which replay starts.
        sensors: Those that the actor and the critic get. By default, all the encoder's.
        env_steps: The budget of online steps.
        num_envs: How many simulations step together.
        episode_steps: Truncates training episodes here, in place of the task's own limit.
        updates_per_step: Gradient updates for each online step.
        batch_size: Transitions in an update.
        capacity: The most transitions that replay holds.
        actor_bridge: How the actor reads the tokens.
        critic_bridge: How the critic reads them.
        hidden: The hidden layers of the actor and of each Q.
        critic_norm: Whether the Qs use LayerNorm.
        gamma: The discount.
        tau: The step of the target critic towards the critic.
        lr: Adam's learning rate for the critic and the entropy weight.
        actor_lr: Its learning rate for the actor.
        average_over: The policy to freeze is a moving average of the actor over about this many
            updates, which removes the optimiser's jitter. 1 gives the actor itself.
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
        sensors: list[str] | None = None,
        env_steps: int = 100_000,
        num_envs: int = 32,
        episode_steps: int | None = None,
        updates_per_step: float = 0.25,
        batch_size: int = 256,
        capacity: int = 1_000_000,
        actor_bridge: BridgeFactory = Pooling,
        critic_bridge: BridgeFactory = CrossAttention,
        hidden: Sequence[int] = (256, 256),
        critic_norm: bool = True,
        gamma: float = 0.99,
        tau: float = 0.01,
        lr: float = 2e-3,
        actor_lr: float = 5e-4,
        average_over: int = 2000,
        temperature: float = 0.1,
        target_entropy: float = -1.0,
        compile: bool | None = None,
    ) -> None:
        super().__init__(task, env_steps, num_envs, episode_steps)
        require_positive(updates_per_step=updates_per_step, batch_size=batch_size, lr=lr)
        require_positive(actor_lr=actor_lr, average_over=average_over)
        require_positive(temperature=temperature, hidden=min(hidden, default=1))
        require(0 <= gamma <= 1, f"gamma must be from 0 to 1, not {gamma}")
        require(0 < tau <= 1, f"tau must be above 0 and at most 1, not {tau}")
        require(capacity >= batch_size, f"capacity {capacity} is less than a batch, {batch_size}")
        require(sensors != [], "sensors is an empty list")
        self.sensors = list(self.task.schema.sensors.select(sensors or ()))
        self.encoder_path, self.prior_path, self.capacity = encoder, prior_data, capacity
        self.actor_bridge, self.critic_bridge = actor_bridge, critic_bridge
        self.hidden, self.critic_norm, self.use_compile = hidden, critic_norm, compile
        self.updates_per_step, self.batch_size = updates_per_step, batch_size
        self.gamma, self.tau, self.target_entropy = gamma, tau, target_entropy
        self.lr, self.actor_lr, self.average_over = lr, actor_lr, average_over
        self.log_alpha = nn.Parameter(torch.tensor(math.log(temperature)))
        self.updates = 0
        self._saved: dict[str, Any] = {}

    def losses(self, batch: Transitions, noise: Tensor) -> dict[str, Tensor]:
        """Three losses, each with a gradient for its own weights alone. `noise` is (2, B, A)."""
        alpha = self.log_alpha.detach().exp()
        with torch.no_grad():
            action, log_prob = self.actor(batch.next_tokens, noise[0])
            value = self.target(batch.next_tokens, action).amin(0) - alpha * log_prob
            # Only termination ends the sum: a truncated episode would have gone on.
            target = batch.reward + self.gamma * value * ~batch.terminated

        features = self.critic.features(batch.tokens)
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
        noise = torch.randn(count, 2, self.batch_size, self.actor.actions, device=self.device)
        follow_critic = follower(self.target, self.critic)
        batches = self.experience.replay.sample(count, self.batch_size)
        for batch, draws in zip(batches, noise, strict=True):
            losses = self._losses(batch, draws)
            self.descend(losses.pop("loss"))
            follow_critic(self.tau)
        self.updates += count
        span = min(self.average_over, self.updates / 10)  # early on, the past is not worth keeping
        follower(self.policy.actor, self.actor)(min(1, count / span))
        return losses

    def act(self, observation: TensorDictBase) -> TensorDictBase:
        tokens = self.experience.encode(observation)
        noise = torch.randn(len(tokens), self.actor.actions, device=self.device)
        return observation.update({"tokens": tokens, "action": self.actor(tokens, noise)[0].cpu()})

    def remember(self, step: TensorDictBase) -> None:
        self.experience.add_live(step)

    def learn(self) -> dict[str, Tensor]:
        if len(self.experience.replay) < self.batch_size:
            return {}
        due = int(self.collected * self.updates_per_step) - self.updates
        return self.update(due) if due > 0 else {}

    def setup(self, stage: str) -> None:
        super().setup(stage)
        require(not hasattr(self, "policy"), "this SAC has been fitted; resume it by ckpt_path")
        encoder = load(self.encoder_path)
        require(isinstance(encoder, Encoder), f"{self.encoder_path} does not hold an encoder")
        unseen = [name for name in self.sensors if name not in encoder.schema]
        require(not unseen, f"the encoder was not pretrained on {', '.join(unseen)}")
        sensors = encoder.schema.select(self.sensors or encoder.schema)
        self.task.require_fits(sensors, encoder.window, encoder.provenance)
        schema = self.task.schema.select([*sensors, "action"])
        (actions,) = schema["action"].shape
        values, streams = encoder(self.task.fake_tensordict().select(*sensors))
        width = values.shape[-1]
        self.encoder = encoder
        self.actor = GaussianActor(self.actor_bridge(streams, width), actions, self.hidden)
        self.critic = Critic(
            self.critic_bridge(streams, width), actions, self.hidden, self.critic_norm
        )
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        average = copy.deepcopy(self.actor).requires_grad_(False)
        self.policy = Policy(schema, encoder, average, self.critic.bridge)

    def parts(self) -> dict[str, Part]:
        return {"encoder": self.encoder, "policy": self.policy}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        critic: dict[str, Any] = {"params": [*self.critic.parameters(), self.log_alpha]}
        actor = {"params": self.actor.parameters(), "lr": self.actor_lr}
        return torch.optim.Adam([critic, actor], self.lr, fused=True)

    def on_train_start(self) -> None:
        left = (self.env_steps - self.collected) * self.updates_per_step
        self._losses = compiled(self.losses, self.use_compile, pays=left >= 10_000)
        prior = self._prior_steps()
        with self.trainer.precision_plugin.forward_context():
            capacity = min(self.capacity, self.env_steps + len(prior or ()))
            self.experience = Experience(
                self.encoder, self.policy.schema.sensors, self.task, capacity
            )
            if self._saved:
                self.experience.load_state_dict(self._saved.pop("replay"))
            elif prior:
                self.experience.add_stored(prior)
        if prior and not self.collected:
            self._fit_whitening()
        super().on_train_start()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["sac"] = {"updates": self.updates, "replay": self.experience.state_dict()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self._saved = dict(checkpoint["sac"])
        self.updates = self._saved.pop("updates")

    @torch.no_grad()
    def _fit_whitening(self) -> None:
        batches = [batch.tokens.float() for batch in self.experience.replay.sample(16, 256)]
        networks: list[Any] = [self.actor, self.policy.actor, self.critic, self.target]
        for network in networks:
            if network.whiten is not None:
                network.whiten.fit(torch.cat([network.bridge(tokens) for tokens in batches]))

    def _prior_steps(self) -> Steps | None:
        if self.prior_path is None:
            return None
        dataset = Dataset(self.prior_path)
        needed = self.task.schema.select([*self.policy.schema, "reward", "terminated"])
        dataset.schema.require_streams(needed, str(dataset.path))
        return Steps(dataset, window=self.encoder.window, streams=needed, transitions=True)
