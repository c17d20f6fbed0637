"""The command behind `tools/bench`."""

import argparse
import json
import os
import sys
from dataclasses import asdict
from importlib import import_module

NAMES = (
    "peg",
    "insertion",
    "hands",
    "suite",
    "sac",
    "online",
    "ppo",
    "latency",
    "diffusion",
    "images",
    "vectors",
    "growth",
    "recorder",
)


def main() -> None:
    parser = argparse.ArgumentParser("tools/bench", description="Time us beside our peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no benchmark {', '.join(unknown)}; choose from {', '.join(NAMES)}")

    # PyBullet prints from C, so give the results a stream of their own.
    with os.fdopen(os.dup(1), "w", buffering=1) as out:
        os.dup2(sys.stderr.fileno(), 1)
        rows = []
        for name in options.names or NAMES:
            for result in import_module(f"benchmarks.{name}").run():
                rows.append({"benchmark": name, **asdict(result), "ratio": result.ratio})
                print(f"{name}: {result}", file=sys.stderr if options.json else out)
        if options.json:
            print(json.dumps(rows, indent=2), file=out)


main()
