"""The real clients against a stand-in on loopback. The live Hub is never reached."""

import json
import threading

import huggingface_hub
import numpy as np
import pytest
import torch
import yaml
from hub_server import TOKEN, Hub

import modules
import vtdata
from pipelines.__main__ import main
from vtdata import Episode, InputError, Schema, Stream

SCHEMA = Schema({"gel": Stream("touch", (4, 4, 3), "uint8"), "action": Stream("action", (2,))})
ADDRESS = "hf://datasets/lab/demos"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    import datasets

    server = Hub()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for name, value in {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_TOKEN_PATH": str(tmp_path / "token"),
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_OFFLINE": False,
    }.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    for name, value in {
        "HF_ENDPOINT": server.url,
        "HF_UPDATE_DOWNLOAD_COUNTS": False,
        "USE_PARQUET_EXPORT": False,
        "HF_DATASETS_CACHE": tmp_path / "datasets",
    }.items():
        monkeypatch.setattr(datasets.config, name, value)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", server.url)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    yield server
    server.shutdown()
    server.server_close()


def write(path, count=4, offset=0):
    """An episode to a shard. Each action is (episode, step)."""
    with vtdata.Writer(path, SCHEMA, shard_bytes=1, encodings={"gel": "zstd"}) as writer:
        for i in range(offset, offset + count):
            readings = {
                "gel": np.full((6, 4, 4, 3), i, np.uint8),
                "action": np.float32([(i, step) for step in range(6)]),
            }
            writer.add(Episode(readings, dict.fromkeys(SCHEMA, np.arange(6)), {"number": i}))
    return path


@pytest.fixture
def publish(hub, capsys):
    def call(folder, *options, repo="lab/demos"):
        status = main(["publish", str(folder), repo, *options])
        printed = capsys.readouterr()
        return printed.out.strip() if status == 0 else printed.err

    return call


def numbers(dataset):
    return [int(episode["gel"].max()) for episode in dataset]


def test_a_dataset_goes_up_private_with_a_card_and_nothing_else(
    tmp_path, hub, publish, monkeypatch
):
    folder = write(tmp_path / "set")
    (folder / "stage.json").write_text("{}")
    address = publish(folder, "--license", "MIT", "--citation", "```\n<script>@misc{ours}")
    repo = hub.repos["datasets/lab/demos"]
    assert (address, repo.private) == (f"{ADDRESS}@{repo.head}", True)
    assert "stage.json" not in repo.files
    _, header, body = repo.files["README.md"].decode().split("---\n", 2)
    assert yaml.safe_load(header)["license"] == "mit"
    assert "````bibtex\n```\n<script>@misc{ours}\n````" in body
    assert numbers(vtdata.open(ADDRESS)) == [0, 1, 2, 3]
    assert main(["verify", ADDRESS]) == 0

    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(InputError, match="does not exist, or is private"):
        vtdata.open(ADDRESS)
    assert "needs a Hugging Face token" in publish(folder)
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert "hf auth login" in publish(folder)


def test_nothing_lands_in_a_public_repository_unasked(tmp_path, hub, publish):
    publish(write(tmp_path / "a"))
    publish(tmp_path / "a", "--public")
    assert not hub.repos["datasets/lab/demos"].private
    assert "exists and is public" in publish(write(tmp_path / "b", offset=5))
    assert numbers(vtdata.open(ADDRESS)) == [0, 1, 2, 3]


def test_an_interrupted_upload_is_no_dataset_and_carries_on(tmp_path, hub, publish):
    hub.patience = 2
    assert "error:" in publish(write(tmp_path / "set"))
    with pytest.raises(InputError, match=r"has no manifest\.json"):
        vtdata.open(ADDRESS)
    hub.patience = 99
    assert publish(tmp_path / "set") == publish(tmp_path / "set")
    assert len(hub.uploads) == len(set(hub.uploads)) == 4 + 1


def test_a_revision_stays_as_it_was_also_offline(tmp_path, hub, publish, monkeypatch):
    old = publish(write(tmp_path / "a"))
    publish(write(tmp_path / "b", count=2, offset=7))
    assert len([name for name in hub.repos["datasets/lab/demos"].files if "tar" in name]) == 2
    assert (numbers(vtdata.open(ADDRESS)), numbers(vtdata.open(old))) == ([7, 8], [0, 1, 2, 3])
    with pytest.raises(InputError, match="no such revision"):
        vtdata.open(f"{ADDRESS}@v9")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert numbers(vtdata.open(old)) == [0, 1, 2, 3]


