import csv
import json
import math
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from pipelines.__main__ import main
from pipelines.comparing.intervals import band, estimate
from pipelines.key import Key
from pipelines.run_folder import RunFolder, RunRecord

T1, T2 = 12.7062, 4.3027  # Student's t at 97.5%, with one and two degrees of freedom
LR = "sac.fit.model.init_args.lr"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(name, seed, rate, *, typed=None, lr=1, state="finished", recipe="peg", **more):
    """A run folder with a fit and an evaluation. With `state=None` it has no record."""
    folder = RunFolder(Path("runs", name))
    settings = {"seed_everything": seed, "model.init_args.lr": lr} | more.get("settings", {})
    fit = Key("fit", settings, more.get("inputs", {}), {"sac": more.get("code", "")})
    scored = Key("evaluate", {"seed": more.get("test_seed", seed)}, {"policy": fit.name}, {})
    scores = {"success_rate": rate, "success_rate_low": 0.11, "success_rate_high": 0.99}
    metrics = {"sac": {"env_steps": 20, "return": -5}, "evaluate": scores | {"return": -rate}}
    for stage, key in {"sac": fit, "evaluate": scored}.items():
        (folder.path / stage).mkdir(parents=True)
        record = {"key": asdict(key), "digest": key.name}
        (folder.path / stage / "stage.json").write_text(json.dumps(record))
    (log := folder.path / "sac/logs/csv/version_0/metrics.csv").parent.mkdir(parents=True)
    log.write_text(f"step,train_success_rate,alpha\n10,0,1\n20,{rate},1\n")
    folder.write_metrics(metrics)
    folder.write("report.html", "")
    folder.write("history.jsonl", "")
    if state:
        overrides, settings = (
            {"seed": str(seed)} | (typed or {}),
            {"seed": seed, "scale": "default"},
        )
        detail = {"failed": "it broke", "stopped": "sac"}.get(state, "")
        folder.write_record(
            RunRecord(recipe, overrides, {"encoder": "msdp"}, settings, state, detail)
        )
    return folder.path


def read(name):
    with Path("out", name).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def compare(monkeypatch):
    """Compares without drawing, which is slow, and returns each row's mean and n."""
    monkeypatch.setattr("pipelines.comparing.comparison.draw", lambda *_: {})

    def call(*arguments):
        assert main(["compare", *(arguments or ["runs"]), "--out", "out"]) == 0
        return {x["runs"]: (round(float(x["mean"]), 6), int(x["n"])) for x in read("table.csv")}

    return call


def test_seeds_get_students_interval():
    half = T2 * 2 / math.sqrt(3)
    found = estimate("return", [{"return": x} for x in (2, 4, 6)])
    assert found == pytest.approx((4, 4 - half, 4 + half, 3), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "values", "interval"),
    [
        ("success_rate", (0.4, 0.6), (0, 1)),
        ("return", (0.4, 0.6), (0.5 - T1 / 10, 0.5 + T1 / 10)),
        ("frame_rate", (29, 31), (30 - T1, 30 + T1)),
    ],
)
def test_only_a_rate_is_held_between_0_and_1(name, values, interval):
    assert estimate(name, [{name: x} for x in values])[1:3] == pytest.approx(interval, abs=1e-3)


@pytest.mark.parametrize("n", [1, 3])
def test_seeds_without_spread_get_a_runs_own_interval_or_none(n):
    seeds = [{"rate": 1.0, "rate_low": 0.98, "rate_high": 1.0, "return": 2}] * n
    assert estimate("rate", seeds) == (1, 0.98, 1, n)
    assert math.isnan(estimate("return", seeds).low)


def test_curves_are_interpolated_but_never_extended():
    found = band("return", [{0: 0, 10: 10, 20: 40}, {5: 7, 10: 12}])
    assert found.steps.tolist() == [0, 5, 10, 20]
    assert found.mean.tolist() == [0, 6, 11, 40]
    assert found.n.tolist() == [1, 2, 2, 1]
    assert found.high == pytest.approx([math.nan, 6 + T1, 11 + T1, math.nan], 1e-4, nan_ok=True)


