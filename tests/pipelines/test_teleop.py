import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import vtdata
from pipelines.__main__ import main
from pipelines.stages.collect import Collect
from pipelines.teleop.screen import half_blocks, screen
from pipelines.teleop.terminal import LEAVE
from vtdata.sim import Chip, make

ROOT = Path(__file__).parents[2]


@pytest.fixture
def teleop(tmp_path):
    def call(keys, *options, task="chip"):
        (tmp_path / "keys").write_text(keys)
        return main(["teleop", task, str(tmp_path / "demos"), f"keys={tmp_path}/keys", *options])

    return call


@pytest.fixture
def demos(tmp_path):
    return lambda: vtdata.open(tmp_path / "demos")


def numbers(dataset):
    return [dataset[i].info["episode"] for i in range(len(dataset))]


def test_the_dataset_is_laid_out_as_a_collected_one(teleop, demos, tmp_path):
    assert teleop("r *3\nenter") == 0
    Collect(lambda n: Chip(n, max_steps=4), "expert", episodes=1, num_envs=1).run(tmp_path / "sim")
    ours, theirs = demos(), vtdata.open(tmp_path / "sim")
    assert (ours.schema, ours.window) == (theirs.schema, theirs.window)
    for name in theirs.schema:
        assert ours[0].times(name).tolist() == theirs[0].times(name).tolist()
    assert ours[0]["truncated"].tolist() == [False, False, False, True]
    assert ours.provenance["policy"] == "teleop" and ours[0].info["replayed"]
    assert ours[0].info.keys() > theirs[0].info.keys()
    assert vtdata.Steps(ours)[:].keys() == vtdata.Steps(theirs)[:].keys()


def test_keys_move_the_reference_and_the_arm_follows(teleop, demos):
    teleop("*5  # waiting records nothing\nw d r *2\nl k o c\nspace s s\n*3\nenter")
    episode = demos()[0]
    moves = np.diff(episode["action"], axis=0, prepend=episode["proprio"][:1])
    expected = [[-8, 8, 8, 0, 0, 0, 0]] * 2 + [[0, 0, 0, 40, 40, 40, -4], [0.5, 0, 0, 0, 0, 0, 0]]
    assert 1000 * moves == pytest.approx(np.array(expected + [[0] * 7] * 4), abs=0.01)
    assert episode["proprio"][-1] == pytest.approx(episode["action"][-1], abs=0.001)


def test_a_task_can_be_solved_by_keys(teleop, demos):
    task = make("wipe")
    task.reseed(0, "teleop")
    start = task.reset()["proprio"][0, :3].numpy()
    lines, here = [], start.copy()

    def go(goal):
        for axis, keys in enumerate(("ws", "ad", "fr")):
            for stride, fine in ((0.008, False), (0.0005, True)):
                count = int((goal[axis] - here[axis]) / stride)
                lines.extend(["space"] * fine + [f"{keys[count > 0]} *{abs(count)}"])
                lines.extend(["space"] * fine)
                here[axis] += count * stride

    go((*task.position[0, :2], 0.046))
    lines.append("c *9\nr *2")
    here[2] += 0.016
    go((*task.dashes[0, 0, :2], 0.05))
    lines.append("space\nf *18\nspace")
    here[2] -= 0.009
    for dash in task.dashes[0, 3::3]:
        go((*dash[:2], here[2]))
    teleop("\n".join([*lines, "enter"]), task="wipe")
    assert demos()[0].info["success"] and demos()[0]["terminated"][-1]


def test_keep_discard_restart_and_quit(teleop, demos):
    teleop("r\nenter\n" + "r\nx\n" + "r *3\nz\n" + "r\nenter\n" + "r\nq\n" + "r\nenter")
    assert numbers(demos()) == [0, 2] and len(demos()[1]["action"]) == 2


