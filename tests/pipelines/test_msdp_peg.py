"""The main job, at the smoke scale."""

import base64
import io
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
import torch
from PIL import Image

import modules
import vtdata
from pipelines.__main__ import main
from pipelines.fitting.checkpoint import read_checkpoint
from pipelines.fitting.curves import read_curves

STAGES = ["collect", "pretrain", "encoder", "sac", "policy", "evaluate"]
SAC, PRETRAIN = "sac.fit.model.init_args", "pretrain.fit.model.init_args"
SMOKE = ["scale=smoke", "trainer.accelerator=cpu"]


@pytest.fixture(scope="module")
def original(tmp_path_factory, run):
    out = tmp_path_factory.mktemp("msdp") / "run"
    assert run("msdp_peg", out, *SMOKE) == STAGES
    return out


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy", symlinks=True)


@pytest.fixture
def again(out, run):
    return partial(run, "msdp_peg", out, *SMOKE)


def metrics(out):
    return json.loads((out / "metrics.json").read_text())


def weights(folder):
    return read_checkpoint(folder / "last.ckpt")["state_dict"]


def rewards(checkpoint):
    return checkpoint["sac"]["replay"]["transitions"]["reward"]


def kill_after_a_checkpoint(out, *arguments):
    """Starts a run, kills it outright in the middle of a fit, and returns the checkpoint left."""
    command = [sys.executable, "-m", "pipelines", "run", "msdp_peg", f"out={out}", *SMOKE]
    process = subprocess.Popen([*command, *arguments])
    while not (found := list(out.glob(".store/*.partial/last.ckpt"))):
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    return read_checkpoint(found[0])


def test_a_run_leaves_metrics_logs_and_a_policy_that_acts(original):
    found = metrics(original)
    assert all({"seconds", "cached"} <= found[name].keys() for name in STAGES)
    assert (found["sac"]["env_steps"], found["evaluate"]["episodes"]) == (320, 4)
    assert found["evaluate"]["success_rate"] < found["evaluate"]["success_rate_high"]
    assert len(vtdata.open(original / "collect")) == found["collect"]["episodes"]
    for stage, quantity in (("pretrain", "val_loss"), ("sac", "critic_loss")):
        assert quantity in read_curves(original / stage)
        events = next((original / stage).glob("logs/tensorboard/*/events.*"))
        assert quantity.encode() in events.read_bytes()
    assert modules.load(original / "policy")(vtdata.sim.make("peg", 2).reset()).shape == (2, 4)


def test_the_report_is_one_file_with_curves_video_predictions_and_the_recipe(original):
    page = (original / "report.html").read_text()
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    kinds = [source.partition(";")[0].removeprefix("data:image/") for source in sources]
    assert kinds == ["gif", "png", "png", "svg+xml", "svg+xml", "png"]
    assert Image.open(io.BytesIO(base64.b64decode(sources[0].partition(",")[2]))).n_frames == 51
    assert "critic cross-attention" in page and "encoder attention rollout" in page
    assert "95% interval" in page and "env_steps: 320" in page and "${stage:collect}" in page


