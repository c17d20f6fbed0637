import json
import shutil
from functools import partial

import pytest

from pipelines.__main__ import main
from pipelines.sources import Sources

BOTH = ["first", "second"]


@pytest.fixture
def again(lab, run):
    """Reruns the lab's recipe, which has run once."""
    assert run("recipe.yaml", "out") == BOTH
    return partial(run, "recipe.yaml", "out")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_second_run_does_nothing(again, lab):
    assert again() == []
    assert (lab / "out/second/text").read_text() == "HELLO"
    first = json.loads((lab / "out/metrics.json").read_text())["first"]
    assert first.keys() == {"length", "seconds", "cached"}


def test_keys_follow_settings_seeds_and_the_content_of_inputs(again):
    assert again("first.init_args.text=bye") == BOTH
    assert again("first.init_args.spare=1") == ["first"]  # its output is as before
    assert again("seed=1") == ["first"]
    assert again("first.init_args.spare=0", "first.init_args.workers=8") == []


def test_earlier_results_are_kept(again, lab):
    again("first.init_args.text=bye")
    history = map(json.loads, (lab / "out/history.jsonl").read_text().splitlines())
    texts = [(lab / "out" / line["folder"] / "text").read_text() for line in history]
    assert texts == ["hello", "HELLO", "bye", "BYE"]
    assert again() == []
    assert again("--force", "first") == ["first"]
    assert len(list(lab.glob("out/.store/write-*.earlier1/text"))) == 1


def test_editing_code_reruns_the_stages_that_import_it(again, lab):
    edit(lab / "lab/loudness.py", "    return", '    """Louder."""\n    # Indeed.\n    return')
    assert again() == []
    edit(lab / "lab/loudness.py", "upper()", "upper() + '!'")
    assert again() == ["second"]
    edit(lab / "lab/__init__.py", "import Write", "import Write\nWrite.limit = 3")
    assert again() == BOTH


def test_code_is_fingerprinted_without_being_imported(lab):
    (lab / "lab/__init__.py").write_text("from .shout import Shout\nraise SystemExit")
    assert {"lab.shout", "lab.loudness", "pipelines.stages.stage"} <= set(
        Sources().fingerprint(["lab.Shout"])
    )


def test_our_classes_depend_on_their_own_code_and_the_simulators_version():
    sac, msdp = (
        Sources().fingerprint([p]) for p in ("modules.rl.SAC", "modules.msdp.MaskedPretraining")
    )
    assert {"modules.rl.replay", "vtdata.sim.task", "mujoco"} <= sac.keys() - msdp.keys()
    assert "modules.nn.masking" in msdp.keys() - sac.keys()


def test_an_outside_input_counts_by_content_and_not_by_path(again, lab):
    for name in "ab":
        (lab / name).mkdir()
        (lab / name / "text").write_text("mine")
    assert again("second.init_args.source=a") == ["second"]
    assert again("second.init_args.source=b") == []
    (lab / "b/text").write_text("nine")
    assert again("second.init_args.source=b") == ["second"]


def test_a_dry_run_says_why_and_changes_nothing(again, lab, capsys):
    before = sorted(lab.glob("out/**/*"))
    edit(lab / "lab/write.py", "len(self.text)", "len(self.text) + 1")
    capsys.readouterr()
    assert main(["run", "recipe.yaml", "out=out", "--dry-run", "first.init_args.text=bye"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "first: would run: text changed from hello to bye; the code of lab.write changed",
        "second: would run if the result of first is new",
    ]
    assert sorted(lab.glob("out/**/*")) == before


def test_keep_accepts_an_older_result_and_records_it(again, lab):
    assert again("first.init_args.text=bye", "--keep", "first") == []
    assert json.loads((lab / "out/metrics.json").read_text())["first"]["kept"] is True
    assert again("first.init_args.text=bye", "--until", "first") == ["first"]


def test_interrupted_or_damaged_work_is_not_taken_for_done(lab, run):
    (lab / "fail").touch()
    assert main(["run", "recipe.yaml", "out=out"]) == 130
    assert not (lab / "out/first").exists()
    (lab / "fail").unlink()
    assert run("recipe.yaml", "out") == BOTH
    assert not (lab / "out/first/debris").exists()
    (lab / "out/first/text").unlink()
    assert run("recipe.yaml", "out") == ["first"]


@pytest.mark.parametrize("keep_links", [True, False])
def test_runs_share_a_store_and_still_survive_being_copied(lab, run, keep_links):
    assert run("recipe.yaml", "a", "store=shared") == BOTH
    assert run("recipe.yaml", "b", "store=shared") == []
    shutil.copytree("b", "elsewhere", symlinks=keep_links)
    for folder in ("a", "b", "shared"):
        shutil.rmtree(folder)
    assert (lab / "elsewhere/second/text").read_text() == "HELLO"
    assert run("recipe.yaml", "elsewhere") == []


@pytest.mark.parametrize("name", ["first/notes.txt", "report.html"])
def test_a_users_files_in_the_out_folder_are_left_alone(lab, capsys, name):
    (path := lab / "out" / name).parent.mkdir(parents=True)
    path.write_text("mine")
    assert main(["run", "recipe.yaml", "out=out"]) == 2
    assert "was not made by a run" in capsys.readouterr().err
    assert path.read_text() == "mine"
