"""ViTaS: visual-tactile soft fusion contrastive learning, and its baselines' losses."""

from modules.vitas.contrastive import SoftFusionContrastive, TimeContrastive
from modules.vitas.cvae import CVAE
from modules.vitas.heads import Alignment, Contact, Divergence
from modules.vitas.m3l import MaskedAutoencoding
from modules.vitas.vtt import ImageRewardVAE

__all__ = [
    "CVAE",
    "Alignment",
    "Contact",
    "Divergence",
    "ImageRewardVAE",
    "MaskedAutoencoding",
    "SoftFusionContrastive",
    "TimeContrastive",
]
