"""ROS image messages as frames."""

import re
from typing import Any

import numpy as np

from vtdata.errors import InputError, require
from vtdata.stills import is_image_file

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
COLOURS = re.compile(r"(mono|rgba?|bgra?|bayer_[rgb]{4})(8|16)")
OPENCV = re.compile(r"(8|16|32|64)([USF])C(\d?)")
PACKED = ("yuv422", "yuv422_yuy2", "uyvy", "yuyv")  # kept as they are: two values a pixel
DEPTH_HEADER = 12  # bytes before the PNG file in `compressedDepth`


def picture(message: Any) -> np.ndarray | bytes:
    """Pixels with red first, or an image file."""
    require(len(message.data) > 0, "a message has no pixels")
    if hasattr(message, "format"):
        skip = DEPTH_HEADER if re.match("(16UC1|mono16); *compressedDepth", message.format) else 0
        content = message.data[skip:].tobytes()
        require(is_image_file(content), f"the format {message.format!r} is not read")
        return content

    encoding = message.encoding
    if found := COLOURS.fullmatch(encoding):
        channels = len(found[1]) if found[1].startswith(("rgb", "bgr")) else 1
        code = f"u{int(found[2]) // 8}"
    elif found := OPENCV.fullmatch(encoding):
        channels = int(found[3] or 1)
        code = {"U": "u", "S": "i", "F": "f"}[found[2]] + str(int(found[1]) // 8)
    elif encoding in PACKED:
        channels, code = 2, "u1"
    else:
        raise InputError(f"the encoding {encoding!r} is not read")
    dtype = np.dtype((">" if message.is_bigendian else "<") + code)
    shape, used = (
        (message.height, message.width, channels),
        message.width * channels * dtype.itemsize,
    )
    row = len(message.data) // max(1, message.height)  # which some drivers give wrongly as `step`
    require(row >= used > 0, f"{len(message.data)} bytes are too few for {shape} of {encoding}")
    rows = message.data[: message.height * row].reshape(-1, row)[:, :used]
    pixels = np.ascontiguousarray(rows).view(dtype).reshape(shape)
    return pixels[..., [2, 1, 0, 3][:channels]] if encoding.startswith("bgr") else pixels
