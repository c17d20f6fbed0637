"""MultiSensory Dynamic Pretraining (Krohn, Prasad, Tiboni and Chalvatzaki)."""

from modules.msdp.pretraining import MaskedPretraining
from modules.nn.multisensory import MultisensoryEncoder

__all__ = ["MaskedPretraining", "MultisensoryEncoder"]
