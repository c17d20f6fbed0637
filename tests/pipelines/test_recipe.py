import pytest

from pipelines.__main__ import main
from pipelines.plan import plan
from pipelines.recipe import SHIPPED, load_recipe

SAC = "sac.fit.model.init_args"
SHIPPED_TEXT = (SHIPPED / "msdp_peg.yaml").read_text()


@pytest.fixture
def refusal(tmp_path, capsys):
    """The one-line error for a run, which must have made nothing."""

    def call(recipe, *arguments):
        assert main(["run", str(recipe), f"out={tmp_path / 'out'}", *arguments]) == 2
        assert not (tmp_path / "out").exists()
        return capsys.readouterr().err

    return call


@pytest.mark.parametrize(
    ("override", "words"),
    [
        (f"{SAC}.gama=0.9", [SAC, "'gama'; did you mean 'gamma'"]),
        (f"{SAC}.gamma=high", [f"{SAC}.gamma must be float, not 'high'"]),
        (f"{SAC}.gamma=1.5", ["sac.fit", "gamma must be from 0 to 1"]),
        (f"{SAC}.hidden=[1,x]", [f"{SAC}.hidden must be Sequence[int]"]),
        (f"{SAC}.task.init_args.clearence=0.001", ["did you mean 'clearance'"]),
        (f"{SAC}.task.init_args.window.histroy.wrench=2", ["did you mean 'history'"]),
        (f"{SAC}.encoder=${{stage:encodr}}", ["'encodr'; did you mean 'encoder'"]),
        (f"{SAC}.encoder=${{stage:policy}}", ["policy, which must come before"]),
        (f"{SAC}.encoder=/no/such/folder", ["/no/such/folder does not exist"]),
        ("sac.fit.model.class_path=modules.rl.SAK", ["did you mean 'modules.rl.SAC'"]),
        ("sac.fit.model.class_path=modules.lr.SAC", ["did you mean 'modules.rl'"]),
        ("sac.fit.model.class_path=modules.nn.Pooling", ["is not a LightningModule"]),
        ("sac.fit.model.init_arg.lr=1", ["did you mean 'init_args'"]),
        ("sac.fit.trainer.max_step=5", ["did you mean 'max_steps'"]),
        ("sac.fit.trainer.accelerator=cpo", ["sac.fit", "cpo"]),
        ("pretrain.fit.data.batchsize=5", ["did you mean 'batch_size'"]),
        ("pretrain.fit.model.init_args.target=nxt", ["did you mean 'next'"]),
        ("task.init_args.clearance=2", ["collect.collect", "clearance must be from 0 to 0.01"]),
        ("encoder.freeze.part=encodr", ["did you mean 'encoder'"]),
        ("evaluate.evaluate.episodes=many", ["episodes must be int, not 'many'"]),
        ("evaluate.evaluate.swap=[imag]", ["did you mean 'image'"]),
        ("evaluate.evaluat.episodes=5", ["did you mean 'evaluate'"]),
        ("pretrian.fit.data.batch_size=5", ["did you mean 'pretrain'"]),
        ("pretrain.fit.model.init_args.target=null", ["init_args.target is empty"]),
        ("pretrain.fit.data.batch_size=null", ["data.batch_size is empty"]),
        ("evaluate.evaluate.episodes=null", ["episodes is empty"]),
        ("trainer={devices:2,accelerator:cpu}", ["sac.fit", "runs on one device"]),
        ("sed=1", ["did you mean 'seed'"]),
        ("seed=abc", ["seed must be a whole number"]),
        ("seed=0,1", ["not one value", "add --multirun"]),
        ("encoder=msdp,other", ["add --multirun"]),
        ("--jobs=2", ["--jobs needs --multirun"]),
        ("scale=smok", ["did you mean 'smoke'"]),
        ("task=pegg", ["did you mean 'peg'"]),
        ("seed", ["key=value"]),
        ("--until=sak", ["did you mean 'sac'"]),
    ],
)
def test_a_bad_override_is_named_before_anything_runs(refusal, override, words):
    message = refusal("msdp_peg", override)
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("stages:", "stage:", "did you mean 'stages'"),
        ("scales:", "scaless:", "did you mean 'scales'"),
        ("task: peg", "task: pegg", "did you mean 'task/peg'"),
        ("${task}", "${tsak}", "did you mean 'task'"),
        ("          encoder: ${stage:encoder}\n", "", "required: encoder"),
        ("  policy:\n", "  encoder:\n", "duplicate key encoder"),
        ("  policy:\n", "\tpolicy:\n", "line"),
        ("  policy:\n", "  ../policy:\n", "stage name"),
        (SHIPPED_TEXT, "", "must be a mapping"),
        (SHIPPED_TEXT, "just words", "must be a mapping"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named_before_anything_runs(refusal, tmp_path, old, new, words):
    (tmp_path / "mine.yaml").write_text(SHIPPED_TEXT.replace(old, new))
    assert words in refusal(tmp_path / "mine.yaml")


def test_an_unknown_recipe_is_named(refusal):
    assert "did you mean 'msdp_peg'" in refusal("msdp_pg")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n")])
def test_a_recipe_saved_on_windows_reads_the_same(tmp_path, encoding, newline):
    (tmp_path / "my recipe.yml").write_text(SHIPPED_TEXT, encoding, newline=newline)
    assert load_recipe(tmp_path / "my recipe.yml").stages == load_recipe("msdp_peg").stages


def test_overrides_beat_the_scale_which_beats_the_file():
    stages = load_recipe("msdp_peg", ["evaluate.evaluate.episodes=7", "scale=smoke"]).stages
    assert stages["evaluate"]["evaluate"]["episodes"] == 7
    assert stages["collect"]["collect"]["steps"] == 400


def test_a_shared_value_changes_everywhere_or_in_one_stage():
    overrides = [
        "task.init_args.clearance=0.001",
        "evaluate.evaluate.task.init_args.pixel_noise=0.5",
    ]
    stages = load_recipe("msdp_peg", overrides).stages
    collect, evaluate = (
        stages[name][name]["task"]["init_args"] for name in ("collect", "evaluate")
    )
    assert collect == {"clearance": 0.001, "friction": 0.3, "pixel_noise": 0.03}
    assert evaluate == {"clearance": 0.001, "friction": 0.3, "pixel_noise": 0.5}


def test_an_out_folder_may_hold_any_character(tmp_path):
    path = tmp_path / "my runs (v2), é=${x}"
    assert load_recipe("msdp_peg", [f"out={path}"]).out == path


@pytest.mark.parametrize("scale", ["default", "paper"])
@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*_*.yaml")), ids=lambda path: path.stem)
def test_shipped_recipes_check_and_end_by_evaluating(path, scale):
    data = ["data=."] if "data: ???" in path.read_text() else []
    assert plan(load_recipe(path, [f"scale={scale}", *data]))[-1].name == "evaluate"


def test_a_recipe_that_reads_users_data_asks_for_it(capsys):
    assert main(["run", "msdp_pretrain"]) == 2
    assert "needs a value; give data=..." in capsys.readouterr().err


def test_a_recipe_can_inherit_one_that_lists_base(lab):
    (lab / "parent.yaml").write_text(
        "defaults: [base, _self_]\n" + (lab / "recipe.yaml").read_text()
    )
    (lab / "child.yaml").write_text("defaults: [parent, _self_]\nseed: 4\n")
    child = load_recipe(lab / "child.yaml")
    assert (child.seed, list(child.stages)) == (4, ["first", "second"])