def test_a_users_text_stays_text_in_the_report(lab, run):
    run("recipe.yaml", "out", "first.init_args.text='<script>'")
    page = (lab / "out/report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page


def test_a_baseline_on_two_sensors_is_two_overrides(again, out):
    assert again("encoder=poe", "sensors=[proprio,wrench]") == STAGES[1:]
    found = metrics(out)
    assert "kl" in found["pretrain"] and "image_error" not in found["pretrain"]
    assert "swapped_image_success_rate" not in found["evaluate"]
    assert list(modules.load(out / "policy").schema) == ["proprio", "wrench", "action"]


def test_acting_on_vision_alone_keeps_the_pretraining_and_needs_only_the_image(again, out):
    assert again("policy_sensors=[image]", "--until=policy") == ["sac", "policy"]
    policy, observation = modules.load(out / "policy"), vtdata.sim.make("peg", 2).reset()
    assert list(policy.encoder.schema) == ["image", "proprio", "wrench"]
    assert torch.equal(policy({"image": observation["image"]}), policy(observation))


def test_only_what_a_change_affects_is_rerun(again):
    assert again("trainer.log_every_n_steps=3", "collect.collect.num_envs=5", "logger=wandb") == []
    assert again(f"{SAC}.gamma=0.5") == ["sac", "policy", "evaluate"]
    assert again() == []


def test_evaluation_is_keyed_by_the_code_that_the_policy_runs(original):
    code = json.loads((original / "evaluate/stage.json").read_text())["key"]["code"]
    assert {"modules.rl.policy", "modules.nn.multisensory", "vtdata.sim.tasks.peg"} <= code.keys()
    assert "modules.rl.sac" not in code


def test_the_same_seed_gives_the_same_policy(again, out, original):
    assert again("--force", "pretrain", "--force", "sac") == [
        "pretrain",
        "encoder",
        "sac",
        "policy",
    ]
    for stage in ("encoder", "policy"):
        assert (
            len({(run / stage / "weights.safetensors").read_bytes() for run in (out, original)})
            == 1
        )


def test_raising_the_online_budget_continues_and_keeps_the_shorter_result(again, out):
    shorter = (out / "sac").resolve()
    again(f"{SAC}.env_steps=640", "--until", "sac")
    old, new = (read_checkpoint(folder / "last.ckpt") for folder in (shorter, out / "sac"))
    assert (old["sac"]["updates"] * 2, metrics(out)["sac"]["env_steps"]) == (
        new["sac"]["updates"],
        640,
    )
    assert len(rewards(new)) == len(rewards(old)) + 320
    assert torch.equal(rewards(new)[: len(rewards(old))], rewards(old))
    assert list(read_curves(out / "sac")["critic_loss"]) == [320, 640]


@pytest.mark.parametrize(("schedule", "continues"), [("constant", True), ("cosine", False)])
def test_raising_the_updates_continues_if_the_schedule_allows(
    again, out, capsys, schedule, continues
):
    pretrain = partial(again, f"{PRETRAIN}.schedule={schedule}", "--until", "pretrain")
    pretrain()
    assert pretrain("pretrain.fit.trainer.max_steps=15") == ["pretrain"]
    assert ("resuming" in capsys.readouterr().out) == continues
    assert metrics(out)["pretrain"]["updates"] == 15


def test_a_killed_sac_resumes_with_its_replay(again, out):
    changes = [f"{SAC}.env_steps=1920", f"{SAC}.tau=0.02", "sac.fit.checkpoint_seconds=0.3"]
    saved = kill_after_a_checkpoint(out, *changes)
    assert 0 < saved["online"]["collected"] < 1920
    assert again(*changes, "--until", "sac") == ["sac"]
    final = read_checkpoint(out / "sac/last.ckpt")
    assert metrics(out)["sac"]["env_steps"] == 1920
    assert torch.equal(rewards(final)[: len(rewards(saved))], rewards(saved))
    assert len(rewards(final)) == 400 + 1920 - 32  # the latest step waits for its next observation
    assert len(list(out.glob("sac/logs/tensorboard/version_*"))) == 2


def test_killed_pretraining_ends_with_the_weights_of_an_unbroken_fit(again, out):
    changes = [
        "pretrain.fit.trainer.max_steps=80",
        "pretrain.fit.data.batch_size=4",
        "--until=pretrain",
    ]
    saved = kill_after_a_checkpoint(out, *changes, "pretrain.fit.checkpoint_seconds=0.2")
    assert 0 < saved["global_step"] < 80
    again(*changes)
    resumed = weights(out / "pretrain")
    again(*changes, "--force=pretrain")
    torch.testing.assert_close(resumed, weights(out / "pretrain"), rtol=0, atol=0)


def test_a_fit_yaml_runs_by_itself_into_a_new_folder(out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert str(out.parent.parent) not in (out / "pretrain/fit.yaml").read_text()
    before = (out / "pretrain/last.ckpt").stat().st_mtime_ns
    assert main(["fit", "--config", "copy/pretrain/fit.yaml"]) == 0
    (folder,) = tmp_path.glob("runs/fit-*")
    torch.testing.assert_close(weights(folder), weights(out / "pretrain"))
    assert (out / "pretrain/last.ckpt").stat().st_mtime_ns == before


def test_pretraining_runs_on_two_processes(again, out):
    assert (
        again("pretrain.fit.trainer.devices=2", f"{PRETRAIN}.target=current", "--until=encoder")
        == STAGES[1:3]
    )
    assert metrics(out)["pretrain"]["updates"] == 10


def test_one_override_logs_each_fit_to_weights_and_biases(out, tmp_path, monkeypatch):
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    command = [sys.executable, "-m", "pipelines", "run", "msdp_peg", f"out={out}", *SMOKE]
    subprocess.run([*command, "logger=wandb", "--force=pretrain", "--force=sac"], check=True)
    for stage, quantity in (("pretrain", b"image_error"), ("sac", b"critic_loss")):
        (log,) = (out / stage).glob("wandb/offline-run-*/*.wandb")
        assert quantity in log.read_bytes()
