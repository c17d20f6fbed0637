"""Streams as LeRobot's features."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from vtdata.episode import Episode
from vtdata.errors import require
from vtdata.schema import Schema

JOINED = {"action": "action", "state": "observation.state"}  # its policies read one of each
QUALITY = 18  # H.264's constant rate factor


@dataclass
class Numbers:
    """One stream, or several side by side."""

    parts: Schema

    @property
    def shape(self) -> tuple[int, ...]:
        """`()` for a single number."""
        first, *_ = self.parts.values()
        size = sum(math.prod(stream.shape) for stream in self.parts.values())
        return () if size == 1 else (size,) if first.kind in JOINED else first.shape

    def values(self, episode: Episode) -> np.ndarray:
        flat = [episode[name].reshape(len(episode[name]), -1) for name in self.parts]
        return np.hstack(flat).reshape(-1, *self.shape)

    def described(self) -> dict[str, Any]:
        names = [
            own
            for name, stream in self.parts.items()
            for own in stream.names or (f"{name}.{i}" for i in range(math.prod(stream.shape)))
        ]
        return {
            "dtype": np.result_type(*(stream.dtype for stream in self.parts.values())).name,
            "shape": self.shape or (1,),
            "names": names if len(self.shape) == 1 else None,
        }


@dataclass
class Video:
    stream: str
    height: int
    width: int

    def write(self, path: Path, frames: Iterable[np.ndarray], fps: int) -> None:
        with av.open(path, "w") as container:
            # Every other frame is a key frame, as in LeRobot's own videos, so seeking is quick.
            options = {"crf": str(QUALITY), "g": "2", "preset": "veryfast"}
            video = container.add_stream("libx264", fps, options)
            video.height, video.width, video.pix_fmt = self.height, self.width, self._pixel_format
            for frame in frames:
                pixels = np.ascontiguousarray(np.broadcast_to(frame, (self.height, self.width, 3)))
                container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            container.mux(video.encode())

    def described(self, fps: int) -> dict[str, Any]:
        about = {"height": self.height, "width": self.width, "channels": 3, "codec": "h264"}
        about |= {"fps": fps, "pix_fmt": self._pixel_format, "is_depth_map": False}
        return {
            "dtype": "video",
            "shape": (self.height, self.width, 3),
            "names": ["height", "width", "channels"],
            "info": {f"video.{key}": x for key, x in about.items()} | {"has_audio": False},
        }

    @property
    def _pixel_format(self) -> str:
        return "yuv444p" if self.height % 2 or self.width % 2 else "yuv420p"


def features_of(schema: Schema) -> tuple[dict[str, Numbers], dict[str, Video], list[str]]:
    """The features by LeRobot's names, and sentences that say what each is."""
    groups, videos, report = dict[str, list[str]](), dict[str, Video](), []
    for name, stream in schema.items():
        short = name.removeprefix("observation_").removeprefix("images_").removeprefix("next_")
        if stream.kind == "other":
            report.append(f"`{name}` is left out, as its kind is `other`.")
        elif not stream.is_picture:
            key = f"{'next' if stream.kind in ('reward', 'flag') else 'observation'}.{short}"
            key = f"{key}_{name}" if key in (*groups, *JOINED.values()) else key
            groups.setdefault(JOINED.get(stream.kind, key), []).append(name)
        elif stream.dtype == "uint8" and stream.shape[2:] in ((1,), (3,)):
            key = f"observation.images.{name if f'observation.images.{short}' in videos else short}"
            videos[key] = Video(name, *stream.shape[:2])
            report.append(f"`{key}` is `{name}`, as H.264 of CRF {QUALITY}, which is lossy.")
        else:
            report.append(f"`{name}` is left out: a video holds only 8-bit grey or colour.")
    require(bool(groups or videos), "there is no stream that LeRobot can hold")
    report += [f"`{key}` is `{'`, then `'.join(names)}`." for key, names in groups.items()]
    return {key: Numbers(schema.select(names)) for key, names in groups.items()}, videos, report
