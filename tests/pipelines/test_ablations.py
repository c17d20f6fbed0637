"""Each of MSDP's comparisons is one override."""

import pytest

from pipelines.recipe import load_recipe
from pipelines.stages.evaluate import Evaluate
from pipelines.stages.fit import Fit

EVALUATE = "evaluate.evaluate"


def built(kind, stage, *overrides):
    (body,) = load_recipe("msdp_peg", overrides).stages[stage].values()
    return kind.create(kind.parse(kind.complete(body, 0, {}), stage))


def model(stage, *overrides, recipe="msdp_peg"):
    return load_recipe(recipe, overrides).stages[stage]["fit"]["model"]


@pytest.mark.parametrize(
    ("name", "encoder", "learner"),
    [
        ("msdp_r", "MultisensoryEncoder", "MaskedPretraining"),
        ("concat", "ConcatEncoder", "Reconstruction"),
        ("poe", "ProductOfExpertsEncoder", "Reconstruction"),
    ],
)
def test_an_encoder_brings_its_pretraining_even_at_the_papers_scale(name, encoder, learner):
    overrides = [f"encoder={name}", "scale=paper"]
    pretraining = model("pretrain", *overrides)
    assert pretraining["class_path"].endswith(learner)
    assert pretraining["init_args"]["encoder"]["class_path"].endswith(encoder)
    assert pretraining["init_args"]["lr"] == 3e-4
    built(Fit, "pretrain", *overrides)


@pytest.mark.parametrize(("scale", "mask_ratio"), [("default", 0.6), ("paper", 0.7)])
def test_msdp_r_differs_from_msdp_p_by_its_target_alone(scale, mask_ratio):
    long, short = "pretrain.fit.model.init_args.target=current", "encoder=msdp_r"
    a, b = (model("pretrain", f"scale={scale}", override) for override in (long, short))
    assert a == b and a["init_args"]["mask_ratio"] == mask_ratio


def test_the_cls_bridge_gives_the_encoder_its_token():
    overrides = ["bridge=cls", "encoder.init_args.width=64"]
    encoder = model("pretrain", *overrides)["init_args"]["encoder"]["init_args"]
    assert (encoder["cls_token"], encoder["width"]) == (True, 64)
    assert model("sac", *overrides)["init_args"]["critic_bridge"]["class_path"].endswith("ClsToken")


def test_the_choices_reach_a_recipe_that_inherits(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "defaults: [msdp_peg, override task: peg, _self_]\nseed: 1\n"
    )
    pretraining = model("pretrain", "encoder=poe", recipe=tmp_path / "mine.yaml")
    assert pretraining == model("pretrain", "encoder=poe")


def test_a_shift_keeps_the_tasks_other_arguments():
    overrides = ["task.init_args.clearance=0.004", f"{EVALUATE}.shift={{short:{{max_steps:7}}}}"]
    stage = built(Evaluate, "evaluate", *overrides)
    short = stage.shifted["short"]
    assert (short.clearance, short.max_steps, stage.task.max_steps) == (0.004, 7, 50)


@pytest.mark.parametrize(
    ("stage", "override", "words"),
    [
        ("pretrain", "sensors=[]", "sensors is an empty list"),
        ("sac", "policy_sensors=[imag]", "did you mean 'image'"),
        ("evaluate", f"{EVALUATE}.drop=[wrenc]", "did you mean 'wrench'"),
        ("evaluate", f"{EVALUATE}.noise.image=-1", "the noise of image must be above 0"),
        (
            "evaluate",
            f"{EVALUATE}.shift.tight.clearence=0.001",
            "shift.tight.*did you mean 'clearance'",
        ),
        ("evaluate", f"{EVALUATE}.shift.tight.clearance=1", "clearance must be from 0 to 0.01"),
    ],
)
def test_a_bad_setting_is_named_before_anything_runs(stage, override, words):
    with pytest.raises(ValueError, match=words):
        built(Evaluate if stage == "evaluate" else Fit, stage, override)
