"""Diffusion Policy's training and its chunks, beside LeRobot's with the same U-Net, on one core.

Our updates are those of a real fit, with reading, normalising and the weights' average. LeRobot's
are on one batch in memory, and it has no average. Neither is compiled.
"""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer

from benchmarks.timing import Result
from modules.acceleration import has_bf16
from modules.imitation import Diffusion, DiffusionLearner
from pipelines.fitting.cli import quieten
from vtdata import DataModule, Schema, Stream, Window, Writer
from vtdata.episode import Episode

WIDTHS = {"proprio": 7, "scene": 57, "action": 7}  # two observations make a context of 128
WINDOW = Window({"proprio": 2, "scene": 2}, {"action": 16})
SAMPLE_STEPS, TURNS, TURN, WARM_UP = 10, 3, 0.5, 2
SIZES: dict[str, tuple[dict[str, Any], tuple[int, ...]]] = {  # the U-Net, and the batches to try
    "small": ({"channels": (32, 64), "kernel": 3, "embedding": 32, "groups": 2}, (64, 256)),
    "large": ({"channels": (256, 512, 1024), "kernel": 5, "embedding": 128, "groups": 8}, (64,)),
}
THEIR_NAMES = {
    "channels": "down_dims",
    "kernel": "kernel_size",
    "embedding": "diffusion_step_embed_dim",
    "groups": "n_groups",
}
Peer = Callable[..., float]


def run() -> Iterator[Result]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            _write(Path(scratch))
            for size, (unet, batches) in SIZES.items():
                yield from _race(size, unet, batches, Path(scratch))
    finally:
        torch.set_num_threads(threads)


def _write(path: Path) -> None:
    kinds: dict[str, Any] = {"proprio": "state", "scene": "state", "action": "action"}
    schema = Schema({name: Stream(kinds[name], (n,)) for name, n in WIDTHS.items()})
    rng = np.random.default_rng(0)
    with Writer(path, schema, WINDOW) as writer:
        for _ in range(100):
            readings = {name: rng.standard_normal((200, n), "f") for name, n in WIDTHS.items()}
            writer.add(Episode(readings, dict.fromkeys(readings, np.arange(200))))


def _race(
    size: str, unet: dict[str, Any], batches: tuple[int, ...], path: Path
) -> Iterator[Result]:
    settings = {THEIR_NAMES[x]: unet[x] for x in unet} | {"num_inference_steps": SAMPLE_STEPS}
    script = str(Path(__file__).with_name("diffusion_peer.py"))
    command = [os.environ["LEROBOT_PYTHON"], "-P", script, json.dumps([settings, WIDTHS, TURN])]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    with Popen(command, stdin=PIPE, stdout=PIPE, env=offline, text=True) as process:

        def peer(*request: Any) -> float:
            assert process.stdin and process.stdout
            print(json.dumps(request), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        diffusion = partial(Diffusion, sample_steps=SAMPLE_STEPS, **unet)
        for batch in batches:
            for precision in ("fp32", "bf16")[: 1 + has_bf16("cpu")]:
                model = DiffusionLearner(diffusion=diffusion, compile=False)
                data = DataModule(path, batch, validation=0, transitions=False)
                turns = _fit(model, data, precision, partial(peer, "update", batch))
                ours, fp32, bf16 = batch * np.mean(turns, axis=0)
                name, best = max(("fp32", fp32), ("bf16", bf16), key=lambda x: x[1])
                case = f"{size}, training in {precision} at batch {batch}"
                yield Result(case, "samples/s", ours, f"LeRobot at its best, {name},", best)

        count = sum(x.numel() for x in model.average.diffusion.unet.parameters())
        assert count == peer("parameters"), "the two U-Nets differ in size"
        policy, observation = model.average.eval(), data.train[0].to_dict()
        turns = [(_rate(lambda: policy(observation)), peer("chunk")) for _ in range(TURNS)]
        ours, theirs = np.mean(turns, axis=0)
        note = f"({1e3 / ours:.1f} and {1e3 / theirs:.1f} ms; {count:,} parameters each)"
        yield Result(f"{size}, one chunk in fp32", "chunks/s", ours, "LeRobot", theirs, note)


def _fit(model: DiffusionLearner, data: DataModule, precision: str, peer: Peer) -> list[Any]:
    """For each turn, our updates a second, and the peer's in fp32 and in bf16."""
    turns: list[tuple[float, ...]] = []

    class Timer(Callback):
        start, first = 0.0, WARM_UP

        def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
            seconds, count = time.process_time() - self.start, trainer.global_step - self.first
            if count > 0 and seconds >= TURN:
                turns.append((count / seconds, peer(False), peer(True) if has_bf16("cpu") else 0))
                self.first, trainer.should_stop = trainer.global_step, len(turns) == TURNS
            if self.first == trainer.global_step:
                self.start = time.process_time()

    quieten()
    Trainer(
        accelerator="cpu",
        precision="bf16-mixed" if precision == "bf16" else "32-true",
        max_steps=100_000,
        callbacks=[Timer()],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(model, data)
    return turns


def _rate(work: Callable[[], object]) -> float:
    work()
    start, count = time.process_time(), 0
    while time.process_time() < start + TURN:
        work()
        count += 1
    return count / (time.process_time() - start)