def test_seeds_form_a_row_labelled_as_typed(compare, capsys):
    for seed, rate in enumerate((0.5, 0.6, 0.7)):
        make(f"a{seed}", seed, rate, typed={"scale": "default"})
    make("b", 0, 0.25, lr=2, typed={"scale": "default", "encoder": "concat"})
    assert compare() == {"encoder=msdp": (0.6, 3), "encoder=concat": (0.25, 1)}
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "encoder=msdp 3 0.600 (0.352, 0.848)" in lines  # 0.6 ± 4.3027 × 0.1 / √3
    assert "encoder=concat 1 0.250 (0.110, 0.990)" in lines
    end = [x for x in read("curves.csv") if x["runs"] == "encoder=msdp"][-1]
    assert (end["curve"], end["step"], end["n"]) == ("sac.train_success_rate", "20", "3")
    assert float(end["low"]) == pytest.approx(0.3516, abs=1e-4)


@pytest.mark.parametrize(
    ("first", "second", "labels"),
    [
        ({}, {"typed": {LR: "2.0"}}, ["sac.lr=1", "sac.lr=2.0"]),
        ({}, {"typed": {LR: "2", "task": "push"}}, ["default", "sac.lr=2 task=push"]),
        ({}, {"recipe": "push"}, ["peg", "push"]),
        ({}, {}, ["sac.lr=1", "sac.lr=2"]),  # the file was edited between them
        ({"state": None}, {"state": None}, ["sac.lr=1", "sac.lr=2"]),
        ({"state": None}, {"typed": {"scale": "smoke"}}, ["sac.lr=1", "scale=smoke"]),
        (
            {"state": None, "lr": 2, "settings": {"swap.0": "a", "swap.1": "b"}},
            {"state": None, "settings": {"swap.0": "a"}},
            ["sac.swap=[a,b]", "sac.swap=[a]"],
        ),
        (
            {"lr": 2, "inputs": {"data": "aaa"}},
            {"inputs": {"data": "bbb"}},
            ["sac.data=aaa", "sac.data=bbb"],
        ),
    ],
)
def test_rows_are_labelled_by_what_differs(compare, first, second, labels):
    make("a", 0, 0.1, **first)
    make("b", 1, 0.2, lr=2, **second)
    assert list(compare()) == labels


def test_runs_with_and_without_a_record_share_a_row(compare):
    make("a", 0, 0.1, state=None)
    make("b", 1, 0.3)
    assert compare() == {"peg": (0.2, 2)}


def test_named_groups_take_patterns_and_say_what_they_mix(compare, capsys):
    make("x=1,seed=0", 0, 0.1)
    make("x=1,seed=1", 1, 0.3, lr=2, code="newer")
    make("other", 0, 0.9)
    assert compare("runs", "k=1=runs/x=1,*") == {"default": (0.9, 1), "k=1": (0.2, 2)}
    said = capsys.readouterr().out
    assert "differ by more than seed: sac.lr" in said
    assert "made by different code: sac" in said


def test_no_seed_counts_twice(compare, capsys):
    shutil.copytree(make("a", 0, 0.1), "runs/copy")
    make("b", 1, 0.3)
    make("rescored", 1, 0.9, test_seed=7)
    assert compare("runs", "runs/a") == {"peg": (0.2, 2)}
    said = capsys.readouterr().out
    assert "runs/copy: it has the same seed as runs/a" in said
    assert "runs/rescored: it has the same seed as runs/b" in said


def test_a_result_that_seeds_share_counts_once(compare, lab, run, capsys):
    for seed in "01":
        run("recipe.yaml", f"runs/{seed}", f"seed={seed}")
    assert compare("runs", "--metrics", "length") == {"recipe": (5, 2)}
    assert compare("runs", "--metrics", "second.seconds")["recipe"][1] == 1  # it takes no seed
    assert "share a result of second" in capsys.readouterr().out


