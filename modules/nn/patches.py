"""A transformer over the patches of pictures and taxel maps, as M3L and VTT have."""

from itertools import takewhile

import torch
from torch import Tensor, nn

from modules.nn.cnn import FlattenPixels, Layers, cnn
from modules.nn.multisensory import TransformerEncoder
from modules.nn.stems import LinearStem, Stem, as_planes, planes_shape
from vtdata.errors import require, require_positive
from vtdata.schema import Schema, Stream
from vtdata.window import Window


class PatchStem(Stem):
    """A token for each square of `side` pixels or taxels: the `layers`, then a linear map."""

    def __init__(
        self, stream: Stream, shape: tuple[int, ...], width: int, side: int, layers: Layers
    ) -> None:
        planes = _, height, breadth = planes_shape(stream, shape)
        require(
            height % side == breadth % side == 0,
            f"patches of {side}×{side} do not tile a map of {height}×{breadth}",
        )
        rows, columns = self._grid = height // side, breadth // side
        super().__init__(shape, tokens=rows * columns)
        self._stream, self._side = stream, side
        convolutions = takewhile(lambda x: type(x) is not FlattenPixels, cnn(planes, layers, 1))
        self.layers = nn.Sequential(*convolutions)
        _, channels, high, broad = self.layers(torch.zeros(1, *planes)).shape
        require(
            high % rows == broad % columns == 0,
            f"the layers leave a map of {high}×{broad}, which {rows}×{columns} patches do not tile",
        )
        kernel = high // rows, broad // columns
        self.layers.append(nn.Conv2d(channels, width, kernel, stride=kernel))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(as_planes(self._stream, x)).flatten(2).mT.contiguous()

    def assemble(self, patches: Tensor) -> Tensor:
        (rows, columns), side = self._grid, self._side
        grid = patches.reshape(len(patches), rows, columns, -1, side, side)
        planes = grid.permute(0, 3, 1, 4, 2, 5)
        if not self._stream.is_picture:
            return planes.reshape(-1, *self.shape)
        *frames, height, breadth, colours = self.shape
        return planes.reshape(-1, *frames, colours, height, breadth).movedim(-3, -1)


class PatchEncoder(TransformerEncoder):
    """A grid of tokens for each picture and taxel map, and one token for any other sensor.

    Touch sensors of one shape, such as a gripper's two pads, share their stem.

    Args:
        schema: The streams; every sensor among them gets a stem.
        window: How their readings are windowed. Stacked frames become channels.
        width: The size of a token.
        depth: The transformer's layers.
        heads: Its attention heads.
        mlp_ratio: Its MLPs' hidden size, in widths.
        readout: Further layers that a policy reads through, and a masked autoencoder does not.
        image_patch: The side of a camera's patches.
        touch_patch: The side of a touch sensor's.
        image_layers: Convolutions before a camera's patches are cut, as `CNNEncoder` takes them.
        touch_layers: The same for touch.
        cls_token: Whether to add a learned token of the stream `CLS`.
    """

    def __init__(
        self,
        schema: Schema,
        window: Window,
        width: int = 64,
        depth: int = 2,
        heads: int = 4,
        mlp_ratio: int = 2,
        readout: int = 0,
        image_patch: int = 16,
        touch_patch: int = 16,
        image_layers: Layers = (),
        touch_layers: Layers = (),
        cls_token: bool = False,
    ) -> None:
        require_positive(width=width, depth=depth, image_patch=image_patch, touch_patch=touch_patch)
        require(readout >= 0, f"readout must not be negative, but is {readout}")
        pads: dict[tuple[int, ...], Stem] = {}

        def stem(stream: Stream, shape: tuple[int, ...]) -> Stem:
            if not stream.is_grid:
                return LinearStem(shape, width)
            if stream.kind == "image":
                return PatchStem(stream, shape, width, image_patch, image_layers)
            if shape not in pads:
                pads[shape] = PatchStem(stream, shape, width, touch_patch, touch_layers)
            return pads[shape]

        super().__init__(schema, window, stem, width, depth, heads, mlp_ratio, cls_token, readout)
