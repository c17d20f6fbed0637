"""Frames in a video file, found, cut out and decoded by their timestamps."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vtdata.errors import blaming, require
from vtdata.frames import Frames
from vtdata.span import Span

SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi"}
# FFmpeg also knows playlists, which would make it open other files and addresses.
CONTAINERS = {"format_whitelist": "mov,matroska,avi"}
DEEP = ("gray10le", "gray12le", "gray16le")  # depths, which 8 bits would spoil
WORTH_A_SEEK = 0.25  # seconds of video


def read_video(content: Span) -> tuple[Frames, np.ndarray]:
    """A video's frames, and their times in nanoseconds from the first. One frame is decoded."""
    with _opened(content) as (container, stream):
        packets = [
            (packet.pts, packet.is_keyframe, packet.is_discard, packet.is_corrupt)
            for packet in container.demux(stream)
            if packet.size
        ]
        require(bool(packets), "it has no frames")
        require(all(pts is not None for pts, *_ in packets), "its frames have no timestamps")
        pts, is_key, hidden, corrupt = np.array(packets, np.int64).T
        # An AVI file counts the frames that its camera dropped.
        promised = 0 if container.format.name == "avi" else stream.frames
        whole = not corrupt.any() and (len(pts) >= promised or hidden.any())
        require(whole, f"it is cut short, at frame {len(pts)}")
        require(is_key.any(), "it has no key frame")
        keys = np.sort(pts[is_key == 1])
        shown = np.sort(pts[(hidden == 0) & (pts >= keys[0])])
        require(len(shown) * stream.height * stream.width > 0, "it shows no frames")
        places = np.column_stack([shown, keys[keys.searchsorted(shown, "right") - 1]])
        channels, dtype = (1, np.uint16) if stream.pix_fmt in DEEP else (3, np.uint8)
        shape, tick = (stream.height, stream.width, channels), stream.time_base * 10**9
    frames = Frames("video", shape, np.dtype(dtype), content, places)
    np.asarray(frames[:1])
    return frames, ((shown - shown[0]) * float(tick)).round().astype(np.int64)


def cut_video(frames: Frames) -> Frames:
    """A new file with these frames, those between and the few before. Nothing is recoded."""
    file = tempfile.NamedTemporaryFile(suffix=".mp4", prefix="frames-")  # noqa: SIM115
    origin, missing = int(frames.places[:, 1].min()), set(frames.places[:, 0].tolist())
    copied = []
    with _opened(frames.content) as (source, stream), av.open(file.name, "w") as target:
        copy = target.add_stream_from_template(stream, opaque=True)
        source.seek(origin, stream=stream)
        for packet in source.demux(stream):
            if packet.size and packet.pts >= origin:
                missing.discard(packet.pts)
                copied.append(packet.pts)
                packet.pts -= origin
                packet.dts = None if packet.dts is None else packet.dts - origin
                packet.stream = copy
                target.mux(packet)
                if not missing:
                    break
    cut, _ = read_video(Span.whole(Path(file.name), owner=file))
    require(not missing and len(cut) == len(copied), f"{frames.content.path} cannot be cut")
    return replace(cut, places=cut.places[np.sort(copied).searchsorted(frames.places[:, 0])])


def decode_video(frames: Frames) -> Iterator[np.ndarray]:
    with _opened(frames.content) as (container, stream):
        stream.thread_count = 1  # callers decode several episodes at once
        to_rgb, near = VideoReformatter(), WORTH_A_SEEK / float(stream.time_base)
        frame: Any = None
        for pts, key in frames.places.tolist():
            if frame is None or pts < frame.pts or key > frame.pts + near:
                container.seek(key, stream=stream)
                decoded = container.decode(stream)
                frame = next(decoded, None)
            while frame is not None and frame.pts < pts:
                frame = next(decoded, None)
            require(frame is not None and frame.pts == pts, f"its frame at {pts} does not decode")
            if frames.dtype == np.uint16:
                yield frame.to_ndarray()[..., None]
            else:
                yield to_rgb.reformat(frame, format="rgb24", threads=1).to_ndarray()


@contextmanager
def _opened(content: Span) -> Iterator[tuple[Any, Any]]:
    with (
        content.open() as file,
        blaming(content.path, av.FFmpegError),
        av.open(file, "r", options=CONTAINERS, metadata_errors="ignore") as container,
    ):
        require(bool(container.streams.video), "it has no video")
        yield container, container.streams.video[0]
