"""The master's encoder (§III-B), and the same stems without fusion for its baselines."""

import math

import torch
from torch import Tensor, nn

from modules.nn.cnn import IMAGE_LAYERS, TOUCH_LAYERS, Layers
from modules.nn.encoder import Encoder, Readings, Tokens
from modules.nn.mlp import mlp
from modules.nn.patches import PatchStem
from modules.resipolicy.fusion import GatedCrossAttention, in_contact
from vtdata.errors import require, require_positive
from vtdata.schema import Schema
from vtdata.window import Window


class StemEncoder(Encoder):
    """A grid of tokens for each picture and taxel map, and a few for any other sensor.

    Touch sensors of one shape, such as a gripper's two pads, share their stem.

    Args:
        schema: The streams; every sensor among them gets a stem.
        window: How their readings are windowed. Stacked frames become channels.
        width: The size of a token.
        patch: The side, in pixels, of the square that a token stands for.
        image_layers: For a camera, each convolution's channels, kernel, stride and padding.
        touch_layers: The same for touch.
        vector_tokens: How many tokens a low-dimensional sensor gets, from an MLP.
    """

    def __init__(
        self,
        schema: Schema,
        window: Window,
        width: int = 32,
        patch: int = 16,
        image_layers: Layers = IMAGE_LAYERS,
        touch_layers: Layers = TOUCH_LAYERS,
        vector_tokens: int = 4,
    ) -> None:
        super().__init__(schema, window)
        require_positive(width=width, patch=patch, vector_tokens=vector_tokens)
        self.width, self.stem = width, dict[str, nn.Module]()
        pads: dict[tuple[int, ...], nn.Module] = {}
        for name, stream in self.schema.items():
            shape = self.shapes[name]
            if not stream.is_grid:
                self.stem[name] = _vector_stem(shape, vector_tokens, width)
            elif stream.kind == "image":
                self.stem[name] = PatchStem(stream, shape, width, patch, image_layers)
            else:
                if shape not in pads:
                    pads[shape] = PatchStem(stream, shape, width, patch, touch_layers)
                self.stem[name] = pads[shape]
        self.stems = nn.ModuleList(dict.fromkeys(self.stem.values()))

    def embed(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Each sensor's tokens `(B, n, width)`."""
        tokens = {name: self.stem[name](x) for name, x in inputs.items()}
        return {name: nn.functional.layer_norm(x, [self.width]) for name, x in tokens.items()}

    def encode(self, inputs: dict[str, Tensor]) -> Tokens:
        return _joined(self.embed(inputs))


class GatedEncoder(StemEncoder):
    """Visual tokens, which draw on tactile ones only in contact, and the low-dimensional features.

    Out of contact, neither the touch sensors nor the `contact` stream affect the output.

    Args:
        schema: The streams, with at least one camera. Touch is optional.
        window: How their readings are windowed.
        contact: The sensor whose latest reading is f in Eq. 1.
        threshold: τ, in that sensor's raw units. With none, the gate is always open.
        heads: Those of the cross-attention.
        width: The size of a token.
        patch: The side, in pixels, of the square that a token stands for.
        image_layers: For a camera, each convolution's channels, kernel, stride and padding.
        touch_layers: The same for touch.
        vector_tokens: How many tokens a low-dimensional sensor gets, from an MLP.
    """

    def __init__(
        self,
        schema: Schema,
        window: Window,
        contact: str = "fingertip",
        threshold: float | None = 0.1,
        heads: int = 2,
        width: int = 32,
        patch: int = 16,
        image_layers: Layers = IMAGE_LAYERS,
        touch_layers: Layers = TOUCH_LAYERS,
        vector_tokens: int = 4,
    ) -> None:
        super().__init__(schema, window, width, patch, image_layers, touch_layers, vector_tokens)
        require(len(self.schema.of_kind("image")) > 0, "the queries are visual: it needs a camera")
        if threshold is not None:
            require(threshold >= 0, f"threshold must not be negative, but is {threshold}")
            self.schema.select([contact])
        self.contact, self.threshold = contact, threshold
        self.fuse = GatedCrossAttention(width, heads)
        blank = {name: torch.zeros(1, *shape) for name, shape in self.shapes.items()}
        self.positions = nn.ParameterList(
            0.2 * torch.randn(x.shape[1:]) for x in self.embed(blank).values()
        )

    def gate(self, readings: Readings) -> Tensor | None:
        """Eq. 1 for a batch of raw readings, `(B,)`. With no threshold there is no gate."""
        if self.threshold is None:
            return None
        given = self.contact in readings.keys()  # noqa: SIM118
        require(given, f"the readings lack {self.contact}, which says whether there is contact")
        force = self.latest(self.contact, torch.as_tensor(readings[self.contact]))
        return in_contact(force, self.threshold).to(self.positions[0].device)

    def forward(self, readings: Readings) -> Tokens:
        return self.encode(self.normalise(readings), self.gate(readings))

    def encode(self, inputs: dict[str, Tensor], contact: Tensor | None = None) -> Tokens:
        positions = dict(zip(self.schema, self.positions, strict=True))
        tokens = {name: x + positions[name] for name, x in self.embed(inputs).items()}
        visual = {name: tokens.pop(name) for name in self.schema.of_kind("image") if name in tokens}
        require(bool(visual), "the readings hold no camera's picture")
        queries, streams = _joined(visual)
        if contact is None:
            contact = queries.new_ones(len(queries), dtype=torch.bool)
        tactile = [tokens.pop(name) for name in self.schema.of_kind("touch") if name in tokens]
        fused = self.fuse(queries, torch.cat([queries[:, :0], *tactile], dim=1), contact)
        if self.contact in tokens:
            tokens[self.contact] = tokens[self.contact].where(contact[:, None, None], 0)
        by_camera = fused.split([streams.count(name) for name in visual], dim=1)
        return _joined(dict(zip(visual, by_camera, strict=True)) | tokens)


def _vector_stem(shape: tuple[int, ...], tokens: int, width: int) -> nn.Module:
    network = mlp(math.prod(shape), [tokens * width], tokens * width)
    flatten = nn.Unflatten(0, (-1, 1)), nn.Flatten()  # a scalar too
    return nn.Sequential(*flatten, network, nn.Unflatten(1, (tokens, width)))


def _joined(tokens: dict[str, Tensor]) -> Tokens:
    streams = tuple(name for name, x in tokens.items() for _ in range(x.shape[1]))
    return Tokens(torch.cat(list(tokens.values()), dim=1), streams)
