"""The base of learners that gather their own data."""

import math
from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase
from torch import Tensor
from torchrl.collectors import Collector

from modules.learner import Learner
from vtdata.errors import require, require_positive
from vtdata.schema import Schema
from vtdata.sim.rollout import RandomWalk
from vtdata.sim.task import Task, TaskFactory
from vtdata.window import Window

SURVEY_STEPS, SURVEYED_ENVS = 32, 32


class OnlineLearner(Learner):
    """Owns the task and its TorchRL collector. Subclasses implement `act`, `remember` and `learn`.

    The fit is one epoch that ends after `env_steps`, rounded down to whole batches. Each training
    step collects its own batch, of `rollout` steps in each simulation: Lightning would fetch a
    loader's batch before the last update.

    Attributes:
        collected: The task's steps so far, which are also the logs' x axis. An action that is held
            for `repeat` steps counts as that many.
    """

    task: Task

    def __init__(
        self,
        task: TaskFactory,
        env_steps: int,
        num_envs: int,
        episode_steps: int | None = None,
        rollout: int = 1,
        repeat: int = 1,
    ) -> None:
        super().__init__()
        require_positive(num_envs=num_envs, rollout=rollout, repeat=repeat)
        self.rollout, self.batch_steps = rollout, num_envs * rollout * repeat
        require(env_steps >= self.batch_steps, f"env_steps must be at least {self.batch_steps}")
        self.env_steps = env_steps - env_steps % self.batch_steps
        self.automatic_optimization = False
        self.collected = self._first_episode = 0
        # A TorchRL env is a Module, but not one for Lightning to move or save.
        vars(self)["task"] = task(num_envs)
        self.task.configure(self.task.window, repeat)
        if episode_steps is not None:
            require_positive(episode_steps=episode_steps)
            self.task.max_steps = episode_steps
        self.provenance = self.task.provenance()

    def act(self, observation: TensorDictBase) -> TensorDictBase:
        """Add `action`, on the CPU, and whatever else `learn` needs."""
        raise NotImplementedError

    def remember(self, step: TensorDictBase) -> None:
        """Keep what is needed of one step of each simulation, `(num_envs,)`."""
        raise NotImplementedError

    def learn(self) -> dict[str, Tensor]:
        """Learn from what is remembered, and return what to log."""
        raise NotImplementedError

    def observe(self, sensors: list[str] | None, frames: int) -> Schema:
        """The named sensors, or else all of the task's, and `action`.

        The task now stacks `frames` readings of each for which its window has no history.
        """
        require(sensors != [], "sensors is an empty list")
        require_positive(frames=frames)
        offered = self.task.schema.sensors
        chosen = offered.select(sensors or offered)
        if frames > 1:
            stacked = Window(dict.fromkeys(chosen, frames) | self.task.window.history)
            self.task.configure(stacked, self.task.repeat)
        return self.task.schema.select([*chosen, "action"])

    def survey(self, sensors: Schema) -> dict[str, Tensor]:
        """Raw observations of a short random walk, for statistics. Nothing learns from them."""
        self.task.reseed(torch.initial_seed(), "survey")
        walk, observation, seen = RandomWalk(self.task), self.task.reset(), []
        for _ in range(SURVEY_STEPS):
            action = torch.as_tensor(walk(observation), dtype=torch.float32)
            _, observation = self.task.step_and_maybe_reset(observation.set("action", action))
            seen.append(observation.select(*sensors)[:SURVEYED_ENVS].clone())
        self.task.outcomes.clear()
        return {name: torch.cat([x[name] for x in seen]) for name in sensors}

    def descend(self, loss: Tensor, max_norm: float | None = None) -> None:
        """Take one step of the optimiser, with the gradient clipped to `max_norm`."""
        optimizer: Any = self.optimizers()
        with torch.autocast(self.device.type, enabled=False):
            self.manual_backward(loss)
            if max_norm is not None:
                weights = [x for group in optimizer.param_groups for x in group["params"]]
                torch.nn.utils.clip_grad_norm_(weights, max_norm, foreach=True)
            optimizer.step()
            optimizer.zero_grad()

    def require_devices(self, count: int) -> None:
        require(count == 1, "online learning runs on one device; give this fit trainer.devices=1")

    def setup(self, stage: str) -> None:
        self.require_devices(self.trainer.world_size)
        require(
            self.trainer.precision != "16-mixed",
            "online learning does not scale its losses, as 16-mixed needs; use bf16-mixed or 32",
        )
        self.trainer.fit_loop.max_epochs = 1
        trainer: Any = self.trainer
        trainer.log_every_n_steps = math.ceil(trainer.log_every_n_steps / self.rollout)

    def progress(self) -> tuple[int, int, str]:
        return self.collected, self.env_steps, "env_steps"

    def train_dataloader(self) -> range:
        return range(self.collected, self.env_steps, self.batch_steps)

    def on_train_start(self) -> None:
        self.task.reseed(torch.initial_seed(), "online", self._first_episode)
        with self.trainer.precision_plugin.forward_context():  # it tries the policy once
            self._collector = Collector(
                self.task,
                lambda observation: self.act(observation),  # a bare function is never copied
                frames_per_batch=self.task.num_envs,  # more would copy every stacked frame
                trust_policy=True,
                track_traj_ids=False,
                use_buffers=False,
                auto_register_policy_transforms=False,
            )
        self._batches = iter(self._collector)

    def training_step(self, _: int) -> None:
        for _ in range(self.rollout):
            self.remember(next(self._batches)[:, 0])
        self.collected += self.batch_steps
        logs: dict[str, Any] = self.learn() | {"step": float(self.collected)}
        if self.task.outcomes:
            success, total_reward, steps = np.mean(self.task.outcomes, axis=0)
            logs |= {"train_success_rate": success, "return": total_reward, "episode_steps": steps}
        self.log_if_due(logs)

    def on_train_end(self) -> None:
        self._collector.shutdown()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["online"] = {"collected": self.collected, "episodes": self.task.next_episode}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Carry on with new episodes, in a new epoch as long as what is left of the budget."""
        self.collected = checkpoint["online"]["collected"]
        self._first_episode = checkpoint["online"]["episodes"]
        checkpoint.update(loops=None, epoch=0)
