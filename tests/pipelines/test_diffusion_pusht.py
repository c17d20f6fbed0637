import json
from functools import partial

import numpy as np
import pytest
import zarr

import modules
import vtdata
from pipelines.__main__ import main
from pipelines.stages.evaluate import Evaluate
from vtdata.importers import Options

pytest.importorskip("gym_pusht")


@pytest.fixture(scope="module")
def buffer(tmp_path_factory):
    """Made-up numbers, laid out as the real demonstrations are."""
    path, rng = tmp_path_factory.mktemp("pusht") / "replay.zarr", np.random.default_rng(0)
    root = zarr.open_group(path, mode="w", zarr_format=2)
    for name, shape in {
        "action": (2,),
        "keypoint": (9, 2),
        "n_contacts": (1,),
        "state": (5,),
    }.items():
        root[f"data/{name}"] = rng.uniform(0, 512, (120, *shape)).astype(np.float32)
    root["meta/episode_ends"] = np.arange(30, 121, 30)
    return path


@pytest.fixture(scope="module")
def smoke(buffer, run, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    run("diffusion_pusht", out, "scale=smoke", f"data={buffer}")
    return out


def evaluated(out):
    return json.loads((out / "metrics.json").read_text())["evaluate"]


def test_pixels_become_the_tasks_units_and_the_blocks_pose_is_left_out(smoke, buffer):
    dataset, source = vtdata.open(smoke / "demos"), zarr.open(buffer, mode="r")
    assert set(dataset.schema) == {"keypoints", "proprio", "action"}
    for name, stored in {"keypoints": "keypoint", "proprio": "state", "action": "action"}.items():
        pixels = source[f"data/{stored}"][:30][..., :2]
        np.testing.assert_allclose(dataset[0][name], pixels / 256 - 1, atol=1e-6)


def test_the_frozen_policy_takes_the_tasks_readings_and_is_scored(smoke):
    policy = modules.load(smoke / "policy")
    task = vtdata.sim.make("pusht", 3, window=vtdata.Window(policy.window.history))
    assert policy(task.reset()).shape == (3, 16, 2)
    found = evaluated(smoke)
    assert found["episodes"] == 2 and 0 <= found["score_low"] <= found["score"] <= 1
    assert "sampled_success_rate" not in found


def test_scores_do_not_depend_on_how_many_simulations_run(smoke, tmp_path):
    task = partial(vtdata.sim.PushT, max_steps=20)
    a, b = (Evaluate(smoke / "policy", task, 8, num_envs=n).run(tmp_path)["return"] for n in (2, 5))
    assert a == pytest.approx(b, rel=1e-3) and a > 0


def test_the_papers_settings_build(buffer, tmp_path):
    options = "scale=paper", f"data={buffer}", f"out={tmp_path}", "--dry-run"
    assert main(["run", "diffusion_pusht", *options]) == 0


def test_a_range_must_rise():
    with pytest.raises(vtdata.InputError, match=r"ranges.action must be \[low, high\]"):
        Options(ranges={"action": [512, 0]})
