"""An episode's pictures, kept encoded until they are needed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from vtdata.errors import blaming, require
from vtdata.span import Span

Encoding = Literal["zstd", "image", "image-bgr", "video"]


@dataclass(frozen=True)
class Frames:
    """Indexing selects frames and decodes nothing. Iterating and `np.asarray` decode.

    Attributes:
        encoding: `zstd` for each frame's pixels compressed by themselves, `image` for one image
            file after another (`image-bgr` if red and blue were swapped), or one `video` file.
        frame_shape: `(H, W, C)`
        dtype: The type of a pixel's values.
        content: The encoded bytes.
        places: int64 `(n, 2)`: each frame's offset and size in the content. In a video, its
            presentation timestamp and that of the key frame before it.
        trimmed: Whether these are fewer frames than the content was made for.
    """

    encoding: Encoding
    frame_shape: tuple[int, ...]
    dtype: np.dtype
    content: Span
    places: np.ndarray
    trimmed: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.frame_shape)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: np.ndarray | slice) -> "Frames":
        places = self.places[rows]
        return replace(self, places=places, trimmed=self.trimmed or len(places) < len(self))

    def __iter__(self) -> Iterator[np.ndarray]:
        if not len(self):
            return
        with blaming(self.content.path):
            for frame in self._decode():
                fits = (frame.shape, frame.dtype) == (self.frame_shape, self.dtype)
                require(fits, f"a frame has the shape {frame.shape}, not {self.frame_shape}")
                yield frame

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.fromiter(self, (dtype or self.dtype, self.frame_shape), len(self))

    def packed(self) -> tuple[np.ndarray, int, Iterator[bytes]]:
        """The places, size and pieces of a copy of the content. Of stills, it has only these."""
        if self.encoding == "video":
            return self.places, self.content.size, self._read([(0, self.content.size)])
        spans, which = np.unique(self.places, axis=0, return_inverse=True)
        sizes = spans[:, 1]
        places = np.column_stack([sizes.cumsum() - sizes, sizes])[which.ravel()]
        return places, int(sizes.sum()), self._read(spans.tolist())

    def _read(self, spans: Iterable[Sequence[int]], most: int = 2**20) -> Iterator[bytes]:
        with self.content.open() as file:
            for offset, size in spans:
                file.seek(offset)
                yield from (file.read(min(most, size - done)) for done in range(0, size, most))

    def _decode(self) -> Iterator[np.ndarray]:
        if self.encoding == "video":
            from vtdata.video import decode_video

            return decode_video(self)
        from vtdata.stills import decode_stills

        return decode_stills(self)
