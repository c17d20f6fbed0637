"""Windows over encoded frames, subsets, splits and mixes."""

import pickle
import shutil
import tempfile
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vtdata
from vtdata import DataModule, Episode, InputError, Mix, Schema, Steps, Stream, Window, Writer
from vtdata.datamodule import Batches
from vtdata.manifest import Manifest
from vtdata.span import Span
from vtdata.stills import Spool
from vtdata.video import read_video

SCHEMA = Schema(
    {
        "camera": Stream("image", (4, 6, 3), "uint8"),
        "wrench": Stream("wrench", (2,)),
        "action": Stream("action", (2,)),
    }
)
times = st.lists(st.integers(0, 40), min_size=1, max_size=12, unique=True).map(sorted)


def write(path, clocks, first=0):
    """A reading's first two numbers are its episode and its place."""
    with Writer(path, SCHEMA, shard_bytes=12_000, encodings={"camera": "zstd"}) as writer:
        for e, own in enumerate(clocks, first):
            own = dict(zip(SCHEMA, map(np.array, own), strict=True))
            values = {
                name: np.array([np.resize((e, i), x.shape) for i in range(len(own[name]))], x.dtype)
                for name, x in SCHEMA.items()
            }
            writer.add(Episode(values, own))
    return vtdata.open(path)


def regular(path, episodes, steps=6, first=0):
    return write(path, [[range(steps)] * 3] * episodes, first)


@given(st.lists(st.tuples(times, times, times), min_size=1, max_size=4), st.booleans(), st.data())
def test_three_rates_equal_a_naive_loop(clocks, cache, data):
    chosen = data.draw(st.permutations(range(len(clocks))))[:3]
    expected = []
    for e in chosen:
        camera, wrench, actions = clocks[e]
        for step, now in enumerate(actions):
            seen = [[i for i, t in enumerate(clock) if t <= now] for clock in (camera, wrench)]
            if all(seen):
                past = [([None] * n + rows)[-n:] for rows, n in zip(seen, (2, 5), strict=True)]
                ahead = [i if i < len(actions) else None for i in range(step, step + 4)]
                windows = zip([*past, ahead], (0, 0, len(actions) - 1), strict=True)
                expected.append(
                    [
                        [[e, end if i is None else i, i is None] for i in rows]
                        for rows, end in windows
                    ]
                )
    with tempfile.TemporaryDirectory() as path:
        window = Window(history={"camera": 2, "wrench": 5}, horizon={"action": 4})
        batch = Steps(write(path, clocks).subset(chosen), window=window, cache=cache)[:]
    found = [torch.dstack([batch[x].flatten(2)[..., :2], batch["pad", x]]).tolist() for x in SCHEMA]
    assert list(map(list, zip(*found, strict=True))) == expected


def test_rows_that_share_a_time_stay_together(tmp_path):
    batch = Steps(write(tmp_path, [[[0, 5, 5, 9]] * 3]))[:]
    assert batch["wrench"][:, 1].tolist() == batch["action"][:, 1].tolist() == [0, 1, 2, 3]


def test_a_rate_can_set_the_steps(tmp_path):
    dataset = write(tmp_path, [[[0], np.array([100, 130, 210, 290, 400]) * 10**6, [0]]])
    assert Steps(dataset, streams=["wrench"], clock=10)[:]["wrench"][:, 1].tolist() == [0, 1, 3, 4]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"g": 12, "bf": 3}),
        ("a.avi", "mpeg4", {}),
        ("a.mkv", "libvpx-vp9", {"g": 9}),
    ],
)
def test_video_frames_in_any_order_are_those_that_playing_gives(
    tmp_path, film, name, codec, options
):
    played = film(tmp_path / name, 40, codec=codec, **options)
    frames, clock = read_video(Span.whole(tmp_path / name))
    schema = Schema({"camera": Stream("image", frames.frame_shape, "uint8")})
    with Writer(tmp_path / "set", schema, encodings={"camera": "video"}) as writer:
        writer.add(Episode({"camera": frames}, {"camera": clock}))
    dataset, order = vtdata.open(tmp_path / "set"), np.random.default_rng(0).integers(40, size=25)
    assert clock[3] == 300_000_000
    assert np.array_equal(dataset[0].stored["camera"][order], played[order])
    for cache in (True, False):
        assert np.array_equal(Steps(dataset, cache=cache)[order]["camera"], played[order])
    small = [
        Steps(dataset, image_size=(8, 16), cache=cache)[order]["camera"] for cache in (True, False)
    ]
    assert torch.equal(*small)
    assert np.abs(small[0][:, -1, -1].numpy() - played[order, -1, -1].astype(int)).max() <= 2