def test_runs_that_cannot_count_are_listed_with_the_reason(compare, capsys):
    make("good", 0, 0.5, typed={"encoder": "a"})
    for seed, state in enumerate(("failed", "queued", "started"), 1):
        make(state, seed, 0.0, state=state, typed={"encoder": "b"})
    (make("stopped", 4, 0.0, state="stopped") / "metrics.json").write_text('{"sac": {}}')
    (make("old", 5, 0.0, state=None) / "report.html").unlink()
    (make("old_rerun", 6, 0.0, state=None) / "metrics.json").write_text('{"sac": {}}')
    (make("cut", 7, 0.0) / "metrics.json").write_text("{")
    make("nan", 8, math.nan)
    assert compare() == {"encoder=a": (0.5, 1)}
    reasons = {Path(x["folder"]).name: x["left_out"].split(":")[0] for x in read("runs.csv")}
    assert reasons == {
        **dict.fromkeys(("started", "old", "old_rerun"), "unfinished"),
        **{"failed": "failed", "queued": "not started", "stopped": "stopped after sac"},
        **{"cut": "damaged", "good": "", "nan": ""},
    }
    for text in (capsys.readouterr().out, Path("out/table.md").read_text()):
        assert "runs/failed: failed: it broke" in text
        assert "success_rate is nan for runs/nan" in text


def test_metrics_and_curves_are_chosen_by_name_stage_or_pattern(compare):
    make("a", 0, 0.5)
    compare("runs", "--metrics", "return,sac.return", "succ*", "--curves", "alpha")
    assert [(x["metric"], x["mean"]) for x in read("table.csv")] == [
        ("evaluate.return", "-0.5"),
        ("sac.return", "-5"),
        ("evaluate.success_rate", "0.5"),
    ]
    assert {x["curve"] for x in read("curves.csv")} == {"sac.alpha"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "no such folder"),
        (["runs/a/sac"], "holds no run"),
        (["A=runs", "B=runs/a"], "both A and B"),
        (["runs", "--metrics", "sucess_rate"], "did you mean 'success_rate'"),
        (["runs", "--curves", "sac.alfa"], "did you mean 'sac.alpha'"),
    ],
)
def test_bad_arguments_are_named(capsys, arguments, words):
    make("a", 0, 0.5)
    assert main(["compare", *arguments]) == 2
    assert words in capsys.readouterr().err


def test_a_comparison_replaces_its_own_files_and_no_others(compare, capsys):
    log = make("a", 0, 0.5) / "sac/logs"
    compare()
    shutil.rmtree(log)
    compare()
    assert not Path("out/curves.csv").exists()
    Path("out/table.md").write_text("my notes")
    assert main(["compare", "runs", "--out", "out"]) == 2
    assert "edited since" in capsys.readouterr().err
    assert Path("out/table.md").read_text() == "my notes"


def test_text_stays_text_and_torch_stays_unloaded():
    make("a", 0, 0.5)
    make("b", 0, 0.5)
    script = "import sys; from pipelines.__main__ import main; assert main(sys.argv[1:]) == 0; "
    script += "assert not {'torch', 'lightning'} & set(sys.modules)"
    arguments = ["compare", "=SUM(1)|<b>\x1b[2J=runs/a", r"_$\nope$=runs/b", "--out", "out"]
    said = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    assert r"=SUM(1)|<b>\x1b[2J" in said
    for name in ("table.csv", "curves.csv", "runs.csv"):
        assert read(name)[0]["runs"] == r"'=SUM(1)|<b>\x1b[2J"
    table = Path("out/table.md").read_text()
    assert r"| =SUM(1)\|\<b\>\\x1b\[2J " in table
    assert r"| \_\$\\nope\$ " in table
    assert r"_$\nope$" in Path("out/curves.svg").read_text()
    assert Path("out/curves.png").read_bytes().startswith(b"\x89PNG")
    assert b"/Type3" not in Path("out/curves.pdf").read_bytes()
