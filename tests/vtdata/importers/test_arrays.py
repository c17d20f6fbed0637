"""HDF5 and Zarr."""

import io
import json
import pickle
import shutil
import tracemalloc

import h5py
import numpy as np
import pytest
import zarr
from PIL import Image

import vtdata
from vtdata import InputError

RNG = np.random.default_rng(0)
FRAMES = RNG.integers(0, 256, (7, 20, 24, 3), np.uint8)
ACTIONS = RNG.random((7, 2), np.float32)


class Bomb:
    """Unpickling it leaves a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def encoded(frame, format):
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, format)
    return buffer.getvalue()


def test_robomimic(tmp_path, imported):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["secret"] = np.ones(7)
    with h5py.File(tmp_path / "demos.hdf5", "w") as file:
        for number in (10, 2):
            demo = file.create_group(f"data/demo_{number}")
            demo["actions"], demo["states"] = ACTIONS + number, np.ones((7, number))
            demo["rewards"], demo["dones"] = np.zeros(7), np.zeros(7, int)
            demo.create_dataset("obs/agentview_image", data=FRAMES, compression="gzip")
            demo["obs/depth"], demo["next_obs/agentview_image"] = (
                np.ones((7, 48, 48), ">f4"),
                FRAMES,
            )
            demo["extra"] = np.void(pickle.dumps(Bomb(tmp_path / "exploded")))
            demo["linked"] = h5py.ExternalLink(tmp_path / "other.h5", "secret")
            demo.attrs["model_file"] = "<mujoco/>"
        file["data"].attrs.update(
            total=99, env_args=json.dumps({"env_kwargs": {"control_freq": 20}})
        )
        file["mask/valid"] = [b"demo_10"]
    dataset = imported("hdf5", tmp_path / "demos.hdf5")
    first, second = dataset
    assert np.array_equal(second["actions"], ACTIONS + 10)
    assert np.array_equal(first["obs_agentview_image"], FRAMES)
    assert first["obs_depth"].sum() == 7 * 48 * 48
    assert (first["states"].shape, second["states_2"].shape) == ((7, 2), (7, 10))
    assert first.times("actions")[1] == 50_000_000
    assert (second.info["masks"], second.info["model_file"]) == (["valid"], "<mujoco/>")
    assert list(dataset.schema.sensors) == ["obs_agentview_image", "obs_depth"]
    assert list(dataset.provenance["left_out"]) == ["linked", "extra"]
    assert "claims 99 steps, but holds 14" in dataset.provenance["remarks"]["demos.hdf5"]
    assert not (tmp_path / "exploded").exists()
    assert len(vtdata.Steps(dataset)) == 14


def test_raw_robosuite_observes_its_states(tmp_path, imported):
    with h5py.File(tmp_path / "demo.hdf5", "w") as file:
        file["data/demo_1/states"], file["data/demo_1/actions"] = np.ones((8, 5)), ACTIONS
        file["data"].attrs["env_info"] = json.dumps({"control_freq": 20})
    steps = vtdata.Steps(imported("hdf5", tmp_path / "demo.hdf5"), transitions=True)
    assert steps[:]["next", "states"].shape == (7, 5)


def test_alohas_padded_jpegs_stay_jpegs_and_read_as_rgb(tmp_path, imported):
    red = np.full((20, 24, 3), (250, 10, 10), np.uint8)
    jpeg = np.frombuffer(encoded(red[..., ::-1], "JPEG"), np.uint8)  # as OpenCV writes RGB
    (tmp_path / "in").mkdir()
    for number in range(2):
        with h5py.File(tmp_path / f"in/episode_{number}.hdf5", "w") as file:
            file.attrs.update(sim=False, compress=True)
            file["action"] = file["observations/qpos"] = ACTIONS
            file["observations/images/cam_high"] = np.tile(np.pad(jpeg, (0, 9 + number)), (7, 1))
            file["compress_len"] = np.full((1, 7), len(jpeg))
    dataset = imported("hdf5", tmp_path / "in")
    episode = dataset[1]
    assert np.abs(episode["observations_images_cam_high"].astype(int) - red).max() < 4
    assert episode.stored["observations_images_cam_high"].content.size == 7 * len(jpeg)
    assert dataset.schema["action"].rate == 50


def test_each_array_takes_the_times_beside_it(tmp_path, imported):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["action"], file["timestamp"] = ACTIONS, np.arange(7) / 10
        file["ft/wrench"], file["ft/timestamp"] = np.ones((70, 6)), np.arange(70) / 100
        file["cam/rgb"], file["cam/timestamp"] = FRAMES, np.arange(7) / 10 + 0.03
        file["intrinsics"] = np.eye(3)
    dataset = imported("hdf5", tmp_path / "a.h5")
    seconds = {name: times[1] / 1e9 for name, times in dataset[0].clocks.items()}
    assert seconds == {"action": 0.1, "cam_rgb": 0.13, "ft_wrench": 0.01, "intrinsics": 0}
    assert dataset.schema["intrinsics"].kind == "other"


@pytest.mark.parametrize("names", [("episodes/0", "episodes/1"), ("data/cup", "data/demo_1_retry")])
def test_episodes_of_any_name_observe_only_their_observations(tmp_path, imported, names):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in names:
            for key in ("actions", "obs/q", "wrench", "object_pose", "datagen_info/target_force"):
                file[f"{name}/{key}"] = ACTIONS
    dataset = imported("hdf5", tmp_path / "a.h5")
    assert (len(dataset), list(dataset.schema.sensors)) == (2, ["obs_q", "wrench"])


def test_the_rate_of_steps_is_not_that_of_a_faster_array(tmp_path, imported):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["action"], file["wrench"], file.attrs["fps"] = ACTIONS, np.ones((70, 6)), 10
        file["robot_time"] = 1_700_000_000_000 + 100 * np.arange(7)
    dataset = imported("hdf5", tmp_path / "a.h5")
    assert dataset[0].times("action")[1] == 1_700_000_000_100_000_000
    assert "rates.wrench=HZ" in dataset.provenance["remarks"]["wrench"]
    with pytest.raises(InputError, match="no times called clock"):
        imported("hdf5", tmp_path / "a.h5", time="clock")


def test_an_array_with_no_times_of_its_own_does_not_take_a_cameras(tmp_path, imported):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["actions"], file["times/robot"] = ACTIONS, np.arange(7) / 10
        file["wrist"], file["times/cam"] = FRAMES, np.arange(7) / 10 + 0.03
    dataset = imported("hdf5", tmp_path / "a.h5")
    assert (dataset[0].times("actions")[0], dataset[0].times("wrist")[0]) == (0, 30_000_000)
    assert "times/robot" in dataset.provenance["remarks"]["actions"]


@pytest.mark.parametrize(("name", "marks"), [("episode_ends", [3, 7]), ("terminals", [0, 1, 0, 1])])
def test_episodes_laid_end_to_end_are_not_taken_for_one(tmp_path, imported, name, marks):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["action"], file[name] = ACTIONS, marks
    with pytest.raises(InputError, match="several episodes"):
        imported("hdf5", tmp_path / "a.h5")


def test_a_cut_hdf5_file_is_named(tmp_path, imported):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["action"] = FRAMES
    (tmp_path / "a.h5").write_bytes((tmp_path / "a.h5").read_bytes()[:3000])
    with pytest.raises(InputError, match=r"a\.h5 cannot be read.*truncated"):
        imported("hdf5", tmp_path / "a.h5")


def test_memory_does_not_grow_with_an_episodes_frames(tmp_path, imported):
    peaks = []
    for count in (100, 1000):
        with h5py.File(tmp_path / f"{count}.h5", "w") as file:
            file["camera"] = RNG.integers(0, 256, (count, 128, 128, 3), np.uint8)
        tracemalloc.start()
        imported("hdf5", tmp_path / f"{count}.h5")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0] < 1000 * 128 * 128 * 3


def replay_buffer(path, version=2, ends=(3, 7), **arrays):
    root = zarr.open_group(path, mode="w", zarr_format=version)
    for name, values in {"action": ACTIONS, **arrays}.items():
        root.create_array(f"data/{name}", data=values, chunks=(2, *values.shape[1:]))
    root.create_array("meta/episode_ends", data=np.array(ends))
    return path


@pytest.mark.parametrize(("version", "zipped"), [(2, False), (2, True), (3, False)])
def test_a_replay_buffer(tmp_path, imported, version, zipped):
    arrays = {"img": FRAMES.astype(np.float32), "left_robot_tcp_wrench": np.ones((7, 6))}
    source = replay_buffer(tmp_path / "in/demos.zarr", version, **arrays)
    if zipped:
        source = shutil.make_archive(tmp_path / "demos.zarr", "zip", tmp_path / "in")
    dataset = imported("zarr", source, rate=10)
    assert [stream.kind for stream in dataset.schema.values()] == ["action", "image", "wrench"]
    np.testing.assert_array_equal(dataset[1]["action"], ACTIONS[3:], strict=True)
    np.testing.assert_array_equal(dataset[1]["img"], arrays["img"][3:], strict=True)
    assert not dataset.provenance["remarks"]


def test_videos_beside_a_replay_buffer_keep_their_own_rate(tmp_path, imported, film):
    replay_buffer(tmp_path / "in/replay_buffer.zarr", timestamp=1.7e9 + np.arange(7) / 10)
    frames = [film(tmp_path / f"in/videos/{i}/1.mp4", 9 + 3 * i, 30, first=i) for i in range(2)]
    episode = imported("zarr", tmp_path / "in")[1]
    assert np.array_equal(episode["camera_1"], frames[1])
    assert episode.times("camera_1")[3] == episode.times("action")[1] == 1_700_000_000_400_000_000


def test_a_pickle_codec_is_never_run_and_image_chunks_stay_encoded(tmp_path, imported):
    source = replay_buffer(tmp_path / "a.zarr", trap=np.ones(7), img=FRAMES)
    for name, change in (
        ("trap", {"compressor": {"id": "pickle"}}),
        ("img", {"compressor": {"id": "imagecodecs_jpeg2k"}, "chunks": [1, 20, 24, 3]}),
    ):
        header = source / f"data/{name}/.zarray"
        header.write_text(json.dumps(json.loads(header.read_text()) | change))
    (source / "data/trap/0").write_bytes(pickle.dumps(Bomb(tmp_path / "exploded")))
    for i, frame in enumerate(FRAMES):
        (source / f"data/img/{i}.0.0.0").write_bytes(encoded(frame, "JPEG2000"))
    dataset = imported("zarr", source)
    assert "pickle" in dataset.provenance["left_out"]["data/trap"]
    assert not (tmp_path / "exploded").exists()
    assert dataset.encodings == {"img": "image"}
    assert np.array_equal(dataset[1]["img"], FRAMES[3:])


def test_a_faster_array_is_not_cut_at_the_ends_of_steps(tmp_path, imported):
    dataset = imported("zarr", replay_buffer(tmp_path / "a.zarr", wrench=np.ones((21, 6))))
    assert list(dataset.schema) == ["action"]
    assert "21 rows" in dataset.provenance["left_out"]["data/wrench"]


def test_a_damaged_chunk_of_frames_is_named(tmp_path, imported):
    source = replay_buffer(tmp_path / "a.zarr", img=FRAMES)
    (source / "data/img/3.0.0.0").write_bytes(b"damaged" * 4)
    with pytest.raises(InputError, match=r"a\.zarr.*img: a chunk cannot be read"):
        imported("zarr", source)


def test_a_damaged_hdf5_group_is_named(tmp_path, imported):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data/demo_0/action"] = ACTIONS
    (tmp_path / "a.h5").write_bytes((tmp_path / "a.h5").read_bytes().replace(b"SNOD", b"????"))
    with pytest.raises(InputError, match=r"a\.h5 cannot be read"):
        imported("hdf5", tmp_path / "a.h5")


def test_faults_of_a_replay_buffer_are_named(tmp_path, imported):
    with pytest.raises(InputError, match=r"a\.zarr: data/action has 7 rows, but .* reaches 9"):
        imported("zarr", replay_buffer(tmp_path / "a.zarr", ends=(3, 9)))
    source = replay_buffer(tmp_path / "b.zarr", ends=(3, 3, 6))
    (source / "data/action/1.0").unlink()
    notes = imported("zarr", source).provenance
    assert list(notes["left_out"]) == ["the last 1 rows of data/action", "b.zarr:1"]
    assert "1 of 4 chunks are not stored" in notes["remarks"]["data/action"]
    (source / "data/action/0.0").write_bytes(b"damaged" * 4)
    with pytest.raises(InputError, match=r"b\.zarr: data/action: a chunk cannot be read"):
        imported("zarr", source)
