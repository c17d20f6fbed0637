import json
import sys

import pytest
import torch

import modules
import vtdata
from modules.nn import Pooling
from modules.rl import GaussianActor, Policy
from vtdata import InputError


@pytest.fixture
def policy(peg_encoder, peg_data):
    schema = vtdata.open(peg_data).schema.select(["image", "proprio", "wrench", "action"])
    actor = GaussianActor(Pooling(["image"] * 16 + ["proprio", "wrench"], 16), 4, hidden=[8])
    return Policy(schema, modules.load(peg_encoder), actor)


@pytest.fixture
def saved(policy, tmp_path):
    modules.save(policy, tmp_path / "policy", {"renderer": "rays"})
    return tmp_path / "policy"


def rename_class(folder, path):
    header = json.loads((folder / "artifact.json").read_text())
    header["spec"]["class_path"] = path
    (folder / "artifact.json").write_text(json.dumps(header))


def test_a_loaded_policy_acts_as_the_saved_one_on_raw_readings(policy, saved):
    assert {path.name for path in saved.iterdir()} == {"artifact.json", "weights.safetensors"}
    loaded, observation = modules.load(saved), vtdata.sim.make("peg", 3).reset()
    assert torch.equal(loaded(observation), policy(observation))
    assert (loaded.schema, loaded.window) == (policy.schema, policy.window)
    assert loaded.provenance == {"renderer": "rays"}
    assert not loaded(observation).requires_grad

    one = {name: x[1].numpy() for name, x in observation.items()}
    torch.testing.assert_close(loaded(one), loaded(observation)[1])
    assert not torch.equal(loaded(one, sample=True), loaded(one))


def test_a_policy_names_a_missing_sensor(policy):
    with pytest.raises(InputError, match="lack wrench"):
        policy(vtdata.sim.make("peg").reset().exclude("wrench"))


def test_an_artifact_cannot_import_foreign_code_or_call_what_is_not_a_part(saved):
    rename_class(saved, "colorsys.Thing")
    sys.modules.pop("colorsys", None)
    with pytest.raises(InputError, match="if you trust it"):
        modules.load(saved)
    assert "colorsys" not in sys.modules
    rename_class(saved, "modules.artifact.Path")
    with pytest.raises(InputError, match="not a subclass"):
        modules.load(saved)


def test_damaged_weights_are_named(saved):
    (saved / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"cannot load .*weights\.safetensors"):
        modules.load(saved)


def test_saving_does_not_replace_an_artifact(policy, saved):
    with pytest.raises(InputError, match="already holds"):
        modules.save(policy, saved)
