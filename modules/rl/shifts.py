"""DrQ's augmentation."""

import torch
from torch import Tensor

from vtdata.schema import Stream


def shifted(planes: Tensor, down: Tensor, right: Tensor) -> Tensor:
    """Move each of `(B, ..., H, W)` by whole cells `(B,)`, repeating the edge that it uncovers."""
    height, breadth = planes.shape[-2:]
    rows = (torch.arange(height, device=planes.device) - down[:, None]).clamp(0, height - 1)
    columns = (torch.arange(breadth, device=planes.device) - right[:, None]).clamp(0, breadth - 1)
    # Copying whole rows, and picking columns by a product, is four times as fast as gathering.
    lines = planes.reshape(-1, breadth)
    tops = torch.arange(0, len(lines), height, device=planes.device).view(len(planes), -1, 1)
    moved = lines.index_select(0, (tops + rows[:, None]).flatten()).view(len(planes), -1, breadth)
    picks = torch.eye(breadth, dtype=planes.dtype, device=planes.device)[columns]
    return (moved @ picks.mT).view(planes.shape)


def random_shift(stream: Stream, x: Tensor, most: int) -> Tensor:
    """Move each sample of pictures or taxel maps by up to `most` cells, all its frames alike."""
    if not (most and stream.is_grid):
        return x
    down, right = torch.randint(-most, most + 1, (2, len(x)), device=x.device)
    if stream.is_picture:
        return shifted(x.movedim(-1, -3), down, right).movedim(-3, -1)
    return shifted(x, down, right)
