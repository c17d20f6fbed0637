"""What every policy offers to whatever runs it: a simulator, or a robot."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from modules.nn.encoder import Encoder, Readings
from modules.part import Part
from vtdata.errors import require
from vtdata.schema import Schema
from vtdata.window import Window


class Runner:
    """Acts in a batch of episodes, and holds what a policy remembers of them.

    Attributes:
        reflex: For a fast policy, what maps each wrench reading `(episodes, 6)` that comes between
            two steps to the actions `(episodes, A)` that hold from then on.
    """

    reflex: Callable[[np.ndarray], np.ndarray] | None = None

    def reset(self, ids: np.ndarray, rngs: Sequence[np.random.Generator]) -> None:
        """Begin the episodes `ids` anew. All chance in each comes from its generator."""

    def __call__(self, readings: Readings) -> Tensor:
        """This step's actions `(episodes, A)`, from each episode's raw observation."""
        raise NotImplementedError


class Memoryless(Runner):
    """Acts by a function of the present observation."""

    def __init__(self, act: Callable[[Readings], Tensor]) -> None:
        self._act = act

    def __call__(self, readings: Readings) -> Tensor:
        return self._act(readings)


class Acting(Part):
    """The base of policies. Subclasses set the attributes and implement `runner`.

    Attributes:
        schema: The sensors that it reads, and `action`, which says what its output means.
        window: How the readings are windowed.
        encoder: What makes tokens of them.
        repeat: For how many of the task's steps each action is held.
    """

    schema: Schema
    window: Window
    encoder: Encoder
    repeat = 1

    def runner(self, episodes: int = 1) -> Runner:
        """What acts in that many episodes at once."""
        raise NotImplementedError

    def other_runners(self, episodes: int = 1) -> dict[str, Runner]:
        """Other ways to act that are worth a score, by label."""
        return {}

    def batched(self, readings: Readings) -> tuple[Readings, bool]:
        """The readings for the encoder as a batch, and whether they were one observation."""
        shapes = {name: x for name, x in self.encoder.shapes.items() if name in self.schema}
        missing = [name for name in shapes if name not in readings.keys()]  # noqa: SIM118
        require(not missing, f"the readings lack {', '.join(missing)}")
        single = all(readings[name].shape == shape for name, shape in shapes.items())
        return {name: readings[name][None] if single else readings[name] for name in shapes}, single
