"""How late a 125 Hz loop runs while it records, beside the same loop when it does not."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from itertools import cycle

import numpy as np

from benchmarks.recordings import SIDE, panning
from benchmarks.timing import Result
from vtdata import Recorder, Schema, Stream

SECONDS, RATE, EPISODE = 12, 125, 250
CAMERAS = ("scene", "wrist", "left_gel", "right_gel")


def run() -> Iterator[Result]:
    streams = {name: Stream("image", (SIDE, SIDE, 3), "uint8") for name in CAMERAS}
    streams |= {"wrench": Stream("wrench", (6,)), "action": Stream("action", (7,))}
    idle = _loop(RATE, lambda _: None)
    frames = cycle(list(panning(np.random.default_rng(0), 30)))
    with tempfile.TemporaryDirectory() as folder, Recorder(folder, Schema(streams)) as recorder:

        def control(tick: int) -> None:
            recorder.push("action", np.zeros(7))
            if tick % EPISODE == EPISODE - 1:
                recorder.finish(wait=False)
                recorder.start()

        sensors = [(30, lambda _, name=name: recorder.push(name, next(frames))) for name in CAMERAS]
        sensors.append((500, lambda _: recorder.push("wrench", np.zeros(6))))  # type: ignore[arg-type, misc]
        threads = [threading.Thread(target=_loop, args=sensor) for sensor in sensors]
        recorder.start()
        for thread in threads:
            thread.start()
        late = _loop(RATE, control)
        for thread in threads:
            thread.join()
    note = (
        f"(at worst {late.max():,.0f} µs; {(late > 1e6 / RATE).sum()} of {len(late)} ticks missed)"
    )
    ours, theirs = np.percentile(late, 99), np.percentile(idle, 99)
    yield Result("99th percentile of lateness", "µs", ours, "not recording", theirs, note)


def _loop(rate: int, work: Callable[[int], None]) -> np.ndarray:
    """How long after its time each tick's work ended, in microseconds."""
    start, late = time.perf_counter(), []
    for tick in range(SECONDS * rate):
        time.sleep(max(0, start + tick / rate - time.perf_counter()))
        work(tick)
        late.append(time.perf_counter() - start - tick / rate)
    return 1e6 * np.array(late)
