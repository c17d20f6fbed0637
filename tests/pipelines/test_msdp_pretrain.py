import json

import numpy as np
import pytest
import torch

import modules
import vtdata
from modules.msdp import MaskedPretraining
from vtdata import Episode, InputError, Schema, Stream, Window

SCHEMA = Schema(
    {
        "gel": Stream("touch", (30, 40, 3), "uint8", rate=10),
        "wrench": Stream("wrench", (2,), "float64", rate=200),
        "height": Stream("state", rate=100),
        "command": Stream("action", (3,), rate=100),
        "counter": Stream("other", dtype="int64", rate=100),
    }
)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Five episodes of a second. The height counts its readings, and one wrench is NaN."""
    path, rng = tmp_path_factory.mktemp("recordings"), np.random.default_rng(0)
    with vtdata.Writer(path, SCHEMA, encodings={"gel": "zstd"}) as writer:
        for _ in range(5):
            readings = {
                name: (9 * rng.random((int(x.rate), *x.shape))).astype(x.dtype)
                for name, x in SCHEMA.items()
            }
            readings["height"], readings["wrench"][100, 1] = np.arange(100, dtype="f4"), np.nan
            clocks = {name: np.arange(len(x)) * 10**9 // len(x) for name, x in readings.items()}
            writer.add(Episode(readings, clocks))
    return path


def test_a_fast_clock_looks_further_ahead_and_sees_all_readings_between(recordings):
    data = vtdata.DataModule(recordings, validation=0, episodes=1, max_rate=20, skip_nan=True)
    data.setup()
    assert data.train.window == Window({"wrench": 10, "height": 5}, {"command": 5})
    batch = data.train[:]
    assert (batch["next", "height"][:-1, -1] - batch["height"][:-1, -1] == 5).all()
    # The NaN at 0.5 s is in the windows of steps 50 to 54, which are the next of 45 to 49.
    assert batch["height"][:, -1].tolist() == [*range(45), *range(55, 96)]


def test_a_stream_of_nothing_but_nan_is_named(recordings):
    with pytest.raises(InputError, match="every step of 'wrench' holds NaN"):
        window = Window(horizon={"wrench": 150})
        vtdata.Steps(vtdata.open(recordings), window=window, clock=1, skip_nan=True)


def test_it_pretrains_on_any_streams_and_scores_held_out_episodes(recordings, tmp_path, run):
    ran = run("msdp_pretrain", tmp_path, f"data={recordings}", "scale=smoke")
    assert ran == ["pretrain", "encoder", "evaluate"]
    encoder = modules.load(tmp_path / "encoder")
    assert encoder.shapes == {"gel": (64, 64, 3), "wrench": (10, 2), "height": (5,)}
    assert len(encoder({"gel": np.zeros((1, 64, 64, 3), np.uint8)}).streams) == 16

    scores = json.loads((tmp_path / "metrics.json").read_text())["evaluate"]
    spread = float(encoder.normaliser.scales[2].spread)
    assert scores["steps"] == 86
    assert scores["height_persistence_error"] == pytest.approx(
        np.mean(np.square([5] * 85 + [4])) / spread**2, 1e-4
    )
    assert 0 < scores["height_error"] != scores["height_persistence_error"]


def test_a_residual_starts_from_the_latest_reading_only_where_that_is_visible(recordings):
    data = vtdata.DataModule(recordings, streams=["wrench", "height"], max_rate=20, skip_nan=True)
    data.setup()
    model = MaskedPretraining(residual=True)
    model.meet(data)
    torch.nn.init.zeros_(model.decoder.heads[1].weight)
    torch.nn.init.zeros_(model.decoder.heads[1].bias)
    batch = data.train[[20, 20]]
    predicted = model.predict(dict(batch.select("wrench", "height")), torch.tensor([[1], [0]]))
    latest = model.encoder.normalise(batch)["height"][0, -1].item()
    assert predicted["height"].tolist() == [[latest] * 5, [0] * 5]
