import tempfile
from itertools import chain

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vtdata
from vtdata import DataModule, Episode, InputError, Schema, Steps, Stream, Window, Writer
from vtdata.datamodule import Batches

SCHEMA = Schema({"force": Stream("wrench", (2,)), "action": Stream("action", (2,))})
ticks = st.lists(st.integers(0, 40), min_size=1, max_size=8, unique=True).map(sorted)
readings = st.lists(st.integers(0, 45), min_size=1, max_size=20).map(sorted)


def write(path, clocks):
    """Each reading is (episode, position), so that it says where it came from."""
    with Writer(path, SCHEMA, shard_bytes=9_000) as writer:
        for e, times in enumerate(clocks):
            times = dict(zip(SCHEMA, map(np.array, times), strict=True))
            values = {n: np.float32([(e, i) for i in range(len(t))]) for n, t in times.items()}
            writer.add(Episode(values, times))
    return vtdata.open(path)


@given(
    st.lists(st.tuples(readings, ticks), min_size=1, max_size=4),
    st.integers(1, 5),
    st.integers(1, 5),
)
def test_windows_equal_a_naive_loop(clocks, history, horizon):
    expected = []
    for e, (force, actions) in enumerate(clocks):
        for step, now in enumerate(actions):
            past = [i for i, t in enumerate(force) if t <= now][-history:]
            ahead = list(range(step, len(actions)))[:horizon]
            if past:
                short, over = history - len(past), horizon - len(ahead)
                expected.append(
                    (
                        [[e, i] for i in [past[0]] * short + past],
                        [True] * short + [False] * len(past),
                        [[e, i] for i in ahead + [ahead[-1]] * over],
                        [False] * len(ahead) + [True] * over,
                    )
                )
    with tempfile.TemporaryDirectory() as path:
        window = Window(history={"force": history}, horizon={"action": horizon})
        batch = Steps(write(path, clocks), window=window)[:]
    columns = ("force", ("pad", "force"), "action", ("pad", "action"))
    assert list(zip(*(batch[key].tolist() for key in columns), strict=True)) == expected


def test_a_last_step_with_no_later_reading_is_not_a_transition(tmp_path):
    dataset = write(tmp_path, [([0, 10, 20], [0, 10, 20]), ([0, 10, 20], [0, 10])])
    batch = Steps(dataset, transitions=True)[:]
    assert batch["force"].tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert batch["next", "force"].tolist() == [[0, 1], [0, 2], [1, 1], [1, 2]]


def test_a_misspelt_stream_is_named(peg_data):
    with pytest.raises(InputError, match="'wrnch'; did you mean 'wrench'"):
        Steps(vtdata.open(peg_data), window=Window(history={"wrnch": 2}))


def actions(batches):
    return [tuple(a) for batch in batches for a in batch["action"].tolist()]


@pytest.fixture
def numbered(tmp_path):
    return write(tmp_path, [(range(7), range(6))] * 10)


def test_validation_holds_out_whole_episodes(numbered):
    data = DataModule(numbered.path, batch_size=6, validation=0.2, seed=1)
    data.setup()
    train, held = (actions(x) for x in (data.train_dataloader(), data.val_dataloader()))
    assert (len(set(train)), len(set(held))) == (48, 12)
    assert not {e for e, _ in train} & {e for e, _ in held}


def test_ranks_divide_the_same_global_batches(numbered):
    steps = Steps(numbered)
    shares = [Batches(steps, 8, seed=0, rank=rank, ranks=2) for rank in range(2)]
    for whole, *parts in zip(Batches(steps, 8, seed=0), *shares, strict=True):
        assert sorted(actions([whole])) == sorted(actions(parts))


def test_batches_resume_where_they_stopped_and_reshuffle_each_epoch(numbered):
    unbroken, stopped, resumed = (Batches(Steps(numbered), 8, seed=0) for _ in range(3))
    first, second = actions(unbroken), actions(unbroken)
    assert first != second
    begun = [batch for _, batch in zip(range(3), stopped, strict=False)]
    resumed.load_state_dict(stopped.state_dict())
    assert actions(chain(begun, resumed, resumed)) == first + second


def test_one_index_gives_one_step(peg_data):
    steps = Steps(vtdata.open(peg_data))
    assert torch.equal(steps[-1]["wrench"], steps[:]["wrench"][-1])
