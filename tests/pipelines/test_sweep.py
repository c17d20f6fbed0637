import json
import time
from pathlib import Path

import pytest

from pipelines.__main__ import main
from pipelines.names import folder_names
from pipelines.recipe import expand, load_recipe
from pipelines.run_folder import RunFolder
from pipelines.store import Store
from pipelines.sweep import Sweep

TEXT, SPARE = "first.init_args.text", "first.init_args.spare"
REPEAT = """
from pathlib import Path
from pipelines.stages import Stage

class Repeat(Stage):
    def __init__(self, source: Path, times: int):
        self.times = times

    def run(self, out):
        return {"share": 6 / self.times}
"""


def sweep(*arguments):
    return main(["run", "recipe.yaml", "--multirun", "out=out", *arguments])


def in_process(job, *more):
    """What the job's process would do, without the seconds that starting one takes."""
    return main([*job.command[3:], *more])


@pytest.mark.parametrize(
    ("overrides", "runs"),
    [
        (["seed=0,1", "a=x,y"], ["seed=0 a=x", "seed=0 a=y", "seed=1 a=x", "seed=1 a=y"]),
        (["seed=range(1,6,2)"], ["seed=1", "seed=3", "seed=5"]),
        (["a=[x,y]", "b='p,q'", "out=m,n"], ["a=[x,y] b='p,q' out=m,n"]),
        (["+a=[x,y],[z]"], ["+a=[x,y]", "+a=[z]"]),
        (["seed=7", "seed=0,1,0"], ["seed=0", "seed=1"]),
        (["logger=glob(*)"], ["logger=local", "logger=wandb"]),
        (["data=my set,other"], ["data=my set", "data=other"]),
    ],
)
def test_a_sweep_is_expanded_by_hydras_grammar(overrides, runs):
    assert [" ".join(run) for run in expand("msdp_peg", overrides)] == runs


def test_swept_values_mean_what_they_would_alone(lab):
    runs = expand("recipe.yaml", [TEXT + r"='a,b',c\,d,'1',1,${seed},{k:[null]}"])
    texts = [load_recipe("recipe.yaml", run).stages["first"]["init_args"]["text"] for run in runs]
    assert texts == ["a,b", "c,d", "1", 1, 0, {"k": [None]}]


def test_folder_names_are_readable_safe_and_distinct():
    typed = {"seed": "0", "sac.fit.model.init_args.lr": "0.1", "encoder": "concat"}
    assert folder_names([typed, {}]) == ["encoder=concat,sac.lr=0.1,seed=0", "default"]
    values = ["../../x", "a/b", "a b", "a_b", "A_B", "\x1b\n", "é" * 300, "é" * 301, "*", ""]
    names = folder_names([dict.fromkeys("abcd", value) for value in values])
    assert len({name.casefold() for name in names}) == len(values)
    for name in names:
        assert len(name.encode()) < 255
        assert all(c.isalnum() or c in "=,._-" for c in name)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([f"{SPARE}=1,many"], "first.spare=many: first.init_args.spare must be int"),
        (["seed=0,-1"], "seed must be a whole number"),
        (["seed=interval(0,1)"], "use range()"),
        (["seed=range(0)"], "has no values"),
        (["seed=0,1", "--jobs=0"], "jobs must be above 0"),
        (["seed=0,1", "--until=frist"], "did you mean 'first'"),
    ],
)
def test_every_run_is_checked_before_any_starts(lab, capsys, arguments, words):
    assert sweep(*arguments) == 2
    assert words in capsys.readouterr().err
    assert not (lab / "out").exists()


def test_a_dry_run_explains_each_run_and_writes_nothing(lab, capsys):
    assert sweep("seed=0,1", "--dry-run", "--until=first") == 0
    verdict = "first: would run: it has no result yet"
    assert capsys.readouterr().out.splitlines() == ["[seed=0]", verdict, "[seed=1]", verdict]
    assert not (lab / "out").exists()


