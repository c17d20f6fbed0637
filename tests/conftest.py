import os
import shutil
from itertools import islice

import pytest
import torch
from hypothesis import settings

import modules
import vtdata
from modules.msdp import MultisensoryEncoder

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def needs_program():
    """Skips a test that lacks a system program, except in CI, which must install them all."""

    def check(name):
        if shutil.which(name) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")

    return check


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["VTDATA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def peg_data(tmp_path_factory):
    """Twelve random episodes of ten steps."""
    path = tmp_path_factory.mktemp("peg") / "data"
    task = vtdata.sim.make("peg", num_envs=4, max_steps=10)
    with vtdata.Writer(path, task.schema, task.window, task.provenance()) as writer:
        for episode in islice(vtdata.sim.play(task, vtdata.sim.RandomWalk(task)), 12):
            writer.add(episode)
    return path


@pytest.fixture(scope="session")
def peg_encoder(tmp_path_factory, peg_data):
    """The artifact of a small, untrained encoder."""
    dataset, path = vtdata.open(peg_data), tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    encoder = MultisensoryEncoder(dataset.schema, dataset.window, width=16, channels=(4, 4, 4))
    encoder.normaliser.fit(vtdata.Steps(dataset)[:])
    modules.save(encoder, path, dataset.provenance)
    return path


@pytest.fixture
def trainer():
    from lightning import Trainer

    def make(**options):
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        return Trainer(accelerator="cpu", enable_checkpointing=False, **quiet | options)

    return make
