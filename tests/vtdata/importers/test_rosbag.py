import io
import sqlite3

import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from vtdata import InputError

START = 1_700_000_000 * 10**9
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)
FINGER = "std_msgs/Header header\ngeometry_msgs/Wrench[] pads\nfloat32[] taxels\nuint64 serial"


class Bag:
    def __init__(self, path, kind):
        self.ros1 = kind == "bag"
        self.store = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.LATEST)
        self.store.register(get_types_from_msg(FINGER, "lab_msgs/msg/Finger"))
        self.path, self.connections = path.with_suffix(".bag") if self.ros1 else path, {}
        plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        self.writer = (
            rosbag1.Writer(self.path)
            if self.ros1
            else rosbag2.Writer(path, version=9, storage_plugin=plugin)
        )
        self.writer.open()

    def make(self, kind, *values):
        return self.store.types[kind.replace("/", "/msg/")](*values)

    def wrench(self, *values):
        vectors = (self.make("geometry_msgs/Vector3", *x) for x in (values[:3], values[3:]))
        return self.make("geometry_msgs/Wrench", *vectors)

    def add(self, topic, kind, stamp, logged, *values):
        time = self.make("builtin_interfaces/Time", *divmod(stamp, 10**9))
        message = self.make(
            kind, self.make("std_msgs/Header", *[0] * self.ros1, time, "tool"), *values
        )
        kind = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        pack = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        self.writer.write(self.connections[topic], logged, pack(message, kind))


def record(path, kind):
    bag, nothing, png = Bag(path, kind), np.zeros(0), io.BytesIO()
    Image.fromarray(PIXELS).save(png, "PNG")
    padded_bgr = np.pad(PIXELS[..., ::-1].reshape(6, 15), [(0, 0), (0, 1)]).ravel()
    depth = np.full(30, 258, ">u2").view(np.uint8)
    for i in range(4):
        at = (START + i * 10**7, START + i * 10**7 + 5000)
        bag.add("/ft", "geometry_msgs/WrenchStamped", *at, bag.wrench(i, 1, 2, 3, 4, 5))
        names, angles = (["a", "b"], [1.0, 2.0]) if i % 2 == 0 else (["b", "a"], [2.0, 1.0])
        bag.add("/joints", "sensor_msgs/JointState", *at, names, np.array(angles), nothing, nothing)
        bag.add("/joints", "sensor_msgs/JointState", *at, ["grip"], np.ones(1), nothing, nothing)
        bag.add("/cam", "sensor_msgs/Image", *at, 6, 5, "bgr8", 0, 16, padded_bgr)
        bag.add("/depth", "sensor_msgs/Image", *at, 6, 5, "16UC1", 1, 10, depth)
        bag.add(
            "/gel", "sensor_msgs/CompressedImage", *at, "png", np.frombuffer(png.getvalue(), "u1")
        )
        pads = [bag.wrench(*range(6)), bag.wrench(*range(6, 12))]
        since_boot = 10**9 + i
        bag.add(
            "/finger", "lab_msgs/Finger", since_boot, at[1], pads, np.ones(i + 1, "f4"), 2**63 + 1
        )
    bag.writer.close()
    return bag.path


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
def test_nested_messages_and_images(tmp_path, imported, kind):
    dataset = imported("rosbag", record(tmp_path / "demo", kind))
    (episode,) = dataset
    assert episode["ft_wrench"].tolist() == [[i, 1, 2, 3, 4, 5] for i in range(4)]
    assert dataset.schema["ft_wrench"].kind == "wrench"
    assert episode.times("ft_wrench").tolist() == [START + i * 10**7 for i in range(4)]
    assert episode["joints_position"].tolist() == [[1, 2]] * 4
    assert dataset.schema["joints_position"].names == ("a", "b")
    assert episode["joints_grip_position"].tolist() == [[1]] * 4
    assert np.array_equal(episode["cam"][3], PIXELS)
    assert np.array_equal(episode["gel"][3], PIXELS)
    assert (episode["depth"] == 258).all()
    assert episode["finger_pads_1_wrench"][0].tolist() == [6, 7, 8, 9, 10, 11]
    assert episode["finger_serial"][0] == 2**63 + 1
    assert episode.times("finger_serial")[0] == START + 5000  # its own clock began at boot
    assert list(dataset.provenance["left_out"]) == ["/finger/taxels"]


def test_each_bag_in_a_folder_is_an_episode_and_a_cut_one_is_named(tmp_path, imported):
    (tmp_path / "in").mkdir()
    paths = [record(tmp_path / f"in/demo_{i}", "bag") for i in range(2)]
    assert len(imported("rosbag", tmp_path / "in")) == 2
    paths[1].write_bytes(paths[1].read_bytes()[:6000])
    with pytest.raises(InputError, match=r"demo_1\.bag cannot be read"):
        imported("rosbag", tmp_path / "in")


