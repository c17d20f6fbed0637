import json

import pytest

import modules
import vtdata
from pipelines.pictures import pictures_in
from pipelines.plan import plan
from pipelines.recipe import load_recipe
from pipelines.stages.fit import Fit

TASKS = ["insertion", "pen", "block", "egg", "door", "lift", "two_arm_lift", "catch", "spin"]


def learner(recipe, *overrides):
    return load_recipe(recipe, overrides).stages["ppo"]["fit"]["model"]["init_args"]


@pytest.mark.parametrize("task", TASKS)
def test_each_recipe_runs_its_own_task_and_reports_on_it(run, tmp_path, task):
    run(f"vitas_{task}", tmp_path, "scale=smoke")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["evaluate"]["episodes"] == 2
    counts = {"encoder_parameters", "auxiliary_parameters", "contrastive_loss", "cvae_error"}
    assert counts <= metrics["ppo"].keys()
    captions = " ".join([*pictures_in(tmp_path / "ppo"), *pictures_in(tmp_path / "evaluate")])
    assert all(word in captions for word in ("CVAE under noise", "embeddings", "shear"))

    policy = modules.load(tmp_path / "policy")
    assert policy.provenance["task"] == vtdata.sim.TASKS[task].__name__
    assert {name.split(".")[0] for name in policy.state_dict()} == {"encoder", "actor"}


def test_ppo_on_true_state_sees_nothing_else(run, tmp_path):
    run("ppo_state", tmp_path, "scale=smoke", "task=spin")
    assert list(modules.load(tmp_path / "policy").schema) == ["state", "action"]


@pytest.mark.parametrize("scale", ["default", "paper"])
@pytest.mark.parametrize(
    ("overrides", "losses"),
    [
        ("", "SoftFusionContrastive CVAE"),
        ("sensors=[image] losses=cvae", "CVAE"),
        ("encoder=unified", "CVAE"),
        ("losses=contrastive", "SoftFusionContrastive"),
        ("losses=time_contrastive", "TimeContrastive CVAE"),
        ("losses.contrastive.init_args.k=50", "SoftFusionContrastive CVAE"),
        ("losses=none", ""),
    ],
)
def test_each_ablation_is_an_override(overrides, losses, scale):
    overrides = [*overrides.split(), f"scale={scale}"]
    chosen = learner("vitas_insertion", *overrides)["auxiliary"]
    assert [loss["class_path"].split(".")[-1] for loss in chosen] == losses.split()
    assert plan(load_recipe("vitas_insertion", overrides))[-1].name == "evaluate"


def test_a_scale_may_choose_from_a_group_unless_the_user_does():
    def first_layer(*overrides):
        return learner("vitas_egg", *overrides)["encoder"]["init_args"]["image_layers"][0]

    assert first_layer() == [32, 4, 4, 0]
    assert first_layer("scale=paper") == [32, 3, 2, 0]
    assert first_layer("scale=paper", "cnn=stem") == [32, 4, 2, 1]


def test_an_encoder_keeps_its_own_defaults():
    body = load_recipe("vitas_insertion", ["encoder=vtt"]).stages["ppo"]["fit"]
    encoder = Fit.parse(body, "ppo").model.init_args.encoder.init_args
    assert not encoder.image_layers and not encoder.touch_layers  # linear patches, and no CNN
