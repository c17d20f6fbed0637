"""Predicts a sensor by its change. This is not in the paper."""

from collections.abc import Sequence

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from modules.nn.multisensory import MultisensoryEncoder
from modules.pretraining import Streams


class FromLatest(nn.Module):
    """Where a sensor's one token is visible: next = latest + the usual change × decoded."""

    usual: Tensor

    def __init__(self, encoder: MultisensoryEncoder, sample: TensorDictBase) -> None:
        super().__init__()
        self._window = encoder.window
        self._names = [name for name, stem in encoder.stem.items() if stem.tokens == 1]
        encoder.normaliser.fit(sample)
        now, then = encoder.normalise(sample), encoder.normalise(sample["next"])
        sizes = [(then[name] - self._latest(name, now)).square().mean() for name in self._names]
        self.register_buffer("usual", torch.tensor(sizes).sqrt())

    def forward(
        self, decoded: Streams, inputs: Streams, visible: Tensor, streams: Sequence[str]
    ) -> Streams:
        """`visible (B, kept)` are places among the tokens, whose streams are `streams`."""
        predicted = dict(decoded)
        for name, usual in zip(self._names, self.usual, strict=True):
            seen = (visible == streams.index(name)).any(1)
            moved = self._latest(name, inputs) + usual * decoded[name]
            predicted[name] = moved.where(seen.reshape(-1, *[1] * (moved.ndim - 1)), decoded[name])
        return predicted

    def _latest(self, name: str, inputs: Streams) -> Tensor:
        return inputs[name][:, -1:] if self._window.axis(name) else inputs[name]
