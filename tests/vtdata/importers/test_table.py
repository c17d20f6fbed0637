import io

import av
import numpy as np
import pytest
from PIL import Image

from pipelines.__main__ import main
from vtdata import ActionMeaning, InputError
from vtdata import open as open_dataset

CLEAN = (
    "time,fx,fy,fz,tx,ty,tz,q0,q1\n"
    "0.0,1.5,2.25,-3.0,0.1,0.2,0.3,7,8\n"
    "0.01,1.75,2.5,-3.5,0.4,0.5,0.6,9,10\n"
    "0.02,2.0,1234.5,-4.0,0.7,0.8,0.9,11,12\n"
)
NUMBERS = np.loadtxt(io.StringIO(CLEAN), delimiter=",", skiprows=1)
HEADER, *ROWS = CLEAN.splitlines()
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def log(header, *columns):
    return (
        header
        + "\n"
        + "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
    )


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   ").replace("\n", " \n  "),
        CLEAN.replace(",", ", "),
        SEMICOLONS,
        SEMICOLONS.replace("1234,5", "1.234,5"),
        SEMICOLONS.replace(";", "\t"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        "\n".join('"' + '","'.join(row.split(";")) + '"' for row in SEMICOLONS.splitlines()),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("Essai n° 3\n" + CLEAN).encode("cp1252"),
        "Peg trial 3,,,,,,,,\nRate,100,,,,,,,\n,,,,,,,,\n" + CLEAN + ",,,,,,,,\n\n",
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n"),
        "\n".join([HEADER, *(row + "," for row in ROWS)]),
        "# made by a logger, version 2\n# " + CLEAN.replace(",", " ") + "# the end\n",
        "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
        "\n".join([HEADER, "s,N,N,N,Nm,Nm,Nm,rad,rad", *ROWS]),
        CLEAN.replace("time,fx", "Time (s),Fx [N]").replace("-", "−"),
        CLEAN + "0.03,2.25,2",
        CLEAN + "End of log\n",
        CLEAN + "\0" * 40,
        CLEAN.replace("q1", "q1,Frequency = 100,Serial = FT1"),
        "Channels,9,,,,,,,,\nX0,0,0,0,0,0,0,0,0,0\nX_Value," + CLEAN.replace("\n0", "\n,0"),
        CLEAN.replace("time", "ElapsedTime"),
        CLEAN.replace("time", "time_from_start"),
        CLEAN.replace("-3.0", "(3.0)").replace("-3.5", "3.5-"),
        "\n".join([f"{HEADER},note", *(f'{row},"two\nlines"' for row in ROWS)]),
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, imported, content):
    (episode,) = imported("table", save(tmp_path / "trial.csv", content))
    assert list(episode) == ["wrench", "q"]
    assert np.array_equal(np.hstack([episode["wrench"], episode["q"]]), NUMBERS[:, 1:])
    assert episode.times("q").tolist() == [0, 10_000_000, 20_000_000]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2.5,", "oops,"), r"trial\.csv: line 3: 'oops' in the column fy"),
        (CLEAN.replace("1.5,", "oops,"), r"trial\.csv: line 2"),
        (CLEAN.replace("2.5,", ""), r"trial\.csv: line 3 has 8 cells"),
        (
            "t\tf\n0\t1,500\n0.1\t2,250\n",
            "line 2: the comma of 1,500 may mark decimals or thousands",
        ),
        (CLEAN.replace("0.01,", "#DIV/0!,"), "line 3: '#DIV/0!' in the column time"),
        ("time,f\n0,1\n8,2\n16,3\n", "give time_unit"),
        ("time,f\n0.0,1\n,2\n0.2,3\n", "no time in row 2"),
        (log("time,f", [0, 0.3, 0.6, 0.9, 0, 0.3], range(6)), r"jumps back by 0.9 s at reading 5"),
        ("time,f\n1500000000,1\n1500001000,2\n", "give time_unit"),
        ("time,f\n31/01/2025 10:00:00.5,1\n", "'31/01/2025 10:00:00.5'.*give time_format"),
        ("t,f\n0.0,1;\n0.1,2;\n", "line 2: '1;' in the column f"),
        ("Time s Force N\n0.0 1.5\n0.1 2.5\n", "give columns="),
        ("just some words\n", "holds no numbers"),
        ("", r"trial\.csv is empty"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_fault_is_named_and_leaves_nothing(tmp_path, imported, content, message):
    with pytest.raises(InputError, match=message):
        imported("table", save(tmp_path / "trial.csv", content))
    assert [path.name for path in tmp_path.iterdir()] == ["trial.csv"]


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("timestamp", ["1700000000.123456789", "1700000000.125456789"]),
        ("%time", [1700000000123456789, 1700000000125456789]),
        ("stamp", ["1700000000123.456789", "1700000000125.456789"]),
        ("time", ["2023-11-14T22:13:20.123456789Z", "2023-11-14T22:13:20.125456789Z"]),
        ("stamp.sec,stamp.nanosec", ["1700000000,123456789", "1700000000,125456789"]),
    ],
)
def test_times_since_1970_keep_every_digit(tmp_path, imported, header, times):
    (episode,) = imported("table", save(tmp_path / "a.csv", log(f"{header},f", times, [1, 2])))
    assert list(episode) == ["f"]
    assert episode.times("f").tolist() == [1700000000123456789, 1700000000125456789]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("t,f\n0,1\n0.5,2\n1,3\n", {}),
        ("Trial one\nt [ms],f\n0,1\n500,2\n1000,3\n", {}),
        ("T,time,f\n25.0,0,1\n25.1,0.5,2\n25.2,1,3\n", {}),
        ("stamp.sec,stamp.nanosec,t,f\n0,0,0,1\n0,0,0.5,2\n0,0,1,3\n", {}),
        ("tv_sec,tv_usec,f\n7,0,1\n7,500000,2\n8,0,3\n", {}),
        ("time,f\n0,1\n0,2\n0,3\n", {"rate": 2}),
        ("f,time\n1,May 1 10:00:00\n2,May 1 10:00:00\n3,May 1 10:00:01\n", {"rate": 2}),
        ("time,f\n9:59:500,1\n10:00:000,2\n10:00:500,3\n", {"time_format": "%M:%S:%f"}),
        ("Time s Force N\n0 1\n0.5 2\n1 3\n", {"columns": ["t", "f"]}),
        ("1700000000.0 1\n1700000000.5 2\n1700000001.0 3\n", {"streams": {"f": "column_1"}}),
    ],
)
def test_the_clock_is_found_and_no_row_is_lost(tmp_path, imported, content, options):
    (episode,) = imported("table", save(tmp_path / "a.csv", content), **options)
    assert episode["f"].tolist() == [1, 2, 3]
    assert np.diff(episode.times("f")).tolist() == [500_000_000] * 2


