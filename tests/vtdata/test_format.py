import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import vtdata
from vtdata import Episode, InputError, Schema, Stream, Writer

EPOCH = 1_800_000_000_123_456_789
SCHEMA = Schema(
    {
        "gel": Stream("image", (3, 2, 3), "uint8"),
        "wrench": Stream("wrench", (6,), "float64"),
        "action": Stream("action", (2,)),
        "contact": Stream("flag", (), "bool"),
    }
)


def episode(i):
    rng = np.random.default_rng(i)
    readings = {
        "gel": rng.integers(0, 256, (2 + i, 3, 2, 3), np.uint8),
        "wrench": rng.normal(size=(9 + i, 6)),
        "action": rng.normal(size=(1 + i, 2)).astype(np.float32),
        "contact": rng.random(1 + i) > 0.5,
    }
    clocks = {name: EPOCH + 7 * np.arange(len(x)) for name, x in readings.items()}
    # Later episodes differ in keys and types, which `datasets` would lose by guessing.
    return Episode(readings, clocks, {"score": 0} if i < 6 else {"score": 0.5, "note": "é"})


def write(path, count=8, **options):
    with Writer(path, SCHEMA, **options) as writer:
        for i in range(count):
            writer.add(episode(i))
    return path


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "set", shard_bytes=20_000)


def test_episodes_come_back_exactly_from_several_shards(folder):
    dataset = vtdata.open(folder)
    assert len(list(folder.glob("data/*.tar"))) > 1
    assert (len(dataset), dataset.schema) == (8, SCHEMA)
    for i, stored in enumerate(dataset):
        assert stored.info == episode(i).info
        for name, stream in SCHEMA.items():
            assert stored[name].dtype == stream.dtype
            np.testing.assert_array_equal(stored[name], episode(i)[name])
            np.testing.assert_array_equal(stored.times(name), episode(i).times(name), strict=True)
    with pytest.raises(IndexError):
        dataset[8]


def test_plain_webdataset_reads_the_shards(folder):
    import webdataset

    shards = sorted(map(str, folder.glob("data/*.tar")))
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode())
    assert len(samples) == 8
    for i, sample in enumerate(samples):
        assert sample["json"] == episode(i).info
        assert sample["gel.frames"] == episode(i)["gel"].tobytes()
        np.testing.assert_array_equal(sample["wrench.npy"], episode(i)["wrench"])
        np.testing.assert_array_equal(sample["wrench.t.npy"], episode(i).times("wrench"))


def test_plain_datasets_reads_the_folder(folder, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    (folder / "stage.json").write_text('{"written by": "the runner"}')
    rows = datasets.load_dataset(str(folder), split="train", cache_dir=str(tmp_path / "cache"))
    assert len(rows) == 8
    for i, row in enumerate(rows):
        assert row["json"] == episode(i).info
        assert row["gel.frames"] == episode(i)["gel"].tobytes()
        assert row["wrench.npy"] == episode(i)["wrench"].tolist()
        assert row["contact.npy"] == episode(i)["contact"].tolist()
        assert row["wrench.t.npy"] == episode(i).times("wrench").tolist()


@pytest.mark.parametrize(
    ("name", "values", "clock", "message"),
    [
        ("wrench", np.zeros((2, 5)), [0, 1], r"shape \(2, 5\)"),
        ("gel", np.zeros((1, 3, 2, 3)), [0], "float64, which uint8 cannot hold"),
        ("wrench", np.zeros((2, 6)), [1, 0], "runs backwards"),
        ("wrench", np.zeros((2, 6)), [0.0, 0.1], "integer nanoseconds"),
        ("wrench", np.zeros((2, 6)), [0], "2 readings but 1 times"),
        ("extra", np.zeros(1), [0], "has the streams"),
    ],
)
def test_a_bad_episode_is_refused_and_leaves_no_trace(tmp_path, name, values, clock, message):
    good = episode(0)
    with Writer(tmp_path / "a", SCHEMA) as writer:
        with pytest.raises(InputError, match=message):
            writer.add(Episode({**good, name: values}, {**good.clocks, name: clock}))
        writer.add(good)
    clean = write(tmp_path / "b", count=1)
    assert (tmp_path / "a/manifest.json").read_bytes() == (clean / "manifest.json").read_bytes()


def test_an_unfinished_dataset_does_not_open(tmp_path):
    with pytest.raises(ZeroDivisionError), Writer(tmp_path, SCHEMA) as writer:
        writer.add(episode(0))
        raise ZeroDivisionError
    with pytest.raises(InputError, match="no finished vtdata dataset"):
        vtdata.open(tmp_path)


def test_the_writer_does_not_touch_a_folder_in_use(folder):
    with pytest.raises(InputError, match="not empty"):
        Writer(folder, SCHEMA)


def test_a_cut_or_missing_shard_is_named(folder):
    shard = folder / "data/train-00001.tar"
    shard.write_bytes(shard.read_bytes()[:1024])
    with pytest.raises(InputError, match=r"train-00001\.tar has 1024 bytes"):
        vtdata.open(folder)
    shard.unlink()
    with pytest.raises(InputError, match=r"train-00001\.tar is missing"):
        vtdata.open(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"version": 3}))
    with pytest.raises(InputError, match=r"version 3.*upgrade"):
        vtdata.open(folder)


@pytest.mark.parametrize("name", ["a.b", "Gel", "../x", "next"])
def test_stream_names_that_loaders_would_mangle_are_refused(name):
    with pytest.raises(InputError, match="stream name"):
        Schema({name: Stream("state")})


def test_pickling_a_dataset_does_not_copy_its_shards(peg_data):
    dataset = vtdata.open(peg_data)
    first = dataset[0]["image"]
    pickled = pickle.dumps(dataset)
    assert len(pickled) < first.nbytes
    np.testing.assert_array_equal(pickle.loads(pickled)[0]["image"], first)


def test_opening_a_dataset_does_not_import_torch(folder):
    script = "import sys, vtdata; vtdata.open(sys.argv[1])[0]; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == 0