def test_a_sweep_shares_stages_outlives_a_failure_compares_and_resumes(lab, capsys):
    (lab / "lab/repeat.py").write_text(REPEAT)
    with (lab / "recipe.yaml").open("a") as recipe:
        source = "{source: '${stage:second}', times: 1}"
        print(f"  third: {{class_path: lab.repeat.Repeat, init_args: {source}}}", file=recipe)
    assert sweep("third.init_args.times=0,2", "--jobs=2") == 1
    said = capsys.readouterr().out
    log = lab / "out/third.times=0/run.log"
    assert f"ZeroDivisionError: division by zero (in the stage third); see {log}" in said
    assert "Traceback" in log.read_text()
    logs = "".join(path.read_text() for path in lab.glob("out/*/run.log"))
    assert (logs.count("first: done"), logs.count("first: cached")) == (1, 1)
    assert "Left out out/third.times=0: failed" in said
    assert "third.times=2,third.share,3.0,,,1" in (lab / "out/comparison/table.csv").read_text()

    assert sweep("third.init_args.times=2") == 0
    assert "started" not in capsys.readouterr().out
    again = Sweep("recipe.yaml", ["out=out", "third.init_args.times=0,2,3"]).queue()
    assert [job.name for job in again] == ["third.times=0", "third.times=3"]


def test_changed_code_or_a_later_end_brings_a_run_back(lab):
    def left(**options):
        jobs = Sweep("recipe.yaml", ["out=out"], **options).queue()
        return [in_process(job) for job in jobs]

    assert left(until="first") == [0]
    assert not (lab / "out/default/second").exists()
    assert [left(until="first"), left(), left()] == [[], [0], []]
    (lab / "lab/loudness.py").write_text("def louder(text):\n    return text + '!'\n")
    assert left() == [0]


def test_a_forced_stage_that_runs_share_is_made_once(lab):
    for force in ([], ["first"]):
        time.sleep(0.05)  # files are dated by a coarse clock
        jobs = Sweep("recipe.yaml", ["out=out", "first.init_args.workers=1,2"], force).queue()
        assert [in_process(job) for job in jobs] == [0, 0]
    assert len(list(lab.glob("out/.store/write-*.earlier*"))) == 1


def test_a_run_gives_way_to_one_that_is_making_its_stage(lab, run, monkeypatch):
    monkeypatch.setattr("pipelines.store.PATIENCE_SECONDS", 0)
    run("recipe.yaml", "alone")
    key = RunFolder(Path("alone")).current("second").key
    (job,) = Sweep("recipe.yaml", ["out=out"]).queue()
    with Store(lab / "out/.store").lock(key):
        assert in_process(job, "--give-way") == 75
        assert job.store.is_busy(job.folder.record().detail)
    assert not job.store.is_busy(key.name)


def test_a_run_records_what_was_asked(lab, run):
    run("recipe.yaml", "out", "seed=3", f"{TEXT}=bye", "store=shared")
    record = json.loads((lab / "out/run.json").read_text())
    assert (record["recipe"], record["state"]) == ("recipe", "finished")
    assert record["overrides"] == {"seed": "3", TEXT: "bye"}
    assert record["choices"] == {"logger": "local"}
    assert record["settings"]["stages"]["first"]["init_args"] == {"text": "bye"}


@pytest.mark.parametrize("name", ["seed=1/run.json", "comparison/table.md"])
def test_a_users_files_stop_a_sweep_before_it_starts(lab, name):
    (path := lab / "out" / name).parent.mkdir(parents=True)
    path.write_text("mine")
    assert sweep("seed=0,1") == 2
    assert path.read_text() == "mine"
    assert not (lab / "out/seed=0").exists()


def test_a_sweep_leaves_another_recipes_runs_alone(lab, run, capsys):
    (lab / "other.yaml").write_text((lab / "recipe.yaml").read_text())
    run("other.yaml", "out/seed=0")
    assert sweep("seed=0,1") == 2
    assert "holds a run of other" in capsys.readouterr().err
