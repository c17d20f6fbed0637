"""Runs in LeRobot's environment: reads one shuffled batch for each line of its input."""

import json
import sys

from lerobot.datasets.lerobot_dataset import LeRobotDataset
from torch.utils.data import DataLoader

root, offsets, batch_size, workers = json.loads(sys.argv[1])
dataset = LeRobotDataset("local/set", root, delta_timestamps=offsets)
loader = DataLoader(
    dataset, batch_size, True, num_workers=workers, drop_last=True, persistent_workers=workers > 0
)
while True:
    for _ in loader:
        print(dataset.video_backend, flush=True)
        if not sys.stdin.readline():
            sys.exit()
