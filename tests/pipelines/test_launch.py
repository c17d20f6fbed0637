import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

import pytest
from filelock import FileLock

from pipelines.job import Job
from pipelines.launch import launch
from pipelines.machine import capacity
from pipelines.run_folder import RunFolder, RunRecord
from pipelines.store import Store

PRELUDE = """
import fcntl, json, os, signal, subprocess, sys, time
from pathlib import Path
def until(name):
    deadline = time.time() + 20
    while not Path(name).exists():
        assert time.time() < deadline
        time.sleep(0.02)
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def job(name, script, devices=1):
    folder = RunFolder(Path(name))
    folder.write_record(RunRecord("recipe", {}, {}, {}, "queued"))
    return Job((sys.executable, "-Sc", PRELUDE + script), folder, Store(Path("store")), devices)


def test_jobs_overlap_up_to_the_limit_with_a_thread_and_their_own_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    tell = "print(os.environ['CUDA_VISIBLE_DEVICES'], os.environ['OMP_NUM_THREADS'])\n"
    jobs = [
        job("a", tell + "until('c.ran')"),
        job("b", tell + "time.sleep(0.5); Path('b.ran').touch()", devices=2),
        job("c", tell + "assert Path('b.ran').exists(); Path('c.ran').touch()"),
    ]
    assert launch(jobs, 2) == []
    told = [Path(name, "run.log").read_text().splitlines()[-1] for name in "abc"]
    assert told == ["4 1", "5,6 1", "5 1"]


def test_failures_are_explained_and_the_rest_carry_on(capsys):
    jobs = [
        job("a", "sys.exit('no \\x1b[2Jdata')"),
        job("b", "os.kill(os.getpid(), signal.SIGKILL)"),
        job("c", ""),
    ]
    assert launch(jobs, 1) == jobs[:2]
    said = capsys.readouterr().out
    assert r"exit status 1: no \x1b[2Jdata; see a/run.log" in said
    assert "c: done" in said
    assert jobs[1].folder.record().state == "failed"
    assert "memory" in jobs[1].folder.record().detail


def test_a_job_that_gives_way_frees_its_core_until_the_stage_is_made():
    script = """
print("attempt", sys.argv[1:])
if not Path("b.ran").exists():
    record = json.loads(Path("a/run.json").read_text()) | {"state": "waiting", "detail": "key"}
    Path("a/run.json").write_text(json.dumps(record))
    sys.exit(75)
assert Path("made").exists()
"""
    lock = FileLock("store/.locks/key", thread_local=False)
    lock.acquire()

    def finish_the_stage():
        wait_for("b.ran")
        time.sleep(0.5)
        Path("made").touch()
        lock.release()

    threading.Thread(target=finish_the_stage).start()
    assert launch([job("a", script), job("b", "Path('b.ran').touch()")], 1) == []
    attempts = [x for x in Path("a/run.log").read_text().splitlines() if x.startswith("attempt")]
    assert attempts == ["attempt ['--give-way']", "attempt []"]


def wait_for(name):
    deadline = time.time() + 20
    while not Path(name).exists() and time.time() < deadline:
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("number", "error"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_ends_every_process_even_stubborn_grandchildren(monkeypatch, number, error):
    monkeypatch.setattr("pipelines.launch.GRACE_SECONDS", 0.2)
    script = """
signal.signal(signal.SIGTERM, signal.SIG_IGN)
alive = open("alive", "w")
fcntl.flock(alive, fcntl.LOCK_EX)  # held until both processes are gone
if os.fork():
    Path("ready").touch()
time.sleep(60)
"""
    before = signal.signal(number, signal.default_int_handler)  # a shell may have it ignored
    threading.Thread(target=lambda: (wait_for("ready"), os.kill(os.getpid(), number))).start()
    jobs, start = [job("a", script), job("b", "")], time.time()
    try:
        with pytest.raises(error):
            launch(jobs, 1)
    finally:
        signal.signal(number, before)
    with FileLock("alive", timeout=5):
        assert time.time() - start < 30
    assert json.loads(Path("b/run.json").read_text())["state"] == "queued"


@pytest.mark.parametrize(
    ("files", "devices", "runs"),
    [
        ({}, 1, 16),
        ({}, 4, 4),
        ({"proc/meminfo": "MemAvailable:  7000000 kB"}, 1, 3),
        ({"proc/meminfo": "MemAvailable:  1000 kB"}, 1, 1),
        ({"sys/fs/cgroup/job/memory.max": "11000000000"}, 1, 5),
        ({"sys/fs/cgroup/job/step/memory.max": "max", "sys/fs/cgroup/cpu.max": "max 100"}, 1, 16),
        ({"sys/fs/cgroup/job/step/cpu.max": "250000 100000"}, 1, 2),
        ({"sys/fs/cgroup/memory/memory.limit_in_bytes": "9000000000"}, 1, 4),
    ],
)
def test_capacity_is_the_tightest_of_cores_memory_and_cgroups(
    tmp_path, monkeypatch, files, devices, runs
):
    monkeypatch.setattr("pipelines.machine.cores", lambda: 16)
    roomy = {
        "proc/meminfo": "MemAvailable: 99000000 kB",
        "proc/self/cgroup": "4:memory:/box\n0::/job/step",
    }
    for name, text in (roomy | files).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert capacity(devices, tmp_path) == runs