def test_a_type_that_an_old_bag_does_not_define_can_be_given(tmp_path, imported):
    folder = record(tmp_path / "demo", "db3")
    with sqlite3.connect(next(folder.glob("*.db3"))) as database:
        database.execute("DELETE FROM message_definitions")
    assert "does not define" in imported("rosbag", folder).provenance["left_out"]["/finger"]
    (folder / "lab_msgs/msg").mkdir(parents=True)
    (folder / "lab_msgs/msg/Finger.msg").write_text(FINGER)
    assert "finger_serial" in imported("rosbag", folder).schema


def test_joints_are_named_alike_whoever_publishes_first(tmp_path, imported):
    (tmp_path / "in").mkdir()
    for number, order in enumerate([(["a", "b"], ["grip"]), (["grip"], ["b", "a"])]):
        bag = Bag(tmp_path / f"in/{number}", "bag")
        for names in order:
            angles = np.array([len(x) + (x == "b") for x in names], float)
            bag.add("/joints", "sensor_msgs/JointState", START, START, names, *[angles] * 3)
        bag.writer.close()
    for episode in imported("rosbag", tmp_path / "in"):
        assert episode["joints_position"].tolist() == [[1, 2]]
        assert episode["joints_grip_position"].tolist() == [[4]]


def test_sensors_whose_headers_disagree_share_the_bags_clock(tmp_path, imported):
    bag = Bag(tmp_path / "demo", "bag")
    for i in range(1, 6):
        for topic, stamp in (("/left", START + i), ("/right", i), ("/stale", START + i // 3 * 3)):
            bag.add(topic, "geometry_msgs/WrenchStamped", stamp, START + i, bag.wrench(*range(6)))
    bag.writer.close()
    (episode,) = imported("rosbag", bag.path)
    for name in ("left_wrench", "right_wrench", "stale_wrench"):
        assert episode.times(name).tolist() == [START + i for i in range(1, 6)]


def test_one_topic_or_frame_that_cannot_be_read_does_not_cost_the_bag(tmp_path, imported):
    bag = Bag(tmp_path / "demo", "mcap")
    for i, size in enumerate((90, 10, 90)):
        pixels = PIXELS.ravel()[:size]
        bag.add("/cam", "sensor_msgs/Image", START + i, START + i, 6, 5, "rgb8", 0, 15, pixels)
    for topic, definition in (("/service", "int64 a\n---\nint64 b"), ("/changed", "float64[9] a")):
        kind, digest = f"lab_msgs/msg{topic.title()}", "RIHS01_" + "0" * 64
        connection = bag.writer.add_connection(topic, kind, msgdef=definition, rihs01=digest)
        bag.writer.write(connection, START, b"\0\1\0\0" + bytes(8))
    bag.writer.close()
    dataset = imported("rosbag", bag.path)
    assert dataset[0].times("cam").tolist() == [START, START + 2]
    assert set(dataset.provenance["left_out"]) == {"/cam", "/service", "/changed"}


def test_a_skins_taxels_are_one_array(tmp_path, imported):
    bag, taxels = Bag(tmp_path / "demo", "mcap"), np.arange(300.0).reshape(100, 3)
    skin = "std_msgs/Header header\ngeometry_msgs/Vector3[] taxels"
    bag.store.register(get_types_from_msg(skin, "lab_msgs/msg/Skin"))
    for i in range(2):
        items = [bag.make("geometry_msgs/Vector3", *x) for x in taxels + i]
        bag.add("/skin", "lab_msgs/Skin", START + i, START + i, items)
    bag.writer.close()
    dataset = imported("rosbag", bag.path)
    assert np.array_equal(dataset[0]["skin_taxels"], [taxels, taxels + 1])
    assert list(dataset.schema.of_kind("touch")) == ["skin_taxels"]


def test_a_type_may_be_defined_in_idl(tmp_path, imported):
    bag = Bag(tmp_path / "demo", "mcap")
    idl = (
        "=" * 80 + "\nIDL: lab/msg/Load\nmodule lab { module msg { struct Load { double n; }; }; };"
    )
    digest = "RIHS01_" + "0" * 64
    connection = bag.writer.add_connection("/load", "lab/msg/Load", msgdef=idl, rihs01=digest)
    bag.writer.write(connection, START, b"\0\1\0\0" + np.float64(2.5).tobytes())
    bag.writer.close()
    assert imported("rosbag", bag.path)[0]["load_n"].tolist() == [2.5]
