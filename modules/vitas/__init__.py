"""ViTaS: visual-tactile soft fusion contrastive learning, and its baselines' losses."""

from modules.vitas.contrastive import SoftFusionContrastive, TimeContrastive
from modules.vitas.cvae import CVAE

__all__ = ["CVAE", "SoftFusionContrastive", "TimeContrastive"]
