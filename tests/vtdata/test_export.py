import numpy as np
import pyarrow.parquet as pq
import pytest

import vtdata
from vtdata import Episode, Schema, Stream
from vtdata.export import export_lerobot

SCHEMA = Schema({"action": Stream("action", rate=10), "reward": Stream("reward", rate=10)})


@pytest.mark.parametrize(
    ("fps", "actions", "rewards"),
    [
        (None, [0, 1, 2, 3, 4], [1, 1, 1, 1, 1]),
        (10, [0, 1, 2, 3, 4], [1, 1, 1, 1, 1]),
        (4, [0, 2], [3, 2]),
    ],
)
def test_uneven_steps_stay_frames_unless_another_rate_is_asked_for(tmp_path, fps, actions, rewards):
    with vtdata.Writer(tmp_path / "set", SCHEMA) as writer:
        clock = np.array([0, 101, 199, 330, 431]) * 10**6
        readings = {"action": np.arange(5, dtype="f4"), "reward": np.ones(5, "f4")}
        writer.add(Episode(readings, dict.fromkeys(SCHEMA, clock)))
    report = export_lerobot(vtdata.open(tmp_path / "set"), tmp_path / "out", fps)
    rows = pq.read_table(tmp_path / "out/data/chunk-000/file-000.parquet").to_pydict()
    assert (rows["action"], rows["next.reward"]) == (actions, rewards)
    assert ("That changes 1 intervals by more than a quarter." in report) == (fps != 4)
