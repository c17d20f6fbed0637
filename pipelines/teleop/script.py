"""Keys from a file, in place of a person."""

import re
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path

from pipelines.teleop.keys import NAMES
from vtdata.errors import unknown


def read_script(path: Path) -> Iterator[list[str]]:
    """The keys of each step. A line is a step, or N of them if it ends in `*N`.

    The whole file is checked first. Its end counts as `q`.
    """
    runs = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        text, comment, _ = line.partition("#")
        keys, count = text.split(), 1
        if keys and re.fullmatch(r"\*[0-9]{1,9}", keys[-1]):
            count = int(keys.pop()[1:])
        elif comment and not keys:
            continue
        for key in keys:
            if key not in NAMES:
                raise unknown(f"key on line {number} of {path}:", key, NAMES)
        runs.append(repeat(keys, count))
    return chain(*runs, repeat(["q"]))