def test_an_episode_that_ends_by_itself_waits_for_its_verdict(teleop, demos):
    teleop("r *6\nenter\nr\nenter", "max_steps=3", "episodes=1", "compliant=false")
    assert len(demos()) == 1 and len(demos()[0]["action"]) == 3


def test_a_second_call_adds_new_episodes_of_the_same_task(teleop, demos, capsys):
    assert teleop("r\nenter") == teleop("r\nenter") == 0
    assert numbers(demos()) == [0, 1] and (demos()[0]["scene"] != demos()[1]["scene"]).any()
    assert teleop("r\nenter", task="wipe") == 2 and len(demos()) == 2
    assert "its task is Chip, not Wipe" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("keys", "option", "task", "message"),
    [
        ("r\nentr", "seed=0", "chip", "line 2"),
        ("r", "shap=round", "chip", "did you mean 'shape'"),
        ("r", "episodes=0", "chip", "episodes must be above 0"),
        ("r", "seed=0", "peg", "unknown Workcell task"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(
    teleop, tmp_path, capsys, keys, option, task, message
):
    assert teleop(keys, option, task=task) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "demos").exists()


def test_it_needs_a_terminal_or_a_file(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: False)
    assert main(["teleop", "chip", str(tmp_path / "demos")]) == 2
    assert "keys=FILE" in capsys.readouterr().err and not (tmp_path / "demos").exists()


def test_a_character_holds_two_pixels():
    pixels = np.array([[(1, 2, 3)] * 2, [(4, 5, 6)] * 2], np.uint8)
    assert half_blocks(pixels) == ["\x1b[38;2;1;2;3;48;2;4;5;6m▀▀\x1b[0m"]


@pytest.mark.parametrize(("columns", "rows", "width"), [(200, 50, 164), (80, 24, 80), (20, 3, 0)])
def test_the_screen_fits_the_terminal(columns, rows, width):
    task = make("chip")
    task.reset()
    readings = {name: x[0, -1] for name, x in task.readings.items()}
    lines = screen(readings | {"fingertip": np.array([0, 3, -4])}, "", columns, rows)
    assert len(lines) <= rows and lines[0].count("▀") == width
    assert columns < 80 or any("5.0 N" in line for line in lines)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("ending", ["ctrl-c", "terminate"])
def test_in_a_terminal_that_is_restored_and_with_no_kept_episode_lost(tmp_path, demos, ending):
    import termios

    ours, theirs = os.openpty()
    settings, seen = termios.tcgetattr(theirs), bytearray()

    def expect(text):
        deadline = time.monotonic() + 120
        while text.encode() not in seen:
            assert time.monotonic() < deadline, seen[-500:]
            if select.select([ours], [], [], 0.1)[0]:
                seen.extend(os.read(ours, 65536))
        return time.monotonic()

    command = [sys.executable, "-m", "pipelines", "teleop", "chip", str(tmp_path / "demos")]
    child = subprocess.Popen(command, cwd=ROOT, stdin=theirs, stdout=theirs, stderr=theirs)
    try:
        expect("move to begin")
        assert "▀".encode() in seen and termios.tcgetattr(theirs) != settings
        began = time.monotonic()
        os.write(ours, b"\x1b[Dr")  # an arrow, which is not the key d
        assert expect("recording, 1.0 s") - began > 0.85
        os.write(ours, b"\r\x03" if ending == "ctrl-c" else b"\r")
        if ending == "terminate":
            expect("1 kept")
            child.terminate()
        expect(LEAVE)
        assert child.wait(60) == 128 + (signal.SIGINT if ending == "ctrl-c" else signal.SIGTERM)
        assert termios.tcgetattr(theirs) == settings
    finally:
        child.kill()
        os.close(ours)
        os.close(theirs)
    episode = demos()[0]
    assert len(demos()) == 1 and not episode.info["replayed"]
    assert (episode["action"][-1] - episode["proprio"][0])[1:3] == pytest.approx(
        (0, 0.008), abs=1e-5
    )
