import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import vtdata
from vtdata import InputError, Recorder, Schema, Stream
from vtdata.verification import verify

SCHEMA = Schema({"gel": Stream("touch", (8, 8, 3), "uint8"), "wrench": Stream("wrench", (6,))})
FOREVER = """
import sys
import numpy as np
from vtdata import Recorder, Schema, Stream

schema = Schema({"gel": Stream("touch", (8, 8, 3), "uint8"), "wrench": Stream("wrench", (6,))})
recorder = Recorder(sys.argv[1], schema)
while True:
    recorder.start()
    for i in range(20):
        recorder.push("gel", np.full((8, 8, 3), i))
        recorder.push("wrench", [len(recorder)] * 6)
    print(recorder.finish().result(), flush=True)
"""


def test_threads_push_at_their_own_rates_from_one_buffer_each(tmp_path):
    def sensor(name, count):
        buffer = np.zeros(SCHEMA[name].shape, SCHEMA[name].dtype)
        for i in range(count):
            buffer[:] = i
            recorder.push(name, buffer)

    with Recorder(tmp_path, SCHEMA) as recorder:
        sensor("gel", 3)  # before the episode
        recorder.start()
        threads = [threading.Thread(target=sensor, args=x) for x in (("gel", 30), ("wrench", 500))]
        for action in ("start", "join"):
            for thread in threads:
                getattr(thread, action)()
        recorder.finish({"success": np.True_})
        (episode,) = vtdata.open(tmp_path)  # while the recorder is still open
    assert episode["gel"][:, 0, 0, 0].tolist() == list(range(30))
    assert episode["wrench"][:, 5].tolist() == list(range(500))
    assert episode.info == {"success": True}
    assert 0 < recorder.now() - episode.times("gel")[0] < 60e9


def test_readings_are_sorted_by_their_own_times_and_only_finished_episodes_stay(tmp_path):
    with Recorder(tmp_path, SCHEMA) as recorder:
        for end in (recorder.discard, recorder.finish, lambda: None):
            recorder.start()
            for time in (20, 10, 30):
                recorder.push("gel", np.full((8, 8, 3), time), time)
            end()
    (episode,) = vtdata.open(tmp_path)
    assert episode["gel"][:, 0, 0, 0].tolist() == episode.times("gel").tolist() == [10, 20, 30]


def test_the_loop_does_not_wait_for_the_disk(tmp_path, monkeypatch):
    disk, commit = threading.Event(), vtdata.Writer.commit
    with Recorder(tmp_path, SCHEMA) as recorder:
        monkeypatch.setattr(vtdata.Writer, "commit", lambda self: disk.wait(30) and commit(self))
        saved = []
        for _ in range(2):
            recorder.start()
            recorder.push("wrench", np.ones(6))
            saved.append(recorder.finish(wait=False))
        assert not saved[0].done()
        disk.set()
    assert [future.result() for future in saved] == [0, 1]


def test_after_a_kill_every_finished_episode_is_there_and_recording_goes_on(tmp_path):
    for _ in range(3):
        with subprocess.Popen(
            [sys.executable, "-c", FOREVER, tmp_path], stdout=subprocess.PIPE
        ) as child:
            finished = [int(child.stdout.readline()) for _ in range(4)]
            child.send_signal(signal.SIGKILL)
            finished += map(int, child.stdout.read().split())
        dataset = vtdata.open(tmp_path)
        assert len(dataset) > finished[-1]
        assert [episode["wrench"].mean() for episode in dataset] == list(range(len(dataset)))
    with Recorder(tmp_path, SCHEMA) as recorder:
        recorder.start()
        recorder.finish()
    assert verify(tmp_path)[1] == []


def test_a_crash_between_index_and_manifest_loses_no_finished_episode(tmp_path):
    with Recorder(tmp_path, SCHEMA) as recorder:
        for _ in range(2):
            manifest = (tmp_path / "manifest.json").read_bytes()
            recorder.start()
            recorder.finish()
    (tmp_path / "manifest.json").write_bytes(manifest)
    assert len(vtdata.open(tmp_path)) == 1


def test_misuse_is_named(tmp_path):
    with Recorder(tmp_path / "a", SCHEMA) as recorder:
        for call, message in [
            (lambda: Recorder(tmp_path / "a", SCHEMA), "something else is writing"),
            (lambda: vtdata.Writer(tmp_path / "a", SCHEMA, append=True), "something else"),
            (recorder.finish, "call start first"),
            (lambda: recorder.push("wrnch", 0), "did you mean 'wrench'"),
            (lambda: recorder.push("wrench", [1, 2]), r"shape \(6,\), not \(2,\)"),
            (lambda: recorder.push("gel", np.full((8, 8, 3), 0.5)), "cannot hold"),
            (lambda: recorder.push("wrench", np.ones(6), 1.7e9), "integer nanoseconds"),
        ]:
            with pytest.raises(InputError, match=message):
                call()
    with pytest.raises(InputError, match=r"cannot add to .*'gel'"):
        Recorder(tmp_path / "a", SCHEMA.select(["wrench"]))
    with pytest.raises(InputError, match="not empty"):
        Recorder(tmp_path, SCHEMA)


def test_a_full_disk_reaches_the_caller(tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    recorder = Recorder(tmp_path, SCHEMA)
    monkeypatch.setattr(vtdata.Writer, "add", full)
    recorder.start()
    for call in (recorder.finish, recorder.start, recorder.close):
        with pytest.raises(OSError, match="No space"):
            call()


def test_an_episode_that_was_not_waited_for_survives_the_programs_end(tmp_path):
    script = FOREVER.replace("while True", "if True").replace(
        "finish().result()", "finish(wait=False)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, capture_output=True)
    assert len(vtdata.open(tmp_path)) == 1
