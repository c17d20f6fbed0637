"""Lays a hand's small patches out as one map."""

from collections.abc import Sequence

import numpy as np

from vtdata.errors import require


def hand_map(patches: np.ndarray, fingers: Sequence[int], size: int = 32) -> np.ndarray:
    """One zero-padded map `(..., 3, size, size)` of patches `(..., pads, 3, rows, columns)`.

    Each finger is a column that grows down the map, as rows do within a patch. The palm is a row
    above them.

    Args:
        patches: Finger by finger, each from its base to its tip, and then any of the palm.
        fingers: How many patches each finger has.
        size: The side of the map.
    """
    *batch, count, channels, rows, columns = patches.shape
    palm = count - sum(fingers)
    require(palm >= 0, f"the fingers have {sum(fingers)} patches, but there are only {count}")
    high, wide = max(fingers) + 1, max(len(fingers), palm)
    require(
        high * rows <= size and wide * columns <= size,
        f"{high}×{wide} patches of {rows}×{columns} do not fit in a map of {size}×{size}",
    )
    cells = [(1 + link, finger) for finger, links in enumerate(fingers) for link in range(links)]
    cells += [(0, (wide - palm) // 2 + i) for i in range(palm)]

    whole = np.zeros((*batch, channels, size, size), patches.dtype)
    for patch, (row, column) in zip(np.moveaxis(patches, -4, 0), cells, strict=True):
        top = row * (size // high) + (size // high - rows) // 2
        left = column * (size // wide) + (size // wide - columns) // 2
        whole[..., top : top + rows, left : left + columns] = patch
    return whole
