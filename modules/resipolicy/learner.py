"""The second stage of training (§III-D): the corrector, around a frozen master."""

from pathlib import Path
from typing import Any

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from modules.artifact import load
from modules.imitation import DiffusionPolicy
from modules.offline import OfflineLearner, Streams
from modules.part import Part
from modules.resipolicy.corrector import Corrector, CorrectorFactory
from modules.resipolicy.policy import ResiPolicy, joint_window
from modules.resipolicy.residuals import Residuals
from vtdata.datamodule import Batches, DataModule, SameBatches
from vtdata.dataset import Dataset
from vtdata.errors import require, require_positive

QUADRATIC = 0.1  # beyond this error the loss is linear, so that rare large residuals do not rule


class ResidualLearner(OfflineLearner):
    """Learns what the master's actions lack. It reads whole episodes, and so takes no `data`.

    It logs `master_loss` beside `loss`: that of a corrector which does nothing.

    Args:
        master: The artifact of a diffusion policy.
        dataset: The demonstrations.
        sensor: The fast stream.
        corrector: The network.
        batch_size: In episodes.
        validation: The share of episodes to hold out. The master's, if its share and seed are.
        options: Those of `OfflineLearner`, such as `lr`.
    """

    def __init__(
        self,
        master: Path,
        dataset: Path,
        sensor: str = "wrench",
        corrector: CorrectorFactory = Corrector,
        batch_size: int = 32,
        validation: float = 0.02,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        require_positive(batch_size=batch_size)
        require(self.sensors is None, "the corrector reads one stream; name it as `sensor`")
        self.master, self.dataset, self.sensor = master, dataset, sensor
        self.make_corrector, self.batch_size, self.validation = corrector, batch_size, validation

    def setup(self, stage: str) -> None:
        if hasattr(self, "data"):
            return
        master, offered = load(self.master), Dataset(self.dataset).schema
        require(type(master) is DiffusionPolicy, f"{self.master} is not a diffusion policy")
        streams = offered.select([self.sensor, "action"])
        fast, slow = offered[self.sensor].rate, offered["action"].rate
        stride = max(1, round(fast / slow)) if fast and slow else 1
        data = DataModule(
            self.dataset,
            validation=self.validation,
            window=joint_window(master.window, self.sensor, stride),
            streams=[*master.schema, self.sensor],
            transitions=False,
            image_size={name: x.shape[:2] for name, x in master.schema.items() if x.is_picture},
            skip_nan=True,
        )
        data.trainer = self.trainer
        data.setup()
        data.train.schema.require_streams(master.schema, str(self.dataset))
        self.data, self.provenance = data, master.provenance
        corrector = self.make_corrector(streams, stride, master.execute)
        corrector.normaliser.fit(self.sample())
        self.policy = ResiPolicy(master, corrector)

    def train_dataloader(self) -> Batches:
        return self._batches(self.data.train, Batches)

    def val_dataloader(self) -> Batches | list[Batches]:
        return self._batches(self.data.held_out, SameBatches) if self.data.held_out else []

    def pose(self, batch: TensorDictBase) -> tuple[Tensor, ...]:
        rest = (batch[name] for name in ("planned", "place", "target", "count"))
        return batch["wrench"].flatten(1, 2), *rest

    def errors(
        self, wrench: Tensor, planned: Tensor, place: Tensor, target: Tensor, count: Tensor
    ) -> Streams:
        with torch.autocast(self.device.type, enabled=False):  # a small GRU is faster without
            delta, target = self.policy.corrector(wrench, planned, place)[count], target[count]
        return {
            name: nn.functional.smooth_l1_loss(x, target, beta=QUADRATIC)
            for name, x in (("loss", delta), ("master_loss", torch.zeros_like(delta)))
        }

    def parts(self) -> dict[str, Part]:
        return {"policy": self.policy}

    def networks(self) -> dict[str, nn.Module]:
        return {"corrector": self.policy.corrector}

    def _batches(self, steps: Any, cls: type[Batches]) -> Batches:
        rank, ranks, seed = self.trainer.global_rank, self.trainer.world_size, self.data.seed
        require(self.batch_size % ranks == 0, f"batch_size must divide among {ranks} devices")
        episodes = Residuals(steps, self.policy.master.eval(), self.sensor, seed)
        return cls(episodes, self.batch_size, seed, rank, ranks)
