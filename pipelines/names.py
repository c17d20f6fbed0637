"""Short names for settings, and for the folders of runs."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

LONGEST_VALUE, LONGEST_NAME = 40, 200  # file systems allow 255 bytes


def short_key(key: str) -> str:
    """Where a setting is and what it is called: `sac.fit.model.init_args.lr` is `sac.lr`."""
    parts = [part for part in key.removeprefix("stages.").split(".") if part != "init_args"]
    if len(parts) > 1 and parts[-1] == "class_path":
        parts.pop()
    return ".".join(parts[:1] + parts[1:][-1:]) or key


def short_keys(keys: Iterable[str]) -> dict[str, str]:
    """Each key's short form, or all of it if another has the same."""
    short = {key: short_key(key) for key in keys}
    uses = Counter(short.values())
    return {key: name if uses[name] == 1 else key for key, name in short.items()}


def folder_names(runs: Sequence[Mapping[str, str]]) -> list[str]:
    """A name such as `encoder=concat,seed=0` for each run's overrides, in whatever order.

    A name that had to lose characters, or that only its case tells apart, ends in a digest.
    """
    names = [_folder_name(overrides) for overrides in runs]
    uses = Counter(name.casefold() for name in names)
    return [
        name if uses[name.casefold()] == 1 else f"{name}-{_digest(overrides)}"
        for name, overrides in zip(names, runs, strict=True)
    ]


def _folder_name(overrides: Mapping[str, str]) -> str:
    short = short_keys(sorted(overrides, key=lambda key: (key == "seed", key)))
    exact = ",".join(f"{name}={overrides[key]}" for key, name in short.items())
    safe = ",".join(f"{_safe(name)}={_safe(overrides[key])}" for key, name in short.items())
    safe = safe.encode()[:LONGEST_NAME].decode(errors="ignore")
    return (safe if safe == exact else f"{safe}-{_digest(overrides)}") or "default"


def _safe(text: str) -> str:
    """The end of a path or class says most, so that is what a long text keeps."""
    return re.sub(r"[^\w.+-]+", "_", text)[-LONGEST_VALUE:].strip("._")


def _digest(overrides: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(overrides, sort_keys=True).encode()).hexdigest()[:8]
