"""Transformers over the tokens of all sensors."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

from modules.nn.encoder import CLS, Encoder, Readings, Tokens
from modules.nn.stems import ConvStem, LinearStem, Stem
from modules.nn.transformer import Block, transformer
from vtdata.schema import Schema, Stream
from vtdata.window import Window


class TransformerEncoder(Encoder):
    """A stem for each sensor, one learned embedding of position and modality, and a transformer.

    Subclasses choose the stems: `stem` makes one from a stream and the shape of its window.

    Attributes:
        readout: Further layers between `fuse` and a policy, which a decoder goes without.
    """

    def __init__(
        self,
        schema: Schema,
        window: Window,
        stem: Callable[[Stream, tuple[int, ...]], Stem],
        width: int,
        depth: int,
        heads: int,
        mlp_ratio: int,
        cls_token: bool,
        readout: int = 0,
    ) -> None:
        super().__init__(schema, window)
        self.width, self.heads, self.mlp_ratio = width, heads, mlp_ratio
        self.stem = {name: stem(self.schema[name], shape) for name, shape in self.shapes.items()}
        # ModuleDict refuses names like "keys".
        self.stems = nn.ModuleList(dict.fromkeys(self.stem.values()))
        self.positions = nn.ParameterList(
            0.5 * torch.randn(stem.tokens, width) for stem in self.stem.values()
        )
        self.fuse = transformer(width, depth, heads, mlp_ratio)
        self.cls = nn.Parameter(0.5 * torch.randn(width)) if cls_token else None
        self.readout = transformer(width, readout, heads, mlp_ratio) if readout else nn.Sequential()

    def token_streams(self, streams: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in streams for _ in range(self.stem[name].tokens))

    def embed(self, inputs: dict[str, Tensor]) -> Tensor:
        """The sensor embeddings before fusion, `(B, N, width)`."""
        embeddings = [
            stem(inputs[name]) + position
            for (name, stem), position in zip(self.stem.items(), self.positions, strict=True)
            if name in inputs
        ]
        return torch.cat(embeddings, dim=1)

    def with_cls(self, embeddings: Tensor) -> Tensor:
        """The transformer's input: the embeddings, and after them the CLS token if there is one."""
        if self.cls is None:
            return embeddings
        return torch.cat([embeddings, self.cls.expand(len(embeddings), 1, -1)], dim=1)

    def encode(self, inputs: dict[str, Tensor]) -> Tokens:
        streams = self.token_streams(inputs) + (() if self.cls is None else (CLS,))
        return Tokens(self.readout(self.fuse(self.with_cls(self.embed(inputs)))), streams)

    def encode_visible(self, inputs: dict[str, Tensor], visible: Tensor) -> Tensor:
        """The fused tokens at the places `visible (B, kept)`, which see no others but the CLS."""
        seen = self.embed(inputs).take_along_dim(visible[..., None], dim=1)
        return self.fuse(self.with_cls(seen))

    def attention(self, readings: Readings) -> list[Tensor]:
        x, layers = self.with_cls(self.embed(self.normalise(readings))), []
        for layer in (*self.fuse, *self.readout):
            if isinstance(layer, Block):
                layers.append(layer.attention(x))
            x = layer(x)
        return layers


class MultisensoryEncoder(TransformerEncoder):
    """MSDP's encoder (§4.1): a grid of tokens for an image, and one token for any other sensor.

    Args:
        schema: The streams; every sensor among them gets a stem.
        window: How their readings are windowed.
        width: The size of a token.
        depth: The transformer's layers.
        heads: Its attention heads.
        mlp_ratio: Its MLPs' hidden size, in widths.
        channels: The image stem's hidden layers. One more layer gives the tokens.
        cls_token: Whether to add a learned token of the stream `CLS`, which is never masked.
        convolve_gels: Whether pictures of touch get an image's stem, and not a linear one.
    """

    def __init__(
        self,
        schema: Schema,
        window: Window,
        width: int = 128,
        depth: int = 2,
        heads: int = 4,
        mlp_ratio: int = 2,
        channels: Sequence[int] = (16, 32, 64),
        cls_token: bool = False,
        convolve_gels: bool = False,
    ) -> None:
        def stem(stream: Stream, shape: tuple[int, ...]) -> Stem:
            if stream.kind == "image" or (convolve_gels and stream.is_picture):
                return ConvStem(shape, width, channels)
            return LinearStem(shape, width)

        super().__init__(schema, window, stem, width, depth, heads, mlp_ratio, cls_token)
