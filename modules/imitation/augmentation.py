"""Changes to raw readings that only training sees."""

import torch
from torch import Tensor


def random_shift(pictures: Tensor, pixels: int) -> Tensor:
    """Move each of `(B, ..., H, W, C)` by up to `pixels` each way, repeating the edges.

    The frames of one observation move together.
    """
    count, *_, height, width, colours = pictures.shape
    x = pictures.reshape(count, -1, height, width, colours)
    for axis in (3, 2):
        first, last = x.narrow(axis, 0, 1), x.narrow(axis, -1, 1)
        x = torch.cat([first] * pixels + [x] + [last] * pixels, dim=axis)
    crops = x.flatten(3).unfold(2, height, 1).unfold(3, width * colours, colours)
    down, across = torch.randint(2 * pixels + 1, (2, count), device=x.device)
    return crops[torch.arange(count, device=x.device), :, down, across].reshape(pictures.shape)
