"""A normalisation of actions for tasks that mix long strokes with fine adjustments."""

from collections.abc import Sequence

import torch
from torch import Tensor

from modules.imitation import Actions
from vtdata.errors import require_positive
from vtdata.schema import Schema


class FineActions(Actions):
    """Passes offsets through asinh before standardising, so that small ones weigh more in a loss.

    A millimetre's error is nothing on the way to a socket, and a miss at its mouth.

    Args:
        schema: The policy's sensors, and `action`.
        relative: The names of the components that are predicted as offsets. Others stay linear.
        to: The sensor from whose latest reading they are offsets.
        knee: Where the curve turns from linear to logarithmic, in root mean square offsets.
    """

    knees: Tensor
    curved: Tensor

    def __init__(
        self, schema: Schema, relative: Sequence[str] = (), to: str = "proprio", knee: float = 0.3
    ) -> None:
        super().__init__(schema, relative, to)
        require_positive(knee=knee)
        self.knee = knee
        self.register_buffer("knees", torch.ones(self.size))
        curved = torch.tensor([i in self._ours for i in range(self.size)])
        self.register_buffer("curved", curved, persistent=False)

    def fit(self, chunks: Tensor, origin: Tensor) -> None:
        size = self.offsets(chunks, origin).square().mean((0, 1)).sqrt()
        self.knees.copy_((self.knee * size).where(size > 1e-6, 1.0))
        self.scale.fit(self._bent(chunks, origin))

    def encode(self, chunks: Tensor, origin: Tensor) -> Tensor:
        return self.scale(self._bent(chunks, origin))

    def decode(self, chunks: Tensor, origin: Tensor) -> Tensor:
        x = self.scale.inverse(chunks)
        return (x.sinh() * self.knees).where(self.curved, x) + origin[:, None]

    def _bent(self, chunks: Tensor, origin: Tensor) -> Tensor:
        x = self.offsets(chunks.float(), origin)
        return (x / self.knees).asinh().where(self.curved, x)