def test_only_pandas_numbers_are_taken_for_a_header(tmp_path, imported):
    (episode,) = imported("table", save(tmp_path / "a.csv", ",0,1\n0,5,6\n1,7,8\n"))
    assert episode["values"].tolist() == [[5, 6], [7, 8]]
    (episode,) = imported("table", save(tmp_path / "b.csv", "0\n0.5\n"))
    assert episode["column_0"].tolist() == [0, 0.5]


def test_doubtful_clocks_and_empty_columns_are_pointed_out(tmp_path, imported):
    save(tmp_path / "in/force.csv", "time [s],f,g\n" + "5,1,\n" * 4 + "6,1,\n")
    save(tmp_path / "in/pose.csv", log("time,p", [0.0, 0.1, 0.2], range(3)))
    notes = imported("table", tmp_path / "in").provenance
    assert "pose ends before force begins" in notes["remarks"]["clocks"]
    assert "share their time" in notes["remarks"]["force"]
    assert "force.csv, pose.csv make one episode" in notes["remarks"]["layout"]
    assert list(notes["left_out"]) == ["g"]


def test_a_time_unit_is_only_for_the_logs_that_do_not_say_theirs(tmp_path, imported):
    save(tmp_path / "in/force.csv", "time,f\n0,1\n8,2\n")
    save(tmp_path / "in/pose.csv", "time_us,p\n0,1\n8000,2\n")
    (episode,) = imported("table", tmp_path / "in", time_unit="ms")
    assert episode.times("force").tolist() == episode.times("pose").tolist() == [0, 8_000_000]


def test_any_column_may_number_episodes_and_only_where_they_begin(tmp_path, imported):
    source = save(tmp_path / "in/day1/a.csv", "grasp,f\n1,1\n,2\n2,3\n,4\n").parents[1]
    dataset = imported("table", source, episode="grasp")
    assert [episode["f"].tolist() for episode in dataset] == [[1, 2], [3, 4]]


