"""Networks that several methods share."""

from modules.nn.bridges import (
    Bridge,
    BridgeFactory,
    ClsToken,
    Concatenation,
    CrossAttention,
    Pooling,
)
from modules.nn.cnn import CNNEncoder, UnifiedEncoder
from modules.nn.encoder import Encoder, EncoderFactory, Tokens
from modules.nn.fusion import ConcatEncoder, FusionEncoder, ProductOfExpertsEncoder

__all__ = [
    "Bridge",
    "BridgeFactory",
    "CNNEncoder",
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
    "UnifiedEncoder",
]
