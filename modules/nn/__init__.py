"""Networks that several methods share."""

from modules.nn.bridges import (
    Bridge,
    BridgeFactory,
    ClsToken,
    Concatenation,
    CrossAttention,
    Pooling,
)
from modules.nn.encoder import Encoder, EncoderFactory, Tokens
from modules.nn.fusion import ConcatEncoder, FusionEncoder, ProductOfExpertsEncoder

__all__ = [
    "Bridge",
    "BridgeFactory",
    "ClsToken",
    "ConcatEncoder",
    "Concatenation",
    "CrossAttention",
    "Encoder",
    "EncoderFactory",
    "FusionEncoder",
    "Pooling",
    "ProductOfExpertsEncoder",
    "Tokens",
]
