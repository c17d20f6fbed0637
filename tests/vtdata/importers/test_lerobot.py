import io
import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import vtdata
from pipelines.__main__ import main
from vtdata import Episode, InputError, Schema, Stream

CAMERA = "observation.images.top"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.table(content), path)
    else:
        path.write_text("\n".join(map(json.dumps, content)) + "\n", "utf-8-sig", newline="\r\n")


def rows(episodes):
    """`episodes` maps numbers to lengths."""
    numbers = np.repeat(list(episodes), list(episodes.values()))
    steps = np.concatenate([np.arange(n) for n in episodes.values()])
    return {
        "action": np.column_stack([numbers, steps]).astype(float).tolist(),
        "timestamp": np.float32(steps / 10),
        "episode_index": numbers,
        "task_index": numbers * 0,
    }


def describe(folder, version, video_path):
    features = {CAMERA: {"dtype": "video"}, "action": {"names": {"motors": ["pan", "lift"]}}}
    info = {"codebase_version": version, "fps": 10, "total_episodes": 50, "features": features}
    write(folder / "meta/info.json", [info | {"video_path": video_path}])


def test_version_2_with_gaps_stale_totals_and_a_lost_video(tmp_path, imported, film):
    source = tmp_path / "in"
    describe(source, "v2.1", "videos/{video_key}/episode_{episode_index:06d}.mp4")
    write(source / "meta/tasks.jsonl", [{"task_index": 0, "task": "wipe"}])
    write(source / "meta/episodes.jsonl", [{"episode_index": i, "length": 1} for i in range(4)])
    png = io.BytesIO()
    Image.new("RGB", (5, 4), (1, 2, 3)).save(png, "PNG")
    for number in (0, 3):
        more = {"gel": [{"bytes": png.getvalue(), "path": None}] * 4, "blob": [pickle.dumps(1)] * 4}
        write(source / f"data/chunk-000/episode_{number:06d}.parquet", rows({number: 4}) | more)
    frames = film(source / f"videos/{CAMERA}/episode_000003.mp4", 4)

    dataset = imported("lerobot", source)
    episode, notes = dataset[1], dataset.provenance
    assert episode["action"].tolist() == [[3, i] for i in range(4)]
    assert dataset.schema["action"].names == ("pan", "lift")
    assert episode.times("action").tolist() == [0, 10**8, 2 * 10**8, 3 * 10**8]
    assert episode.info["tasks"] == ["wipe"]
    assert episode["gel"][0, 0, 0].tolist() == [1, 2, 3]
    assert np.array_equal(episode["observation_images_top"], frames)
    assert list(notes["left_out"]) == ["blob", "episode 1", "episode 2"]
    assert notes["remarks"][CAMERA] == "it has no video in episodes 0"
    assert "total_episodes is 50, but there are 2" in notes["remarks"]["meta/info.json"]
    with pytest.warns(UserWarning, match="1 of 2 episodes .* lack one of observation_images_top"):
        assert len(vtdata.Steps(dataset)) == 4


@pytest.mark.parametrize(
    ("codec", "options"), [("libx264", {"g": 8, "bf": 3}), ("libx265", {"g": 8}), ("mpeg4", {})]
)
def test_version_3_is_cut_between_key_frames_without_recoding(
    tmp_path, imported, film, codec, options
):
    source, lengths = tmp_path / "in", {0: 11, 1: 3, 2: 16}
    describe(source, "v3.0", "videos/{video_key}/file-{file_index:03d}.mp4")
    write(source / "data/chunk-000/file-000.parquet", rows(lengths))
    ends = np.cumsum([0, *lengths.values()]) / 10
    video = {"file_index": [0] * 3, "from_timestamp": ends[:-1], "to_timestamp": ends[1:]}
    episodes = {"episode_index": [0, 1, 2]} | {f"videos/{CAMERA}/{k}": x for k, x in video.items()}
    write(source / "meta/episodes/chunk-000/file-000.parquet", episodes)
    frames = film(source / f"videos/{CAMERA}/file-000.mp4", 30, codec=codec, **options)
    cut = [episode["observation_images_top"] for episode in imported("lerobot", source)]
    assert list(map(len, cut)) == list(lengths.values())
    assert np.array_equal(np.concatenate(cut), frames)


def test_what_the_description_and_the_files_disagree_on_is_listed(tmp_path, imported, film):
    describe(tmp_path / "in", "v2.1", "videos/chunk-000/{video_key}/{episode_index}.mp4")
    write(tmp_path / "in/data/episode_0.parquet", {"timestamp": [0, 0.1], "q": [1, 2]})
    for camera in (CAMERA, "gel"):
        film(tmp_path / f"in/videos/chunk-000/{camera}/0.mp4", 5)
    notes = imported("lerobot", tmp_path / "in").provenance
    assert list(notes["left_out"]) == ["action", "gel"]
    assert notes["remarks"][CAMERA] == "episode 0 has 5 frames for 2 rows"


def test_a_video_path_cannot_lead_out_of_the_dataset(tmp_path, imported, film):
    film(tmp_path / "private.mp4", 4)
    describe(tmp_path / "in", "v2.0", "../private.mp4")
    write(tmp_path / "in/data/episode_0.parquet", rows({0: 4}))
    with pytest.raises(InputError, match="lies outside"):
        imported("lerobot", tmp_path / "in")


def test_an_export_holds_the_latest_readings_and_says_so(tmp_path, imported, capsys):
    schema = Schema(
        {
            "gel": Stream("touch", (16, 16, 3), "uint8", rate=5),
            "wrench": Stream("wrench", (2,), rate=100),
            "joints": Stream("state", (2,), rate=10),
            "grip": Stream("state", rate=10),
            "command": Stream("action", (2,), rate=10),
        }
    )
    with vtdata.Writer(tmp_path / "set", schema) as writer:
        counts = {name: int(stream.rate) for name, stream in schema.items()}
        values = {
            name: np.add.outer(np.arange(n) * 2, np.zeros(schema[name].shape)).astype(
                schema[name].dtype
            )
            for name, n in counts.items()
        }
        clocks = {name: np.arange(n) * 10**9 // n for name, n in counts.items()}
        for task in ("wipe", "plug"):
            writer.add(Episode(values, clocks, {"task": task}))
    assert main(["export", "lerobot", str(tmp_path / "set"), str(tmp_path / "out")]) == 0
    for text in (capsys.readouterr().out, (tmp_path / "out/README.md").read_text()):
        assert "`wrench` keeps 20 of its 200 readings" in text

    episode = imported("lerobot", tmp_path / "out")[1]
    assert episode.info["tasks"] == ["plug"]
    assert episode["observation_wrench"][:, 0].tolist() == list(range(0, 200, 20))
    assert episode["observation_state"].shape == (10, 3)
    assert np.array_equal(episode["action"], values["command"])
    assert np.abs(episode["observation_images_gel"][:, 0, 0, 0] - np.arange(10) // 2 * 2).max() <= 2
    statistics = json.loads((tmp_path / "out/meta/stats.json").read_text())
    assert statistics["observation.wrench"]["mean"] == [90, 90]
