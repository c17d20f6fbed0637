"""One feature vector for a sensor's readings."""

from collections.abc import Sequence

from torch import Tensor, nn

from modules.nn.cnn import Layers, cnn
from modules.nn.stems import ConvStem, LinearStem, as_planes, planes_shape
from vtdata.schema import Stream


class Planes(nn.Module):
    """`as_planes`, as a layer."""

    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self._stream = stream

    def forward(self, x: Tensor) -> Tensor:
        return as_planes(self._stream, x)


def extractor(
    stream: Stream,
    shape: tuple[int, ...],
    hidden: int,
    channels: Sequence[int],
    layers: Layers | None,
    width: int,
    moments: int,
) -> nn.Sequential:
    """A CNN for a picture or taxel map, else an MLP: `(B, *shape)` → `(B, moments · width)`.

    The CNN has the given `layers`, or else one that halves the side for each of the `channels`.
    """
    features = moments * width
    if not stream.is_grid:
        return nn.Sequential(
            LinearStem(shape, hidden), nn.ReLU(), nn.Flatten(), nn.Linear(hidden, features)
        )
    if stream.is_picture and layers is None:
        stem = ConvStem(shape, channels[-1], channels[:-1])
        return nn.Sequential(
            stem, nn.ReLU(), nn.Flatten(), nn.Linear(stem.tokens * channels[-1], features)
        )
    layers = [(outputs, 3, 2, 1) for outputs in channels] if layers is None else layers
    network = cnn(planes_shape(stream, shape), layers, width)
    # A Gaussian's moments must not be bounded by the CNN's tanh.
    unbound = [nn.Linear(width, features)] if moments > 1 else []
    return nn.Sequential(Planes(stream), network, *unbound)
