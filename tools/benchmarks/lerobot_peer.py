"""Runs in LeRobot's environment. For each line of input, prints its loader's batches a second."""

import json
import sys
import time
from itertools import chain, repeat

from lerobot.datasets.lerobot_dataset import LeRobotDataset
from torch.utils.data import DataLoader

root, offsets, batch_size, workers, seconds = json.loads(sys.argv[1])
dataset = LeRobotDataset("local/set", root, delta_timestamps=offsets)
loader = DataLoader(
    dataset, batch_size, True, num_workers=workers, drop_last=True, persistent_workers=workers > 0
)
batches = chain.from_iterable(repeat(loader))
for _ in sys.stdin:
    for _ in range(max(1, 2 * workers)):  # those that it read ahead during our turn
        next(batches)
    start, count = time.perf_counter(), 0
    while time.perf_counter() < start + seconds or count % max(1, workers):
        next(batches)
        count += 1
    rate = count / (time.perf_counter() - start)
    time.sleep(2 * workers / rate)  # until its workers are idle again
    print(dataset.video_backend, rate, flush=True)
