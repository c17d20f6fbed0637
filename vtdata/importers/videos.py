"""A video file as a signal."""

from pathlib import Path

from vtdata.importers.sources import reading
from vtdata.importers.take import Signal
from vtdata.span import Span
from vtdata.video import read_video


def video_signal(path: Path) -> Signal:
    with reading(path):
        frames, elapsed = read_video(Span.whole(path))
    return Signal(frames, elapsed=elapsed)
