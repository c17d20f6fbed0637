"""Frames that are encoded one by one."""

import io
import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import zstandard
from PIL import Image, ImageMode

from vtdata.errors import InputError, blaming, require
from vtdata.frames import Encoding, Frames
from vtdata.span import Span

# Pillow reads some other formats by running a program.
FORMATS = ("JPEG", "PNG", "WEBP", "JPEG2000", "TIFF", "BMP", "PPM")
SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".jp2", ".tif", ".tiff", ".bmp", ".ppm", ".pgm"}
FAULTS = (OSError, SyntaxError, ValueError, Image.DecompressionBombError, zstandard.ZstdError)
PLAIN_MODES = {"1": "L", "P": "RGB", "CMYK": "RGB", "YCbCr": "RGB"}


class Spool:
    """Gathers one episode's frames in a temporary file, so that memory holds only one.

    Pixels are compressed without loss, and image files stay as they are.

    Args:
        jpeg: Store 8-bit grey and colour frames as JPEG of this quality instead.
        bgr: Whether the image files have red and blue swapped.
        folder: Where the temporary file goes.
    """

    def __init__(
        self, jpeg: int | None = None, bgr: bool = False, folder: Path | None = None
    ) -> None:
        self._jpeg, self._bgr = jpeg, bgr
        self._file = tempfile.NamedTemporaryFile(dir=folder, prefix="frames-")  # noqa: SIM115
        self._compressor = zstandard.ZstdCompressor(level=3)
        self._places: list[tuple[int, int]] = []
        self._form: tuple[Encoding, tuple[int, ...], np.dtype] | None = None

    def add(self, frame: np.ndarray | bytes) -> None:
        """Add pixels `(H, W, C)`, or the bytes of an image file."""
        encoding, content, shape, dtype = self._encode(frame)
        self._form = first = self._form or (encoding, shape, dtype)
        if first != (encoding, shape, dtype):
            raise InputError(
                f"frame {len(self._places)} is {dtype} of shape {shape}, "
                f"but the first is {first[2]} of shape {first[1]}"
            )
        self._places.append((self._file.tell(), self._file.write(content)))

    def extend(self, frames: Iterable[np.ndarray | bytes]) -> "Spool":
        for frame in frames:
            self.add(frame)
        return self

    def frames(self) -> Frames:
        """All that were added, of which there must be one."""
        assert self._form is not None
        self._file.flush()
        content = Span.whole(Path(self._file.name), owner=self._file)
        return Frames(*self._form, content, np.array(self._places, np.int64))

    def _encode(
        self, frame: np.ndarray | bytes
    ) -> tuple[Encoding, bytes, tuple[int, ...], np.dtype]:
        encoding: Encoding = "image-bgr" if self._bgr else "image"
        if isinstance(frame, bytes):
            kind, shape, dtype = _examine(frame)
            if kind == "JPEG" or not is_lossy(self._jpeg, shape, dtype):
                return encoding, frame, shape, dtype
            frame = _pixels(frame)
        frame = np.ascontiguousarray(frame, frame.dtype.name)
        if not is_lossy(self._jpeg, frame.shape, frame.dtype):
            return "zstd", self._compressor.compress(frame.data), frame.shape, frame.dtype
        buffer = io.BytesIO()
        _image(frame).save(buffer, "JPEG", quality=self._jpeg)
        return encoding, buffer.getvalue(), frame.shape, frame.dtype


def is_lossy(jpeg: int | None, shape: tuple[int, ...], dtype: np.dtype | str) -> bool:
    """Whether such frames become JPEG files if that quality is asked for."""
    return jpeg is not None and dtype == "uint8" and len(shape) == 3 and shape[2] in (1, 3)


def is_image_file(content: bytes) -> bool:
    """Whether bytes begin as a JPEG, PNG or WebP file does."""
    return content.startswith((b"\xff\xd8\xff", b"\x89PNG\r\n")) or content[8:12] == b"WEBP"


def decode_stills(frames: Frames) -> Iterator[np.ndarray]:
    size = math.prod(frames.frame_shape) * frames.dtype.itemsize
    decompressor = zstandard.ZstdDecompressor()
    with frames.content.open() as file, blaming("a frame", *FAULTS):
        for offset, length in frames.places.tolist():
            file.seek(offset)
            content = file.read(length)
            if frames.encoding == "zstd":
                require(zstandard.frame_content_size(content) == size, "it has the wrong size")
                yield np.ndarray(frames.frame_shape, frames.dtype, decompressor.decompress(content))
            else:
                pixels = _pixels(content)
                swapped = frames.encoding == "image-bgr" and pixels.shape[-1] == 3
                yield pixels[..., ::-1] if swapped else pixels


def resize(frame: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """8-bit pixels are averaged. Others, such as depths, take the nearest pixel's value."""
    height, width = size[:2]
    if frame.shape[:2] == (height, width):
        return frame
    if frame.dtype == np.uint8 and frame.shape[-1] in (1, 3):
        resized = _image(frame).resize((width, height), Image.Resampling.BILINEAR)
        return np.asarray(resized).reshape(height, width, -1)
    rows, columns = ((2 * np.arange(m) + 1) * n // (2 * m) for m, n in zip(size[:2], frame.shape))  # noqa: B905
    return frame[rows[:, None], columns]


def _image(frame: np.ndarray) -> Image.Image:
    return Image.fromarray(frame[..., 0] if frame.shape[-1] == 1 else frame)


def _pixels(content: bytes) -> np.ndarray:
    image = Image.open(io.BytesIO(content), formats=FORMATS)
    pixels = np.asarray(image.convert(mode) if (mode := PLAIN_MODES.get(image.mode)) else image)
    return np.atleast_3d(pixels.astype(pixels.dtype.name, copy=False))


def _examine(content: bytes) -> tuple[str | None, tuple[int, ...], np.dtype]:
    """An image file's format, shape and type, after the cheapest check that it is whole."""
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        mode = ImageMode.getmode(PLAIN_MODES.get(image.mode, image.mode))
        shape = (image.height, image.width, len(mode.bands))
        if image.format == "JPEG":
            image.draft(None, (1, 1))
            image.load()
        else:
            image.verify()
    except Image.UnidentifiedImageError:
        raise InputError(f"it is not an image in any of {', '.join(FORMATS)}") from None
    except FAULTS as error:
        raise InputError(f"the image is damaged: {error}") from None
    return image.format, shape, np.dtype(np.dtype(mode.typestr).name)
