"""The online stage beside Stable-Baselines3 with the same frozen encoder as its extractor."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from torch import Tensor, nn

import modules
from benchmarks import sb3
from benchmarks.timing import Result, race_fit
from modules.acceleration import has_bf16
from modules.msdp import MultisensoryEncoder
from modules.nn import Encoder, Pooling
from modules.rl import SAC
from vtdata.sim import Peg

ENVS, UPDATES_PER_STEP = 32, 0.25


def run() -> Iterator[Result]:
    task = Peg(ENVS)
    with tempfile.TemporaryDirectory() as folder:
        modules.save(MultisensoryEncoder(task.schema, task.window), folder)
        peer = _theirs(task, modules.load(folder))
        for precision in ["32-true", *(["bf16-mixed"] if has_bf16("cpu") else [])]:
            model = SAC(Peg, Path(folder), num_envs=ENVS, updates_per_step=UPDATES_PER_STEP)
            ours, theirs = (ENVS * rate for rate in race_fit(model, precision, peer))
            yield Result(precision, "steps/s", ours, "Stable-Baselines3", theirs)


def _theirs(task: Peg, encoder: Encoder) -> Callable[[], object]:
    features = {
        "features_extractor_class": sb3.Features,
        "features_extractor_kwargs": {"network": Pooled(encoder)},
        "share_features_extractor": True,
        "normalize_images": False,
    }
    model = sb3.sac(
        "MultiInputPolicy",
        sb3.Batched(task),
        learning_starts=0,
        gradient_steps=int(ENVS * UPDATES_PER_STEP),
        policy_kwargs=features,
    )
    return lambda: model.learn(ENVS, reset_num_timesteps=False)


class Pooled(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, flat: dict[str, Tensor]) -> Tensor:
        readings = {name: flat[name].reshape(-1, *s) for name, s in self.encoder.shapes.items()}
        values, streams = self.encoder(readings | {"image": readings["image"].byte()})
        return Pooling(streams, values.shape[-1])(values)
