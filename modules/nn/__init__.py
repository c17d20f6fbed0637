"""Networks that several methods share."""

from modules.nn.bridges import (
    Bridge,
    BridgeFactory,
    ClsToken,
    Compression,
    Concatenation,
    CrossAttention,
    FusedToken,
    Pooling,
    Trunk,
)
from modules.nn.cnn import CNNEncoder, UnifiedEncoder
from modules.nn.encoder import Encoder, EncoderFactory, Tokens
from modules.nn.fusion import ConcatEncoder, FusionEncoder, ProductOfExpertsEncoder
from modules.nn.multisensory import MultisensoryEncoder, TransformerEncoder
from modules.nn.patches import PatchEncoder

__all__ = [
    "Bridge",
    "BridgeFactory",
    "CNNEncoder",
    "ClsToken",
    "Compression",
    "ConcatEncoder",
    "Concatenation",
    "CrossAttention",
    "Encoder",
    "EncoderFactory",
    "FusedToken",
    "FusionEncoder",
    "MultisensoryEncoder",
    "PatchEncoder",
    "Pooling",
    "ProductOfExpertsEncoder",
    "Tokens",
    "TransformerEncoder",
    "Trunk",
    "UnifiedEncoder",
]
