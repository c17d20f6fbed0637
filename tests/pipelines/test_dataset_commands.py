import json
import subprocess
import sys

import numpy as np
import pytest

import vtdata
from pipelines.__main__ import main
from vtdata import Episode, InputError, Schema, Stream

NASTY = "<script>$\\oops$\x1b[2J"
SCHEMA = Schema(
    {
        "camera": Stream("image", (8, 8, 3), "uint8"),
        "wrench": Stream("wrench", (2,), unit=NASTY, names=("fx", NASTY)),
    }
)


@pytest.fixture
def untidy(tmp_path):
    """Episode 0 is sound, and each of the others has one fault."""
    rng = np.random.default_rng(0)
    with vtdata.Writer(
        tmp_path / "set", SCHEMA, shard_bytes=1, encodings={"camera": "zstd"}
    ) as writer:
        for number in range(7):
            camera, wrench = rng.integers(0, 256, (10, 8, 8, 3), "u1"), rng.random((100, 2), "f4")
            clocks = {"camera": np.arange(10) * 10**8, "wrench": np.arange(100) * 10**7}
            wrench[:, 0] *= number != 1
            wrench[50, 1] = np.nan if number == 2 else 0
            clocks["wrench"][60:] += 10**8 * (number == 3)
            camera[:] = camera[0] if number == 4 else camera
            wrench[40:] = wrench[40] if number == 5 else wrench[40:]
            clocks["camera"] += 10**10 * (number == 6)
            writer.add(Episode({"camera": camera, "wrench": wrench}, clocks, {NASTY: NASTY}))
    return tmp_path / "set"


def test_inspect_flags_each_fault_and_no_other(untidy, capsys):
    assert main(["inspect", str(untidy), "--json"]) == 0
    found = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert (found["episodes"], found["streams"]["wrench"]["readings"]) == (7, 700)
    assert [(x["stream"], x["fault"], x["episodes"]) for x in found["findings"]] == [
        ("wrench", "dead", [1]),
        ("wrench", "NaN", [2]),
        ("wrench", "clock gap", [3]),
        ("camera", "dead", [4]),
        ("wrench", "frozen", [5]),
        ("camera", "no overlap", [6]),
    ]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_stay_text_on_the_page_and_in_the_terminal(untidy, tmp_path, capsys):
    assert (
        main(["inspect", str(untidy), "--html", str(tmp_path / "a.html"), "--episodes", "2"]) == 0
    )
    page, printed = (tmp_path / "a.html").read_text(), capsys.readouterr().out
    assert ("<script>" not in page, "&lt;script&gt;" in page, page.count("<img")) == (True, True, 1)
    assert ("\x1b" not in printed, "clock gap" in printed) == (True, True)


def test_an_altered_or_cut_shard_is_named_and_never_read(untidy, capsys):
    assert main(["verify", str(untidy)]) == 0
    altered, cut = untidy / "data/train-00002.tar", untidy / "data/train-00005.tar"
    content = bytearray(altered.read_bytes())
    content[600] ^= 1
    altered.write_bytes(content)
    with pytest.raises(InputError, match=r"train-00002\.tar has changed"):
        list(vtdata.open(untidy))
    cut.write_bytes(cut.read_bytes()[:2048])
    assert main(["verify", str(untidy)]) == 2
    error = capsys.readouterr().err
    assert [f"train-0000{i}" in error for i in range(7)] == [i in (2, 5) for i in range(7)]


def test_a_large_shard_is_hashed_again_only_once_it_changes(untidy, monkeypatch):
    hashed, sha256 = [], vtdata.cache.sha256
    monkeypatch.setattr(vtdata.cache, "WORTH_REMEMBERING", 0)
    monkeypatch.setattr(vtdata.cache, "sha256", lambda path: hashed.append(path) or sha256(path))
    assert vtdata.open(untidy)[0].info == vtdata.open(untidy)[0].info
    assert len(hashed) == 1
    with hashed[0].open("r+b") as shard:
        shard.write(b"x")
    with pytest.raises(InputError, match="has changed"):
        vtdata.open(untidy)[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest["shards"].pop(),
        lambda manifest: (manifest["shards"].pop(), manifest.update(episodes=6)),
        lambda manifest: manifest["schema"].pop("camera"),
        lambda manifest: manifest["schema"]["wrench"].update(dtype="object"),
        lambda manifest: manifest.pop("window"),
    ],
)
def test_an_edited_manifest_is_refused(untidy, change):
    manifest = json.loads((untidy / "manifest.json").read_text())
    change(manifest)
    (untidy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=r"manifest\.json"):
        vtdata.open(untidy)


def test_a_shards_path_in_the_manifest_is_never_followed(untidy, tmp_path):
    text = (untidy / "manifest.json").read_text()
    command = f"pipe:touch {tmp_path / 'ran'}"
    (untidy / "manifest.json").write_text(text.replace("data/train-00000.tar", command))
    assert len(list(vtdata.open(untidy))) == 7
    assert not (tmp_path / "ran").exists()


def test_the_import_stage_reruns_when_its_source_changes(tmp_path, run):
    log, recipe = tmp_path / "log.csv", tmp_path / "recipe.yaml"
    stage = "demos: {import: {format: table, source: '${data}', kinds: {f: wrench}}}"
    recipe.write_text(f"data: ???\nstages:\n  {stage}\n", "utf-8-sig", newline="\r\n")
    for value, ran in ((1, ["demos"]), (1, []), (2, ["demos"])):
        log.write_text(f"t,f\n0.0,{value}\n0.1,{value}\n")
        assert run(recipe, tmp_path / "run", f"data={log}") == ran
        assert vtdata.open(tmp_path / "run/demos")[0]["f"].tolist() == [value, value]
    record = json.loads((tmp_path / "run/demos/stage.json").read_text())
    assert "vtdata.importers.delimited" in record["key"]["code"]


def test_importing_and_inspecting_do_not_load_torch(tmp_path):
    (tmp_path / "a.csv").write_text("t,f\n0.0,1\n0.1,2\n")
    script = (
        "import sys; from pipelines.__main__ import main; "
        "sys.exit(main('import table a.csv set'.split()) or main(['inspect', 'set']) "
        "or 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