def test_what_is_known_only_afterwards_is_no_sensor(tmp_path, imported):
    content = "leftTactile,q_next,gt_angle,slip_label,timestep\n1,2,3,4,5\n"
    assert list(imported("table", save(tmp_path / "a.csv", content)).schema.sensors) == [
        "lefttactile"
    ]


def test_repeated_times_stay_and_swapped_ones_are_sorted(tmp_path, imported):
    content = log("t [ms],f", [0, 4, 2, 6, 6, 8], [0, 2, 1, 3, 4, 5])
    dataset = imported("table", save(tmp_path / "a.csv", content))
    assert dataset[0]["f"].tolist() == [0, 1, 2, 3, 4, 5]
    assert "sorted" in dataset.provenance["remarks"]["f"]


def test_empty_cells_of_a_slower_sensor_are_no_readings(tmp_path, imported):
    content = "t,f,x,y\n0.0,1,5,6\n0.1,nan,,\n0.2,3,7,\n"
    (episode,) = imported("table", save(tmp_path / "a.csv", content))
    np.testing.assert_array_equal(episode["f"], [1, np.nan, 3])
    np.testing.assert_array_equal(episode["position"], [[5, 6], [7, np.nan]])
    assert episode.times("position").tolist() == [0, 200_000_000]


def test_odd_names_lists_text_and_episode_numbers(tmp_path, imported):
    content = (
        "episode,t,Kraft-Sensor/µ,力,next,2nd,2nd,pose,closed,phase\n"
        '4,0.0,1,2,3,4,5,"[1.0, 2.0]",True,reach\n'
        '4,0.1,1,2,3,4,5,"[3.0, 4.0]",False,"press, hard"\n'
        '9,0.0,6,2,3,4,5,"[5.0, 6.0]",True,reach\n'
    )
    first, second = imported("table", save(tmp_path / "a.csv", content))
    assert sum(first[name].size for name in first) == 2 * 9
    assert first["pose"].tolist() == [[1, 2], [3, 4]]
    assert first["closed"].tolist() == [True, False]
    assert first.info["text"] == {"phase": ["reach", "press, hard"]}
    assert second["pose"].tolist() == [[5, 6]]


def test_files_whose_columns_differ_lose_nothing(tmp_path, imported):
    save(tmp_path / "in/run_2.csv", "t,q0,q1,on\n0.0,1,2,true\n0.1,3,4,false\n")
    save(tmp_path / "in/run_10.csv", "t,q1,q0,on,extra\n0.0,6,5,0.5,9\n0.1,8,7,1,9\n")
    save(tmp_path / "in/._run_2.csv", b"\0\5\x16\7")
    save(tmp_path / "in/notes.txt", "The gripper slipped in run 2.\n")
    save(tmp_path / "in/setup.txt", "".join(f"{key}: 0.5\n" for key in "abcdef"))
    save(tmp_path / "in/run_2.pkl", b"\x80\x04")
    dataset = imported("table", tmp_path / "in")
    assert [e["q"].tolist() for e in dataset] == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
    assert [e["on"].tolist() for e in dataset] == [[1, 0], [0.5, 1]]
    assert dataset.counts("extra").tolist() == [0, 2]
    assert set(dataset.provenance["left_out"]) == {"notes.txt", "setup.txt", "run_*.pkl"}


@pytest.fixture
def lab_folder(tmp_path, film):
    """Two trials, each with logs at two rates, a video, and two folders of images."""
    rng, start = np.random.default_rng(0), 1_700_000_000
    for trial in (1, 3):
        folder = tmp_path / f"in/trial_{trial}"
        fast, slow = start + np.arange(50) / 100, start + np.arange(5) / 10
        save(folder / f"force_{trial}.csv", log("t,fx,fy,fz,mx,my,mz", fast, *rng.random((6, 50))))
        save(folder / "robot.csv", log("t,q0,q1,action0,action1", slow, *rng.random((4, 5))))
        film(folder / "scene.mp4", 15, rate=30)
        for name in ("gelsight", "wrist"):
            (folder / name).mkdir()
        for i in range(4):
            pixels = Image.fromarray(rng.integers(0, 256, (20, 24, 3), np.uint8))
            pixels.save(folder / f"gelsight/{start + i / 8:.3f}.png")
            pixels.save(folder / f"wrist/frame_{8 + i}.jpg")
        save(folder / "wrist_times.txt", "".join(f"{start + 0.05 + i / 8}\n" for i in range(4)))
    return tmp_path / "in"


