"""Plain convolutional encoders over pictures and taxel maps."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from modules.nn.encoder import FUSED, Encoder, Tokens
from modules.nn.stems import as_planes, planes_shape
from vtdata.errors import require, require_positive
from vtdata.schema import Schema
from vtdata.window import Window

Layers = Sequence[Sequence[int]]
"""Each convolution's channels, kernel, stride and padding."""

IMAGE_LAYERS = ((32, 4, 4, 0), (32, 3, 2, 1), (64, 3, 2, 1))
TOUCH_LAYERS = ((16, 4, 4, 0), (32, 3, 2, 1))


def cnn(shape: tuple[int, ...], layers: Layers, width: int) -> nn.Sequential:
    """Convolutions and ReLUs, then DrQ-v2's trunk: `(B, C, H, W)` → `(B, width)`."""
    channels, *sides = shape
    modules: list[nn.Module] = []
    for layer in layers:
        sound = len(layer) == 4 and min(layer[:3]) > 0 and layer[3] >= 0
        require(sound, f"a layer is [channels, kernel, stride, padding], not {list(layer)}")
        outputs, kernel, stride, padding = layer
        sides = [(side + 2 * padding - kernel) // stride + 1 for side in sides]
        require(min(sides) > 0, f"the layer {list(layer)} leaves nothing of a map of {shape}")
        conv = nn.Conv2d(channels, outputs, kernel, stride, padding)
        nn.init.kaiming_normal_(conv.weight)
        modules += [conv, nn.ReLU()]
        channels = outputs
    trunk = nn.Linear(channels * math.prod(sides), width), nn.LayerNorm(width), nn.Tanh()
    return nn.Sequential(*modules, FlattenPixels(), *trunk)


class FlattenPixels(nn.Module):
    """`(B, C, H, W)` → `(B, H·W·C)`, which copies nothing when channels are stored last."""

    def forward(self, x: Tensor) -> Tensor:
        return x.movedim(1, -1).flatten(1)


def vector_network(shape: tuple[int, ...], width: int) -> nn.Sequential:
    return nn.Sequential(nn.Unflatten(0, (-1, 1)), nn.Flatten(), nn.Linear(math.prod(shape), width))


class CNNEncoder(Encoder):
    """One token for each sensor: a CNN's for a picture or taxel map, else a linear layer's.

    Touch sensors of one shape, such as a gripper's two pads, share their CNN.

    Args:
        schema: The streams; every sensor among them gives a token.
        window: How their readings are windowed. Stacked frames become channels.
        width: The size of a token.
        image_layers: For a camera, each convolution's channels, kernel, stride and padding.
        touch_layers: The same for touch.
    """

    def __init__(
        self,
        schema: Schema,
        window: Window,
        width: int = 128,
        image_layers: Layers = IMAGE_LAYERS,
        touch_layers: Layers = TOUCH_LAYERS,
    ) -> None:
        super().__init__(schema, window)
        require_positive(width=width)
        self.width = width
        self.network: dict[str, nn.Module] = {}
        pads: dict[tuple[int, ...], nn.Module] = {}
        for name, stream in self.schema.items():
            if not stream.is_grid:
                self.network[name] = vector_network(self.shapes[name], width)
                continue
            shape = planes_shape(stream, self.shapes[name])
            if stream.kind == "touch" and shape not in pads:
                pads[shape] = cnn(shape, touch_layers, width)
            is_pad = stream.kind == "touch"
            self.network[name] = pads[shape] if is_pad else cnn(shape, image_layers, width)
        self.networks = nn.ModuleList(dict.fromkeys(self.network.values()))

    def encode(self, inputs: dict[str, Tensor]) -> Tokens:
        tokens = [
            self.network[name](as_planes(self.schema[name], x) if self.schema[name].is_grid else x)
            for name, x in inputs.items()
        ]
        return Tokens(torch.stack(tokens, dim=1), tuple(inputs))


class UnifiedEncoder(Encoder):
    """One CNN over all pictures and taxel maps, enlarged to one size and stacked as channels.

    It gives a token of the stream `FUSED`, and one for each other sensor. An absent map is zero.

    Args:
        schema: The streams, with at least one picture or taxel map.
        window: How their readings are windowed.
        width: The size of a token.
        layers: Each convolution's channels, kernel, stride and padding.
    """

    def __init__(
        self, schema: Schema, window: Window, width: int = 128, layers: Layers = IMAGE_LAYERS
    ) -> None:
        super().__init__(schema, window)
        require_positive(width=width)
        self.width = width
        planes = {
            name: planes_shape(stream, self.shapes[name])
            for name, stream in self.schema.items()
            if stream.is_grid
        }
        require(bool(planes), "this encoder needs a picture or a taxel map")
        channels, heights, breadths = zip(*planes.values(), strict=True)
        self._grids, self._size = list(planes), (max(heights), max(breadths))
        self.cnn = cnn((sum(channels), *self._size), layers, width)
        others = [name for name in self.schema if name not in planes]
        self.network = {name: vector_network(self.shapes[name], width) for name in others}
        self.networks = nn.ModuleList(self.network.values())

    def encode(self, inputs: dict[str, Tensor]) -> Tokens:
        any_input, planes = next(iter(inputs.values())), []
        for name in self._grids:
            absent = any_input.new_zeros(()).expand(len(any_input), *self.shapes[name])
            x = as_planes(self.schema[name], inputs.get(name, absent))
            planes.append(nn.functional.interpolate(x, self._size))
        others = {name: net(inputs[name]) for name, net in self.network.items() if name in inputs}
        tokens = [self.cnn(torch.cat(planes, dim=1)), *others.values()]
        return Tokens(torch.stack(tokens, dim=1), (FUSED, *others))
