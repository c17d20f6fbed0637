"""Makes stream names of a source's names, and guesses kinds from them."""

import re
import unicodedata
from collections.abc import Container
from itertools import count

from vtdata.schema import RESERVED, Kind

LONGEST = 80  # so that a tar member's name needs no extended header
TOUCH = {"tactile", "touch", "taxel", "taxels", "gel", "gelsight", "digit", "mctac", "xela"}
TOUCH |= {"biotac", "uskin", "gelslim", "tactip"}
BOOKKEEPING = {"index", "idx", "id", "seq", "sequence", "count", "counter", "frame", "step"}
BOOKKEEPING |= {"t", "time", "times", "timestamp", "timestamps", "timestep", "stamp", "covariance"}
BOOKKEEPING |= {"episode", "trial"}
# What is known only afterwards, or only to a simulator, and so must not be observed.
HINDSIGHT = {"next", "future", "label", "labels", "annotation", "gt", "truth", "groundtruth"}
HINDSIGHT |= {"privileged", "gazebo"}
ENDS = {"done", "dones", "terminated", "terminal", "terminals", "truncated", "timeouts", "success"}
ENDS |= {"fail", "terminations", "truncations"}


def words(name: str) -> list[str]:
    """In lower-case ASCII. Letters of other scripts become their code points."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    plain = "".join(f" u{ord(c):x} " if c.isalpha() and not c.isascii() else c for c in plain)
    return re.findall(r"[a-z0-9]+", plain.lower())


def terms(name: str) -> list[str]:
    """The words, also those of `camelCase`."""
    return words(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name))


def stream_name(name: str, taken: Container[str]) -> str:
    base = "_".join(words(name))[-LONGEST:].lstrip("_") or "value"
    base = base if base[0].isalpha() and base not in RESERVED else f"stream_{base}"
    return numbered(base, taken)


def numbered(name: str, taken: Container[str]) -> str:
    """The name, or the first of `name_2`, `name_3`... that is free."""
    return next(x for n in count(1) if (x := name if n == 1 else f"{name}_{n}") not in taken)


def guess_kind(name: str, shape: tuple[int, ...] | None) -> Kind:
    """For readings of a shape, which is None for pictures."""
    parts = terms(name) or [""]
    bare = {part.rstrip("0123456789") for part in (*parts, *words(name))}
    observed = parts[0] in ("obs", "observation", "observations")
    single = shape in ((), (1,))
    if bare & HINDSIGHT and not single:
        return "other"
    if shape is None:
        return "touch" if bare & TOUCH else "image"
    if single and parts[-1] in ("reward", "rewards"):
        return "reward"
    if single and parts[-1] in ENDS:
        return "flag"
    if bare & HINDSIGHT or parts[-1] in BOOKKEEPING:
        return "other"
    if not observed and bare & {"action", "actions", "cmd", "command", "commands"}:
        return "action"
    if bare & TOUCH:
        return "touch"
    forces = bare & {"wrench", "wrenches", "force", "forces", "ft"} and "joint" not in bare
    return "wrench" if forces or (parts, shape) == (["f"], (3,)) else "state"
