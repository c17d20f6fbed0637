"""`python -m pipelines`"""

import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable

from pipelines.commands import comparisons, datasets, recipes
from vtdata.errors import InputError

COMMANDS: dict[str, Callable[[ArgumentParser, list[str]], int | None]] = {
    "run": recipes.run,
    "fit": recipes.fit,
    "compare": comparisons.compare,
    "import": datasets.import_,
    "teleop": datasets.teleop,
    "inspect": datasets.inspect,
    "verify": datasets.verify,
    "export": datasets.export,
    "publish": datasets.publish,
}


def main(arguments: list[str]) -> int:
    """Run a command, and return the exit status."""
    summaries = "\n".join(f"{name:8} {command.__doc__}" for name, command in COMMANDS.items())
    parser = ArgumentParser(
        "python -m pipelines", epilog=summaries, formatter_class=RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=COMMANDS, help="add --help for its options")
    name = parser.parse_args(arguments[:1]).command
    own = ArgumentParser(
        f"{parser.prog} {name}",
        description=COMMANDS[name].__doc__,
        formatter_class=RawDescriptionHelpFormatter,
    )
    try:
        return COMMANDS[name](own, arguments[1:]) or 0
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\ninterrupted; the same command carries on", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(main(sys.argv[1:]))
