"""`python -m pipelines`. Each command imports only what it needs."""

import argparse
import sys

from vtdata.errors import InputError


def run(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m pipelines run", description=COMMANDS["run"][1])
    parser.add_argument("recipe", help="a YAML file, or the name of a shipped recipe")
    parser.add_argument(
        "overrides",
        nargs="*",
        default=[],
        metavar="key=value",
        help="out=DIR, seed=N, scale=smoke|default|paper, logger=wandb, or any setting of a stage",
    )
    stages = {"action": "append", "default": [], "metavar": "STAGE"}
    parser.add_argument("--dry-run", action="store_true", help="say what would run, and why")
    parser.add_argument("--force", **stages, help="run a stage even if it is cached")  # type: ignore[arg-type]
    parser.add_argument("--keep", **stages, help="accept a stage's older result")  # type: ignore[arg-type]
    parser.add_argument("--until", metavar="STAGE", help="stop after this stage")
    options = parser.parse_intermixed_args(arguments)

    from pipelines.recipe import load_recipe
    from pipelines.runner import Runner

    recipe = load_recipe(options.recipe, options.overrides)
    runner = Runner(recipe, force=options.force, keep=options.keep, until=options.until)
    if options.dry_run:
        runner.explain()
    else:
        runner.run()


def fit(arguments: list[str]) -> None:
    from pipelines.fitting.cli import FitCLI

    FitCLI(arguments).fit()


COMMANDS = {
    "run": (run, "Run a recipe's stages, skipping those that are cached."),
    "fit": (fit, "Train one model with Lightning CLI, as from a stage's fit.yaml."),
}


def main(arguments: list[str]) -> int:
    """Run a command, and return the exit status."""
    parser = argparse.ArgumentParser(
        "python -m pipelines",
        epilog="\n".join(f"{name}: {summary}" for name, (_, summary) in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, help="add --help for its options")
    command, _ = COMMANDS[parser.parse_args(arguments[:1]).command]
    try:
        command(arguments[1:])
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\ninterrupted; the same command carries on", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
