"""How hard a policy works against what it touches."""

from torch import Tensor

from modules.metrics.mean import EpisodeMean


def force_interaction(wrench: Tensor) -> Tensor:
    """MSDP's A.4: the standard deviation of an episode's wrenches `(T, components)`.

    It is taken over time and then averaged, so that the tool's constant weight does not count.
    """
    return wrench.double().std(0, correction=0).mean()


class ForceInteraction(EpisodeMean):
    """Its mean over episodes."""

    def update(self, *wrenches: Tensor) -> None:
        """Add one episode, as the mean over its force-torque sensors."""
        super().update(*map(force_interaction, wrenches))
