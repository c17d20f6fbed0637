"""M²-ResiPolicy: a diffusion master with contact-gated touch, and a fast residual on force."""

from modules.resipolicy.actions import FineActions
from modules.resipolicy.corrector import Corrector, CorrectorFactory
from modules.resipolicy.encoder import GatedEncoder, StemEncoder
from modules.resipolicy.learner import ResidualLearner
from modules.resipolicy.policy import ResiPolicy

__all__ = [
    "Corrector",
    "CorrectorFactory",
    "FineActions",
    "GatedEncoder",
    "ResiPolicy",
    "ResidualLearner",
    "StemEncoder",
]
