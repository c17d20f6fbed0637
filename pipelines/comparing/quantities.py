"""Which metrics and curves to compare."""

from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from pipelines.comparing.runs import Outcome, Run
from vtdata.errors import unknown

# A stage that has any of these shows, unless told otherwise, only the first that it has.
HEADLINES = ("success_rate", "train_success_rate", "val_loss", "loss")
BOOKKEEPING = ("seconds", "weights")


class Quantity(NamedTuple):
    stage: str
    name: str

    def __str__(self) -> str:
        return f"{self.stage}.{self.name}"


def choose_metrics(runs: Sequence[Run], patterns: Sequence[str]) -> list[Quantity]:
    def names(outcome: Outcome) -> list[str]:
        ends = {f"{name}_{end}" for name in outcome.metrics for end in ("low", "high")}
        return [name for name in outcome.metrics if name not in ends]

    return _choose("metric", runs, patterns, names)


def choose_curves(runs: Sequence[Run], patterns: Sequence[str]) -> list[Quantity]:
    return _choose("curve", runs, patterns, lambda outcome: outcome.curves)


def titles(quantities: Sequence[Quantity], joint: str = ".") -> list[str]:
    """Their names, with the stage unless all have the same."""
    one_stage = len({quantity.stage for quantity in quantities}) == 1
    return [quantity.name if one_stage else joint.join(quantity) for quantity in quantities]


def _choose(
    what: str,
    runs: Sequence[Run],
    patterns: Sequence[str],
    names: Callable[[Outcome], Collection[str]],
) -> list[Quantity]:
    offers = [
        [Quantity(stage, name) for stage, outcome in run.stages.items() for name in names(outcome)]
        for run in runs
    ]
    chosen = [] if patterns else [quantity for offer in offers for quantity in _default(offer)]
    for pattern in (pattern for given in patterns for pattern in given.split(",")):
        found = [quantity for offer in offers for quantity in _matching(offer, pattern)]
        if offers and not found:
            valid = {str(q) if "." in pattern else q.name for offer in offers for q in offer}
            raise unknown(what, pattern, valid)
        chosen += found
    return list(dict.fromkeys(chosen))


def _default(offer: list[Quantity]) -> list[Quantity]:
    offer = [quantity for quantity in offer if quantity.name not in BOOKKEEPING]
    last = [quantity for quantity in offer if quantity.stage == "evaluate"] or _last_stage(offer)
    return [q for name in HEADLINES for q in last if q.name == name][:1] or last


def _matching(offer: list[Quantity], pattern: str) -> list[Quantity]:
    """A pattern that names no stage means the last stage that has a match."""
    bare = [q for q in offer if q.name == pattern or fnmatchcase(q.name, pattern)]
    return _last_stage(bare) or [q for q in offer if fnmatchcase(str(q), pattern)]


def _last_stage(offer: list[Quantity]) -> list[Quantity]:
    return [quantity for quantity in offer if quantity.stage == offer[-1].stage]