def test_the_cache_decodes_each_wanted_episode_once(tmp_path, monkeypatch):
    monkeypatch.setenv("VTDATA_CACHE", str(tmp_path / "cache"))
    dataset, decoded, decode = regular(tmp_path / "set", 4), [], vtdata.frames.Frames._decode
    monkeypatch.setattr(
        vtdata.frames.Frames, "_decode", lambda self: decoded.append(1) or decode(self)
    )
    for episodes, count in (([1], 1), ([1], 1), ([0, 1], 2), (None, 4)):
        steps = Steps(dataset, episodes)
        assert torch.equal(steps[:]["camera"][:, 0, 0, :2].float(), steps[:]["action"])
        assert len(decoded) == count
    assert torch.equal(pickle.loads(pickle.dumps(steps))[:]["camera"], steps[:]["camera"])


def test_with_no_room_for_a_cache_frames_are_still_right(tmp_path, monkeypatch):
    monkeypatch.setenv("VTDATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.warns(UserWarning, match="smaller image_size"):
        batch = Steps(regular(tmp_path / "set", 2))[:]
    assert torch.equal(batch["camera"][:, 0, 0, :2].float(), batch["action"])


def test_statistics_come_from_the_training_episodes_alone(tmp_path):
    data = DataModule(regular(tmp_path, 10).path, validation=0.3, seed=3)
    data.setup()
    (train,) = data.episodes
    held = set(data.held_out[:]["action"][:, 0].tolist())
    assert sorted([*train.numbers, *held]) == list(range(10))
    assert not held & set(data.sample(1000)["action"][:, 0].tolist())
    values = np.concatenate([episode["wrench"] for episode in train]).astype(float)
    expected = [values.mean(0), values.std(0), values.min(0), values.max(0)]
    np.testing.assert_allclose(train.statistics("wrench"), expected)


def test_a_mix_gives_each_dataset_exactly_its_share(tmp_path):
    parts = [Steps(regular(tmp_path / "a", 1)), Steps(regular(tmp_path / "b", 7, first=10))]
    mix = Mix(parts, weights=[3, 1])
    batch = torch.cat(list(Batches(mix, 8, seed=0)))
    drawn = Counter(map(tuple, batch["action"].tolist()))
    assert [drawn.pop((0, step)) for step in range(6)] == [6] * 6
    assert list(drawn.values()) == [1] * 12
    assert torch.equal(batch["camera"][:, 0, 0, :2].float(), batch["action"])
    assert mix[[7, 2, 47]]["action"].tolist() == [[10, 1], [0, 2], [16, 5]]
    with pytest.raises(InputError, match=r"'camera' of dataset 1 .* has shape \(2, 2, 3\)"):
        Mix([parts[0], Steps(parts[1].dataset, image_size=2)])


def test_the_data_module_mixes_subsets(tmp_path):
    paths = [regular(tmp_path / "a", 9).path, regular(tmp_path / "b", 9, first=10).path]
    data = DataModule(paths, validation=0.25, weights=[1, 4], episodes=4, transitions=False)
    data.setup()
    train, held = (set(x[:]["action"][:, 0].tolist()) for x in (data.train, data.held_out))
    assert (len(held), sorted([*train, *held])) == (2, [0, 1, 2, 3, 10, 11, 12, 13])
    assert (data.sample(100)["action"][:, 0] < 10).sum() == 20


@pytest.mark.parametrize(("ranks", "workers"), [(1, 3), (2, 0), (4, 2)])
def test_an_epoch_is_the_same_for_any_workers_and_ranks(tmp_path, ranks, workers):
    steps = Steps(regular(tmp_path, 7))
    shares = [list(Batches(steps, 8, 0, rank, ranks, workers)) for rank in range(ranks)]
    assert list(map(len, shares)) == [42 // 8] * ranks
    for whole, *parts in zip(Batches(steps, 8, 0), *shares, strict=True):
        assert sorted(whole["action"].tolist()) == sorted(torch.cat(parts)["action"].tolist())


def test_torchs_own_loader_reads_whole_batches(tmp_path):
    loader = torch.utils.data.DataLoader(Steps(regular(tmp_path, 2)), 4, collate_fn=lambda x: x)
    assert [batch["action"][0].tolist() for batch in loader] == [[0, 0], [0, 4], [1, 2]]


def test_a_mask_picks_steps(tmp_path):
    assert Steps(regular(tmp_path, 1))[np.arange(6) > 3]["action"][:, 1].tolist() == [4, 5]


@pytest.mark.parametrize(
    ("options", "rewards"),
    [
        ({"clock": 5}, [3, 12, 16]),
        ({"clock": 20}, [1, 0, 2, 0, 4, 0, 8, 0, 16]),
        ({"lead": 2}, [3, 6, 12, 24, 16]),
    ],
)
def test_off_their_clock_rewards_add_up_and_flags_are_kept(tmp_path, options, rewards):
    schema = Schema(
        {
            "action": Stream("action"),
            "reward": Stream("reward"),
            "done": Stream("flag", dtype="bool"),
        }
    )
    readings = {
        "action": np.zeros(5, "f4"),
        "reward": np.float32([1, 2, 4, 8, 16]),
        "done": np.arange(5) == 4,
    }
    with Writer(tmp_path, schema) as writer:
        writer.add(Episode(readings, dict.fromkeys(schema, np.arange(5) * 10**8)))
    after = Steps(vtdata.open(tmp_path), **options)[:]["next"]
    assert after["reward"][:, 0].tolist() == rewards
    assert after["done"][:, 0].tolist() == [reward >= 16 for reward in rewards]


def test_frames_that_were_trimmed_away_are_not_stored(tmp_path, film):
    played = film(tmp_path / "a.mp4", 40, g=5)
    video, _ = read_video(Span.whole(tmp_path / "a.mp4"))
    whole = {"video": video, "zstd": Spool().extend(played).frames()}
    schema = Schema(dict.fromkeys(whole, Stream("image", played.shape[1:], "uint8")))
    with Writer(tmp_path / "set", schema, encodings={name: name for name in whole}) as writer:
        writer.add(
            Episode({n: x[7:10] for n, x in whole.items()}, dict.fromkeys(whole, np.arange(3)))
        )
    (episode,) = vtdata.open(tmp_path / "set")
    for name, frames in whole.items():
        assert np.array_equal(episode[name], played[7:10])
        assert episode.stored[name].content.size < frames.content.size / 2


def test_a_fit_does_not_resume_on_another_split(tmp_path):
    before, after = (
        DataModule(regular(tmp_path / str(n), n).path, validation=0.3, seed=0) for n in (10, 12)
    )
    before.setup()
    after.setup()
    before.load_state_dict(before.state_dict())
    with pytest.raises(InputError, match="held out other episodes"):
        after.load_state_dict(before.state_dict())


def test_an_index_cannot_point_before_its_shard(tmp_path):
    regular(tmp_path, 1)
    manifest = Manifest.read(tmp_path)
    manifest.index[0, 1, 0] = -4096
    manifest.write(tmp_path)
    with pytest.raises(InputError, match="negative"):
        vtdata.open(tmp_path)


def test_what_models_learn_from_says_nothing_of_the_source_files(tmp_path, imported):
    (tmp_path / "patient_42.csv").write_text("t,f\n0.0,1\n0.1,2\n")
    assert Steps(imported("table", tmp_path / "patient_42.csv")).provenance == {"format": "table"}
