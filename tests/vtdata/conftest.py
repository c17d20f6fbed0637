from itertools import count
from pathlib import Path

import av
import numpy as np
import pytest

from vtdata.importers import Options, convert

SHARED = Path(__file__).parents[3] / "shared/data"


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"the real recordings are not in {SHARED}")
    return SHARED


@pytest.fixture
def imported(tmp_path):
    numbers = count()

    def call(format, source, **options):
        return convert(format, source, tmp_path / f"imported{next(numbers)}", Options(**options))

    return call


@pytest.fixture(scope="session")
def film():
    """Writes a video whose frame i has the brightness 4 * i, and returns it as FFmpeg plays it."""

    def write(path, frames, rate=10, codec="libx264", first=0, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(path, "w") as container:
            stream = container.add_stream(codec, rate, {k: str(x) for k, x in options.items()})
            stream.height, stream.width = 64, 128
            stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            for i in range(first, first + frames):
                pixels = np.full((64, 128, 3), 4 * i % 256, np.uint8)
                pixels[:8, i % 40 : i % 40 + 8] = (255, 0, 0)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
            container.mux(stream.encode())
        with av.open(path) as container:
            return np.stack([x.to_ndarray(format="rgb24") for x in container.decode(video=0)])

    return write
