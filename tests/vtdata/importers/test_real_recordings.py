"""Other people's files, against the counts and sums that come with them."""

import json

import av
import numpy as np
import pytest

from vtdata.health import describe


def total(dataset, name):
    return sum(episode[name].sum(dtype=np.float64) for episode in dataset)


def truth(folder):
    return json.loads((folder / "TRUTH.json").read_text())


@pytest.mark.parametrize(
    ("format", "source", "episodes", "stream", "readings", "expected"),
    [
        ("table", "csv_kul_peg", 12, "jr3_sensor_0_wrench_filter_0", 25503, 19831.574),
        ("table", "csv_ur_rtde", 1, "actual_tcp_force", 256, 57.06602),
        ("lerobot", "lerobot_v20_gr00t", 5, "action", 2096, -17347.79654),
        ("lerobot", "lerobot_v30_pusht", 20, "action", 3526, 2168740.0),
        ("hdf5", "robomimic_isaaclab/dataset.hdf5", 10, "actions", 2163, -178.06844),
        (
            "hdf5",
            "robomimic_isaaclab/generated_dataset_small.hdf5",
            10,
            "actions",
            2328,
            -117.96937,
        ),
        (
            "rosbag",
            "ros1_baxter_zero_wrench",
            1,
            "robot_limb_right_endpoint_state_pose_position",
            2889,
            -2103.05295,
        ),
        ("rosbag", "ros2_db3_pose_imu", 1, "pose_pose_position", 1565, 7824.76447),
        ("zarr", "zarr_pusht_lowdim", 206, "action", 25650, 13395167.0),
    ],
)
def test_counts_and_sums(shared, imported, format, source, episodes, stream, readings, expected):
    dataset = imported(format, shared / source)
    assert (len(dataset), dataset.counts(stream).sum()) == (episodes, readings)
    assert total(dataset, stream) == pytest.approx(expected, abs=1e-3)


def test_every_column_of_the_ur_log_comes_in(shared, imported):
    dataset = imported("table", shared / "csv_ur_rtde")
    assert sum(np.prod(stream.shape) for stream in dataset.schema.values()) == 119 - 1
    assert dataset.schema["actual_tcp_force"].kind == "wrench"
    assert dataset[0].times("actual_q")[0] == 4_029_539_000_000


def test_every_column_of_gr00t_and_its_missing_camera(shared, imported):
    dataset = imported("lerobot", shared / "lerobot_v20_gr00t")
    columns = truth(shared / "lerobot_v20_gr00t")["columns"]
    times = sum(episode.times("action").sum() for episode in dataset)
    assert times / 1e9 == pytest.approx(columns.pop("timestamp")["sum"], abs=1e-3)
    for name, column in columns.items():
        assert total(dataset, name.replace(".", "_")) == pytest.approx(column["sum"], abs=1e-3)
    assert dataset.counts("observation_images_ego_view").tolist() == [416, 470, 470, 412, 328]
    assert "no video files" in dataset.provenance["left_out"]["observation.images.egoview"]


def test_episodes_cut_from_one_video_have_its_frames(shared, imported):
    source = shared / "lerobot_v30_pusht"
    with av.open(next(source.glob("videos/*/*/*.mp4"))) as container:
        whole = container.decode(video=0)
        for episode in imported("lerobot", source).subset(slice(4)):
            for frame in episode["observation_image"]:
                assert np.array_equal(frame, next(whole).to_ndarray(format="rgb24"))


def test_baxters_headers_time_its_readings_and_its_wrench_is_dead(shared, imported):
    dataset = imported("rosbag", shared / "ros1_baxter_zero_wrench")
    wrench = "robot_limb_right_endpoint_state_wrench"
    assert dataset[0].times(wrench)[0] == 1_530_914_000_000
    assert np.diff(dataset[0].times(wrench)).min() > 0
    assert (wrench, "dead") in [(x["stream"], x["fault"]) for x in describe(dataset)["findings"]]


def test_the_talkers_twenty_messages(shared, imported):
    (episode,) = imported("rosbag", shared / "ros2_mcap_talker")
    assert len(episode["rosout_level"]) == len(episode.info["text"]["/topic/data"]) == 10