def test_publishing_again_keeps_the_licence_and_the_old_data_until_it_is_done(
    tmp_path, hub, publish
):
    publish(write(tmp_path / "a"), "--license", "mit", "--citation", "@misc{ours}")
    hub.patience = len(hub.uploads) + 4  # the shards, but not the index
    assert "error:" in publish(write(tmp_path / "b", count=5, offset=7))
    assert numbers(vtdata.open(ADDRESS)) == [0, 1, 2, 3]
    hub.patience = 99
    publish(tmp_path / "b")
    card = hub.repos["datasets/lab/demos"].files["README.md"].decode()
    assert ("license: mit" in card, "@misc{ours}" in card, "5 episodes" in card) == (True,) * 3


def test_streaming_fetches_shards_as_they_are_read_and_checks_them(
    tmp_path, hub, publish, monkeypatch
):
    monkeypatch.setattr(vtdata.layout, "SHARD_BYTES", 1)
    publish(write(tmp_path / "set"))
    dataset = vtdata.open(ADDRESS, stream=True)
    assert (len(dataset), dataset[2].info) == (4, {"number": 2})
    assert [name for name in hub.downloads if "tar" in name] == ["data/train-00002.tar"]
    third = dataset[2].stored["gel"].content.path
    assert numbers(dataset.subset([0, 1])) == [0, 1]
    assert not third.exists()

    files = hub.repos["datasets/lab/demos"].files
    files["data/train-00003.tar"] = files["data/train-00002.tar"]
    with pytest.raises(InputError, match=r"train-00003\.tar has changed"):
        dataset[3]


@pytest.mark.filterwarnings("error:.*decoded for each batch")
@pytest.mark.parametrize("together", [1, 3])
def test_a_streamed_epoch_has_every_training_step_once(
    tmp_path, hub, publish, monkeypatch, together
):
    monkeypatch.setattr(vtdata.layout, "SHARD_BYTES", together * 10_240)
    publish(write(tmp_path / "set"))
    data = vtdata.DataModule(ADDRESS, 3, validation=0.25, transitions=False, stream=True)
    data.setup()
    batches = torch.cat(list(data.train_dataloader()))
    assert sorted(batches["action"].tolist()) == [[i, step] for i in range(3) for step in range(6)]
    assert torch.equal(batches["gel"][:, 0, 0, 0].float(), batches["action"][:, 0])
    assert (batches["action"][:, 0].diff().count_nonzero() > 2) == (together > 1)
    assert set(data.sample(6, held_out=True)["action"][:, 0].tolist()) == {3}


def test_plain_datasets_and_webdataset_read_what_was_published(tmp_path, hub, publish):
    import datasets
    import webdataset

    publish(write(tmp_path / "set"), "--public")
    for streaming in (False, True):
        rows = list(datasets.load_dataset("lab/demos", split="train", streaming=streaming))
        assert [row["json"]["number"] for row in rows] == [0, 1, 2, 3]
        assert list(rows[1]["action.npy"][5]) == [1, 5]
    shards = f"{hub.url}/datasets/lab/demos/resolve/main/data/train-{{00000..00003}}.tar"
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode())
    assert [sample["action.npy"][0, 0] for sample in samples] == [0, 1, 2, 3]


def test_a_recipe_reads_an_address_and_publishes_an_artifact(tmp_path, hub, publish, peg_data):
    publish(peg_data)
    recipe = tmp_path / "share.yaml"
    fit = {
        "data": {"dataset": ADDRESS, "batch_size": 4},
        "model": {"class_path": "modules.msdp.MaskedPretraining"},
        "trainer": {"max_steps": 1},
    }
    stages = {
        "pretrain": {"fit": fit},
        "encoder": {"freeze": {"source": "${stage:pretrain}", "part": "encoder"}},
        "publish": {"publish": {"source": "${stage:encoder}", "repo": "lab/encoder"}},
    }
    recipe.write_text(yaml.safe_dump({"stages": stages}, sort_keys=False))

    def run():
        assert main(["run", str(recipe), f"out={tmp_path / 'run'}"]) == 0
        return json.loads((tmp_path / "run/metrics.json").read_text())

    address = run()["publish"]["address"]
    commit = hub.repos["datasets/lab/demos"].head
    assert f"{ADDRESS}@{commit}" in (tmp_path / "run/pretrain/fit.yaml").read_text()
    batch = vtdata.Steps(vtdata.open(peg_data))[:2]
    local, remote = (modules.load(x)(batch).values for x in (tmp_path / "run/encoder", address))
    assert torch.equal(local, remote)
    assert run()["pretrain"]["cached"]
    publish(peg_data, "--license", "mit")
    assert not run()["pretrain"]["cached"]
