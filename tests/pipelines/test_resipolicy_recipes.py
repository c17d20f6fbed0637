"""M²-ResiPolicy's recipes, and those of its baselines."""

import json

import pytest

import modules
from pipelines.plan import plan
from pipelines.recipe import load_recipe

TASKS = ["plug", "assembly", "chip", "wipe"]


@pytest.fixture(scope="module")
def smoke(run, tmp_path_factory):
    """Runs in one store. Gives the stages that ran, the policy and its scores."""
    home = tmp_path_factory.mktemp("runs")

    def call(recipe, *overrides):
        out, shared = home / recipe, ["scale=smoke", f"store={home / 'store'}"]
        ran = run(recipe, out, *shared, "trainer.accelerator=cpu", *overrides)
        scores = json.loads((out / "metrics.json").read_text())["evaluate"]
        return ran, modules.load(out / "policy"), scores

    return call


def test_only_the_corrector_reads_the_wrench_and_two_ablations_need_no_training(smoke):
    _, policy, scores = smoke("resipolicy_plug")
    assert "wrench" in policy.schema
    assert "wrench" not in policy.master.schema
    assert {"success_rate", "grasp_rate", "damage_rate", "peak_force"} <= scores.keys()
    ran, _, scores = smoke("resipolicy_plug", "scored=master", "shift=rigid")
    assert ran == ["evaluate"]
    assert "shifted_rigid_success_rate" in scores


def test_diffusion_policy_can_go_without_touch(smoke):
    _, policy, _ = smoke("diffusion_plug", "sensors=[scene,wrist,proprio]")
    assert list(policy.schema.sensors) == ["scene", "wrist", "proprio"]


@pytest.mark.parametrize(
    ("fast", "streams"), [("touch", ["gel_left", "gel_right"]), ("force", ["wrench"])]
)
def test_reactive_diffusion_policy_decodes_with_touch_or_force(smoke, fast, streams):
    _, policy, _ = smoke("reactive_plug", f"fast={fast}")
    assert list(policy.tokenizer.schema) == streams


@pytest.mark.parametrize("task", TASKS)
def test_the_baselines_get_the_same_demonstrations_and_budget(task):
    ours = load_recipe(f"resipolicy_{task}").stages
    for recipe in ("diffusion_plug", "reactive_plug"):
        theirs = load_recipe(recipe, [f"task={task}"]).stages
        assert theirs["collect"] == ours["collect"]
        assert theirs["diffusion"]["fit"]["trainer"] == ours["mgp"]["fit"]["trainer"]


@pytest.mark.parametrize("task", TASKS)
def test_perturbations_change_only_the_evaluation(task):
    plain, shifted = (load_recipe(f"resipolicy_{task}", x) for x in ([], [f"shift={task}"]))
    assert [name for name, x in shifted.stages.items() if x != plain.stages[name]] == ["evaluate"]
    assert {"rigid", "higher"} <= plan(shifted)[-1].create(str).shifted.keys()


def test_a_dataset_of_ones_own_feeds_both_fits(tmp_path):
    stages = load_recipe("resipolicy_plug", [f"data={tmp_path}"]).stages
    assert stages["mgp"]["fit"]["data"]["dataset"] == str(tmp_path)
    assert stages["mrc"]["fit"]["model"]["init_args"]["dataset"] == str(tmp_path)
