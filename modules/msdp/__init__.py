"""MultiSensory Dynamic Pretraining (Krohn, Prasad, Tiboni and Chalvatzaki)."""

from modules.msdp.encoder import MultisensoryEncoder
from modules.msdp.pretraining import MaskedPretraining

__all__ = ["MaskedPretraining", "MultisensoryEncoder"]
