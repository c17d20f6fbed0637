"""DrQ-v2 (Yarats et al., 2021): off-policy learning from pixels, with random shifts."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from modules.acceleration import compute_dtype
from modules.nn.bridges import BridgeFactory, Trunk
from modules.nn.cnn import CNNEncoder
from modules.nn.encoder import EncoderFactory
from modules.part import Part
from modules.rl.critic import Critic, follower
from modules.rl.nstep import FrameReplay, Leaps
from modules.rl.online import OnlineLearner
from modules.rl.policy import NoisyActor, Policy
from modules.rl.shifts import random_shift
from vtdata.errors import require, require_positive
from vtdata.sim.task import TaskFactory


class DrQ(OnlineLearner):
    """DDPG with twin Qs and n-step targets. Only the critic's loss trains the encoder.

    Args:
        task: The task to learn.
        encoder: Built from the task's schema. By default, a `CNNEncoder`.
        sensors: Those to learn from. By default, all.
        frames: How many of each one's latest readings are stacked.
        repeat: For how many of the task's steps each action is held.
        env_steps: The budget of the task's steps, held or not.
        num_envs: How many simulations step together.
        episode_steps: Truncates training episodes here, in place of the task's own limit.
        warmup: The task's steps under uniform actions, before any update.
        updates_per_action: Gradient updates for each action after that.
        batch_size: Transitions in an update.
        capacity: The most observations that replay holds.
        n_step: The most actions whose rewards a target sums.
        shift: The most pixels by which a camera's picture is moved.
        touch_shift: The same for a taxel map, or a picture of touch.
        bridge: How the actor and the critic each read the tokens.
        hidden: The hidden layers of the actor and of each Q.
        noise: The standard deviation of the actions at the start.
        final_noise: What it falls to, linearly.
        noise_steps: The task's steps that it takes to get there.
        noise_clip: The bound on the noise in the actions that an update judges.
        gamma: The discount from one action to the next.
        tau: The step of the target critic towards the critic.
        lr: Adam's learning rate.

    Attributes:
        reward_unit: What rewards are divided by: their mean size after the warm-up, if above 1.
    """

    extendable = True
    reward_unit: Tensor

    def __init__(
        self,
        task: TaskFactory,
        encoder: EncoderFactory | None = None,
        sensors: list[str] | None = None,
        frames: int = 3,
        repeat: int = 1,
        env_steps: int = 1_000_000,
        num_envs: int = 16,
        episode_steps: int | None = None,
        warmup: int = 4_000,
        updates_per_action: float = 0.5,
        batch_size: int = 256,
        capacity: int = 100_000,
        n_step: int = 3,
        shift: int = 4,
        touch_shift: int = 0,
        bridge: BridgeFactory = Trunk,
        hidden: Sequence[int] = (1024, 1024),
        noise: float = 1.0,
        final_noise: float = 0.1,
        noise_steps: int = 500_000,
        noise_clip: float = 0.3,
        gamma: float = 0.99,
        tau: float = 0.01,
        lr: float = 1e-4,
    ) -> None:
        super().__init__(task, env_steps, num_envs, episode_steps, repeat=repeat)
        require_positive(updates_per_action=updates_per_action, batch_size=batch_size, lr=lr)
        require_positive(noise=noise, final_noise=final_noise, noise_steps=noise_steps)
        require_positive(n_step=n_step, noise_clip=noise_clip, hidden=min(hidden, default=1))
        for name, count in {"warmup": warmup, "shift": shift, "touch_shift": touch_shift}.items():
            require(count >= 0, f"{name} must not be negative, but is {count}")
        require(0 <= gamma <= 1, f"gamma must be from 0 to 1, not {gamma}")
        require(0 < tau <= 1, f"tau must be above 0 and at most 1, not {tau}")
        least = max(batch_size, 2 * num_envs * n_step)
        require(capacity >= least, f"capacity must be at least {least}, not {capacity}")
        self.warmup, self.updates_per_action, self.updates = warmup, updates_per_action, 0
        self.batch_size, self.capacity, self.n_step = batch_size, capacity, n_step
        self.noise, self.final_noise, self.noise_steps = noise, final_noise, noise_steps
        self.noise_clip, self.gamma, self.tau, self.lr = noise_clip, gamma, tau, lr
        self._shifts = {"image": shift, "touch": touch_shift}
        self._saved: dict[str, Any] = {}

        schema = self.observe(sensors, frames)
        self.encoder = (encoder or CNNEncoder)(schema.sensors, self.task.window)
        layout, (actions,) = self.encoder.layout(), schema["action"].shape
        self.actor = NoisyActor(bridge(*layout), actions, hidden)
        self.critic = Critic(bridge(*layout), actions, hidden, norm=False)
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        self.policy = Policy(schema, self.encoder, self.actor, repeat=repeat)
        self.register_buffer("reward_unit", torch.ones(()))

    def augmented(self, inputs: dict[str, Tensor]) -> Tensor:
        """The tokens of normalised observations, each under a shift of its own."""
        moved = {}
        for name, stream in self.encoder.schema.items():
            moved[name] = random_shift(stream, inputs[name], self._shifts.get(stream.kind, 0))
        return self.encoder.encode(moved).values

    def losses(self, batch: Leaps) -> dict[str, Tensor]:
        """The critic's loss, which also reaches the encoder, and the actor's, which does not."""
        noise = torch.randn(2, *batch.action.shape, device=self.device)
        with torch.no_grad():
            ahead = self.augmented(batch.next_inputs)
            value = self.target(ahead, self.actor.smoothed(ahead, noise[0], self.noise_clip))
            target = batch.reward / self.reward_unit + batch.discount * value.amin(0)

        tokens = self.augmented(batch.inputs)
        features = self.critic.features(tokens)
        action = self.actor.smoothed(tokens.detach(), noise[1], self.noise_clip)
        return {
            "critic_loss": (self.critic.q(features, batch.action) - target).square().mean(1).sum(),
            "actor_loss": -self.critic.judge(features, action).mean(),
        }

    def act(self, observation: TensorDictBase) -> TensorDictBase:
        inputs = self.replay.begin(observation, torch.from_numpy(self.task.steps == 0))
        self.actor.std.fill_(self._deviation())
        draw = torch.empty(self.task.num_envs, self.actor.actions, device=self.device)
        if self.collected < self.warmup:
            return observation.set("action", draw.uniform_(-1, 1).cpu())
        action, _ = self.actor(self.encoder.encode(inputs).values, draw.normal_())
        return observation.set("action", action.cpu())

    def remember(self, step: TensorDictBase) -> None:
        self.replay.follow(step)

    def learn(self) -> dict[str, Tensor]:
        actions = (self.collected - self.warmup) / self.task.repeat
        due = math.floor(actions * self.updates_per_action) - self.updates
        if due <= 0 or not len(self.replay):
            return {}
        if not self.updates:
            self.reward_unit.copy_(self.replay.mean_reward().clamp(min=1))
        follow_critic = follower(self.target, self.critic)
        for _ in range(due):
            losses = self.losses(self.replay.sample(self.batch_size))
            self.descend(losses["critic_loss"] + losses["actor_loss"])
            follow_critic(self.tau)
        self.updates += due
        return {name: x.detach() for name, x in losses.items()} | {"noise": self.actor.std.clone()}

    def _deviation(self) -> float:
        share = min(1, self.collected / self.noise_steps)
        return self.noise + share * (self.final_noise - self.noise)

    def parts(self) -> dict[str, Part]:
        return {"encoder": self.encoder, "policy": self.policy}

    def networks(self) -> dict[str, nn.Module]:
        return {name: getattr(self, name) for name in ("encoder", "actor", "critic")}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        weights = [x for x in self.parameters() if x.requires_grad]
        return torch.optim.Adam(weights, self.lr, fused=True)

    def on_train_start(self) -> None:
        if not self.collected:
            self.encoder.normaliser.fit(self.survey(self.encoder.schema))
        with self.trainer.precision_plugin.forward_context():
            dtype = compute_dtype(self.device.type)
        rate, envs = self.task.schema["action"].rate, self.task.num_envs
        capacity = min(self.capacity, 3 * self.env_steps // self.task.repeat)  # more stays empty
        self.replay = FrameReplay(
            self.encoder, rate, capacity, dtype, envs, self.n_step, self.gamma
        )
        if self._saved:
            self.replay.load_state_dict(self._saved.pop("replay"))
        super().on_train_start()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["drq"] = {"updates": self.updates, "replay": self.replay.state_dict()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self._saved = dict(checkpoint["drq"])
        self.updates = self._saved.pop("updates")
