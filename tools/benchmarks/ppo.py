"""PPO beside Stable-Baselines3, on the same task, encoder, heads and settings."""

from collections.abc import Callable, Iterator
from typing import Any

import stable_baselines3
from stable_baselines3.common.logger import Logger
from torch import Tensor, nn

from benchmarks import sb3
from benchmarks.timing import Result, race_fit
from modules.acceleration import has_bf16
from modules.nn import CNNEncoder
from modules.rl import PPO
from vtdata.sim import Insertion, Task

ENVS, ROLLOUT, BATCH, FRAMES, EPOCHS = 32, 32, 256, 4, 10  # the paper's frames and epochs


def run() -> Iterator[Result]:
    for precision in [*(["bf16-mixed"] if has_bf16("cpu") else []), "32-true"]:
        model, twin = (
            PPO(Insertion, frames=FRAMES, rollout=ROLLOUT, epochs=EPOCHS, batch_size=BATCH)
            for _ in range(2)
        )
        rates = race_fit(model, precision, _theirs(twin.task), warm_up=1)
        ours, theirs = (ENVS * ROLLOUT * rate for rate in rates)
        yield Result(precision, "samples/s", ours, "Stable-Baselines3", theirs)


def _theirs(task: Task) -> Callable[[], Any]:
    encoder = CNNEncoder(task.schema, task.window)
    streams, width = encoder.layout()
    networks = {
        "features_extractor_class": sb3.Features,
        "features_extractor_kwargs": {"network": Flat(encoder), "size": len(streams) * width},
        "net_arch": [256, 256],
        "activation_fn": nn.ReLU,
        "normalize_images": False,
    }
    model = stable_baselines3.PPO(
        "MultiInputPolicy",
        sb3.Batched(task),
        n_steps=ROLLOUT,
        batch_size=BATCH,
        n_epochs=EPOCHS,
        policy_kwargs=networks,
        device="cpu",
        seed=0,
    )
    model.set_logger(Logger(None, []))
    return lambda: model.learn(ENVS * ROLLOUT, reset_num_timesteps=False)


class Flat(nn.Module):
    """The encoder with no normaliser, which the peer would have to run in every update."""

    def __init__(self, encoder: CNNEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, flat: dict[str, Tensor]) -> Tensor:
        inputs = {name: flat[name].reshape(-1, *s) for name, s in self.encoder.shapes.items()}
        return self.encoder.encode(inputs).values.flatten(1)
