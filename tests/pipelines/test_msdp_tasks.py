"""The recipes that take msdp_peg to MSDP's other tasks."""

import json

import pytest

import modules
import vtdata
from pipelines.recipe import load_recipe

SHIFTS = {"push": "mass=[2,3]", "drawer": "friction=[12,16]"}


@pytest.mark.parametrize("name", SHIFTS)
def test_a_recipe_runs_and_shifted_dynamics_rerun_only_its_evaluation(name, run, tmp_path):
    smoke = [f"msdp_{name}", tmp_path, "scale=smoke", "trainer.accelerator=cpu"]
    run(*smoke)
    assert json.loads((tmp_path / "metrics.json").read_text())["evaluate"]["episodes"] == 4
    policy = modules.load(tmp_path / "policy")
    assert policy.provenance["task"].lower() == name
    assert policy(vtdata.sim.make(name, 2).reset()).shape == (2, 3)
    assert run(*smoke, f"evaluate.evaluate.task.init_args.{SHIFTS[name]}") == ["evaluate"]


@pytest.mark.parametrize("name", SHIFTS)
def test_the_paper_scale_has_the_papers_budgets(name):
    stages = load_recipe(f"msdp_{name}", ["scale=paper"]).stages
    assert stages["pretrain"]["fit"]["trainer"]["max_steps"] == 30_000
    assert stages["sac"]["fit"]["model"]["init_args"]["env_steps"] == 500_000
