"""The schema that fits every episode met so far."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from vtdata.episode import Episode
from vtdata.frames import Encoding, Frames
from vtdata.health import typical_rate
from vtdata.importers.naming import numbered
from vtdata.importers.take import Notes, Signal, Take
from vtdata.schema import ActionMeaning, Schema, Stream


class Survey:
    """A signal whose shape differs from that of its name's stream gets a stream of its own."""

    def __init__(self) -> None:
        self.streams: dict[str, Stream] = {}
        self.encodings: dict[str, Encoding] = {}
        self._variants: dict[tuple[object, ...], str] = {}
        self._rates: dict[str, list[float]] = defaultdict(list)

    def admit(self, take: Take, meanings: dict[str, ActionMeaning | None], notes: Notes) -> bool:
        """Put a take's signals under their streams' names. Returns whether the schema has grown."""
        before, signals = dict(self.streams), dict[str, Signal]()
        for name, signal in take.signals.items():
            values = signal.values
            assert isinstance(values, np.ndarray | Frames) and signal.kind
            shape, dtype = values.shape[1:], values.dtype.name
            names = signal.names if shape == (len(signal.names or ()),) else None
            encoded = (values.encoding, dtype) if isinstance(values, Frames) else None
            variant = (name, shape, names and frozenset(names), encoded)
            if variant not in self._variants:
                own = self._variants[variant] = numbered(name, {*self.streams, *signals})
                self.streams[own] = Stream(
                    signal.kind, shape, dtype, signal.unit, None, meanings[name], names
                )
                self.encodings |= {own: values.encoding} if isinstance(values, Frames) else {}
            own = self._variants[variant]
            stream = self.streams[own]
            if own != name:
                notes.remark(own, f"it is {name} where that has another shape, columns or encoding")
            if names and stream.names and names != stream.names:
                signal = replace(signal, values=values[:, list(map(names.index, stream.names))])  # type: ignore[index]
            if dtype != stream.dtype:
                self.streams[own] = replace(stream, dtype=np.result_type(dtype, stream.dtype).name)
            signals[own] = signal
        take.signals = signals
        return self.streams != before

    def episode(self, take: Take, timed: bool) -> Episode:
        """An admitted take, in which the streams that it lacks have no readings."""
        readings, clocks = {}, {}
        for name, stream in self.streams.items():
            nothing = Signal(np.zeros((0, *stream.shape), stream.dtype), np.zeros(0, np.int64))
            signal = take.signals.get(name, nothing)
            assert isinstance(signal.values, np.ndarray | Frames) and signal.times is not None
            readings[name], clocks[name] = signal.values, signal.times
            if timed and (rate := typical_rate(signal.times)):
                self._rates[name].append(rate)
        return Episode(readings, clocks, take.info)

    def schema(self) -> Schema:
        rates = {name: float(f"{np.median(x):.4g}") for name, x in self._rates.items()}
        return Schema({name: replace(x, rate=rates.get(name)) for name, x in self.streams.items()})
