"""Networks that several methods share."""

from modules.nn.bridges import Bridge, BridgeFactory, CrossAttention, Pooling
from modules.nn.encoder import Encoder, EncoderFactory, Tokens

__all__ = [
    "Bridge",
    "BridgeFactory",
    "CrossAttention",
    "Encoder",
    "EncoderFactory",
    "Pooling",
    "Tokens",
]
