"""Folders that released versions wrote still open. Never write `stored/` again; add to it."""

from pathlib import Path

import pytest
import torch

import modules
import vtdata

STORED = Path(__file__).parent / "stored"


def test_a_version_1_dataset_opens_whole():
    dataset = vtdata.open(STORED / "dataset-v1")
    assert (len(dataset), list(dataset.schema)) == (2, ["image", "wrench", "action"])
    assert dataset.schema["action"].meaning.mode == "delta"
    assert dataset.window == vtdata.Window(history={"wrench": 2})
    episode = dataset[1]
    assert episode.info == {"number": 1}
    assert episode["image"].ravel().tolist() == [(i + 1) % 251 for i in range(2 * 16 * 16 * 3)]
    assert episode["wrench"].tolist() == [[1, 2], [3, 4], [5, 6]]
    assert episode.times("wrench").tolist() == [0, 5, 10]


def test_a_version_1_policy_gives_the_actions_that_it_gave():
    steps = vtdata.Steps(vtdata.open(STORED / "dataset-v1"))[:]
    actions = modules.load(STORED / "policy-v1")(steps)
    assert actions.flatten().tolist() == pytest.approx(
        [-0.403124, -0.086576, -0.533219, -0.07424], abs=1e-5
    )


def test_a_version_2_dataset_opens_whole_in_every_encoding():
    dataset = vtdata.open(STORED / "dataset-v2")
    assert list(dataset.encodings.values()) == ["zstd", "image", "image-bgr", "video"]
    assert dataset.schema["wrench"].names == ("fx", "fy")
    (episode,) = dataset
    assert episode["wrench"].tolist() == [[0, 1], [2, 3]]
    for name in dataset.encodings:
        colours = episode[name][:, 0, 0].ravel().tolist()
        assert colours == pytest.approx([200, 100, 0, 0, 100, 200], abs=3 * (name == "video"))
        assert episode.times(name).tolist() == [0, 7]


def test_a_version_1_encoder_still_reads_a_taxel_map_as_a_vector():
    encoder = modules.load(STORED / "touch-encoder-v1")
    tokens = encoder({"skin": torch.arange(24.0).reshape(2, 3, 2, 2)}).values
    assert tokens.flatten().tolist() == pytest.approx(
        [-0.073729, -0.218133, -0.130565, -0.163492], abs=1e-5
    )