def test_a_folder_for_each_episode_keeps_every_rate(lab_folder, imported):
    dataset = imported("table", lab_folder)
    assert {name: (stream.kind, stream.rate) for name, stream in dataset.schema.items()} == {
        "force": ("wrench", 100),
        "gelsight": ("touch", 8),
        "robot_q": ("state", 10),
        "robot_action": ("action", 10),
        "scene": ("image", 30),
        "wrist": ("image", 8),
    }
    episode = dataset[1]
    assert episode.times("wrist")[0] - episode.times("scene")[0] == 50_000_000
    assert np.array_equal(
        episode["wrist"][2], Image.open(lab_folder / "trial_3/wrist/frame_10.jpg")
    )
    with episode.stored["scene"].content.open() as stored:
        assert stored.read() == (lab_folder / "trial_3/scene.mp4").read_bytes()
    assert len(imported("table", lab_folder / "trial_1")) == 1


def test_images_with_no_times_ask_for_a_rate(lab_folder, imported):
    for path in lab_folder.glob("*/gelsight/*"):
        path.unlink()
    for path in lab_folder.glob("*/wrist_times.txt"):
        path.unlink()
    with pytest.raises(InputError, match=r"trial_1.*rates\.wrist=HZ"):
        imported("table", lab_folder)
    assert imported("table", lab_folder, rates={"wrist": 8}).schema["wrist"].rate == 8


@pytest.mark.parametrize("name", ["wrist/frame_9.jpg", "scene.mp4"])
def test_a_cut_picture_is_named(lab_folder, imported, name):
    path = lab_folder / "trial_3" / name
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match=f"trial_3/{name}"):
        imported("table", lab_folder)


def test_lossy_storage_must_be_asked_for(lab_folder, imported):
    original = np.asarray(Image.open(min(lab_folder.glob("trial_1/gelsight/*"))))
    assert np.array_equal(imported("table", lab_folder)[0]["gelsight"][0], original)
    assert not np.array_equal(imported("table", lab_folder, jpeg=80)[0]["gelsight"][0], original)


@pytest.mark.parametrize(
    ("files", "episodes"),
    [
        (["d1_force", "d1_pose", "d2_force", "d2_pose"], 2),
        (["good/a_force", "good/b_force", "bad/a_force"], 3),
        (["day1/run1/force", "day1/run1/pose", "day1/run2/force", "day2/run1/force"], 3),
        (["run1/left_force", "run1/right_force", "run2/left_force", "run2/right_force"], 2),
        (["first/force", "first/pose", "second/force", "second/pose"], 2),
        (["force", "pose"], 1),
        (
            [
                f"mat{i}/mat{i}_{j}_{x}"
                for i in (1, 2)
                for j in (1, 2, 10)
                for x in ("force", "ur5")
            ],
            6,
        ),
        (["user1/trial_1_force", "user1/trial_2_force", "user2/trial_1_force"], 3),
        ([f"run{i}/force_{j}" for i in (3, 4, 5) for j in (1, 2)], 3),
        ([f"2025-01-31_12-{i}_{x}" for i in (15, 40) for x in ("force", "pose")], 2),
        (["force/ep1", "force/ep2", "pose/ep1", "pose/ep2"], 2),
        (["trial1_force", "trial2_force", "summary"], 2),
        (["trial1_force", "trial1_pose", "trial2_force"], 2),
        (["grasp1/force_1215", "grasp1/pose_1216", "grasp2/force_1340", "grasp2/pose_1340"], 2),
        (["day1/001/force", "day1/001/pose", "day2/002/force", "day2/003/force"], 3),
    ],
)
def test_episodes_are_told_from_sensors(tmp_path, imported, files, episodes):
    for name in files:
        save(tmp_path / f"in/{name}.csv", CLEAN if "force" in name else "t,x,y\n0.0,1,2\n0.1,3,4\n")
    dataset = imported("table", tmp_path / "in")
    assert len(dataset) == episodes
    assert sum(dataset.counts(name).sum() for name in dataset.schema.of_kind("wrench")) == 3 * sum(
        "force" in name for name in files
    )
    assert all(dataset.counts(name).all() for name in dataset.schema.of_kind("wrench"))


