"""The base of learners that gather their own data."""

from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase
from torch import Tensor
from torchrl.collectors import Collector

from modules.learner import Learner
from vtdata.errors import require, require_positive
from vtdata.sim.task import Task, TaskFactory


class OnlineLearner(Learner):
    """Owns the task and its TorchRL collector. Subclasses implement `act` and `learn`.

    The fit is one epoch that ends after `env_steps`, rounded down to whole batches. Each training
    step collects its own batch: Lightning would fetch a loader's batch before the last update.

    Attributes:
        collected: The environment steps so far, which are also the logs' x axis.
    """

    task: Task

    def __init__(
        self,
        task: TaskFactory,
        env_steps: int,
        num_envs: int,
        episode_steps: int | None = None,
        rollout: int = 1,
    ) -> None:
        super().__init__()
        require_positive(num_envs=num_envs)
        self._batch_steps = num_envs * rollout
        require(env_steps >= self._batch_steps, f"env_steps must be at least {self._batch_steps}")
        self.env_steps = env_steps - env_steps % self._batch_steps
        self.automatic_optimization = False
        self.collected = self._first_episode = 0
        # A TorchRL env is a Module, but not one for Lightning to move or save.
        vars(self)["task"] = task(num_envs)
        if episode_steps is not None:
            require_positive(episode_steps=episode_steps)
            self.task.max_steps = episode_steps
        self.provenance = self.task.provenance()

    def act(self, observation: TensorDictBase) -> TensorDictBase:
        """Add `action`, on the CPU, and whatever else `learn` needs."""
        raise NotImplementedError

    def learn(self, batch: TensorDictBase) -> dict[str, Tensor]:
        """Learn from `(num_envs, rollout)` new steps, and return what to log."""
        raise NotImplementedError

    def require_devices(self, count: int) -> None:
        require(count == 1, "online learning runs on one device; give this fit trainer.devices=1")

    def setup(self, stage: str) -> None:
        self.require_devices(self.trainer.world_size)
        self.trainer.fit_loop.max_epochs = 1

    def progress(self) -> tuple[int, int, str]:
        return self.collected, self.env_steps, "env_steps"

    def train_dataloader(self) -> range:
        return range(self.collected, self.env_steps, self._batch_steps)

    def on_train_start(self) -> None:
        self.task.reseed(torch.initial_seed(), "online", self._first_episode)
        self._collector = Collector(
            self.task,
            lambda observation: self.act(observation),  # a bare function is never copied
            frames_per_batch=self._batch_steps,
            trust_policy=True,
            track_traj_ids=False,
            use_buffers=False,
            auto_register_policy_transforms=False,
        )
        self._batches = iter(self._collector)

    def training_step(self, _: int) -> None:
        batch = next(self._batches)
        self.collected += batch.numel()
        logs: dict[str, Any] = self.learn(batch) | {"step": float(self.collected)}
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