def test_episodes_may_be_told_by_a_prefix(tmp_path, imported):
    for name in ("red_cup_left", "red_cup_right", "jar_left", "jar_right"):
        save(tmp_path / f"in/{name}.csv", "t,f\n0.0,1\n0.1,2\n")
    dataset = imported("table", tmp_path / "in", layout="prefix")
    assert (len(dataset), list(dataset.schema)) == (2, ["left", "right"])


def test_files_of_one_name_do_not_replace_each_other(tmp_path, imported, film):
    for name in ("good/a.csv", "bad/a.csv"):
        save(tmp_path / "one" / name, CLEAN)
    assert len(imported("table", tmp_path / "one", layout="file")) == 2

    for name in ("cup", "jar"):
        save(tmp_path / f"two/logs/{name}.csv", CLEAN)
        film(tmp_path / f"two/front/{name}.mp4", 3)
        film(tmp_path / f"two/wrist/{name}.mp4", 3)
    assert list(imported("table", tmp_path / "two").schema) == ["front", "wrench", "q", "wrist"]

    save(tmp_path / "three/force.csv", CLEAN)
    save(tmp_path / "three/wrist.csv", "t,exposure\n0.0,1\n0.3,2\n0.4,3\n")
    film(tmp_path / "three/wrist.mp4", 3)
    (episode,) = imported("table", tmp_path / "three")
    assert episode["wrist_csv"].tolist() == [1, 2, 3]
    assert episode.times("wrist")[1] == 300_000_000


@pytest.mark.parametrize(
    ("names", "cameras"),
    [
        (["{}.png"], ["images"]),
        (["frames/left_{}.png", "frames/right_{}.png"], ["frames_left", "frames_right"]),
        (["cam0_{}.png", "cam1_{}.png"], ["cam0", "cam1"]),
    ],
)
def test_cameras_may_share_a_folder_with_each_other_or_a_log(tmp_path, imported, names, cameras):
    for trial in ("in/trial_5", "in/trial_6"):
        save(tmp_path / trial / "log.csv", CLEAN)
        for shade, name in enumerate(names):
            for i in range(3):
                Image.new("L", (4, 4), 10 * shade + i).save(
                    save(tmp_path / trial / name.format(i + 9), "")
                )
    _, episode = imported("table", tmp_path / "in")
    for shade, camera in enumerate(cameras):
        assert episode[camera][:, 0, 0, 0].tolist() == [10 * shade + i for i in range(3)]


def test_a_depth_video_keeps_its_16_bits(tmp_path, imported):
    depths = np.arange(3 * 16 * 16, dtype=np.uint16).reshape(3, 16, 16) * 80
    with av.open(tmp_path / "depth.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, width=16, height=16, pix_fmt="gray16le")
        for depth in depths:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(depth, "gray16le")))
        container.mux(stream.encode())
    (episode,) = imported("table", tmp_path / "depth.mkv")
    np.testing.assert_array_equal(episode["depth"], depths[..., None], strict=True)


def test_options_on_the_command_line(tmp_path):
    options = [
        "streams.force=wrench[0:3]",
        "streams.command=[q1,q0]",
        "units.force=N",
        "meanings.command.space=joint",
        "meanings.command.mode=absolute",
        "drop=wr*",
    ]
    source = save(tmp_path / "a.csv", CLEAN)
    assert main(["import", "table", str(source), str(tmp_path / "out"), *options]) == 0
    dataset = open_dataset(tmp_path / "out")
    force, command = dataset.schema.values()
    assert (force.kind, force.unit, force.names) == ("wrench", "N", ("fx", "fy", "fz"))
    assert (command.kind, command.meaning) == ("action", ActionMeaning("joint", "absolute"))
    assert np.array_equal(dataset[0]["command"], NUMBERS[:, [8, 7]])
    assert dataset.provenance["left_out"] == {"wrench": "it is dropped"}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("select=wrnch", "'wrnch'; did you mean 'wrench'"),
        ("kinds.q=joints", "joints"),
        ("streams.a=q[0:5]", "within the 2 components"),
        ("streams.A=q", "lower-case"),
        ("rte=10", "did you mean 'rate'"),
        ("time=clock", "no column clock"),
    ],
)
def test_a_bad_option_is_named(tmp_path, capsys, option, message):
    source = save(tmp_path / "a.csv", CLEAN)
    assert main(["import", "table", str(source), str(tmp_path / "out"), option]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_is_left_alone(tmp_path, capsys):
    source = save(tmp_path / "a.csv", CLEAN)
    assert main(["import", "table", str(source), str(tmp_path)]) == 2
    assert "not empty" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [source]
