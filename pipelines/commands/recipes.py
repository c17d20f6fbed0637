"""The commands that train."""

from argparse import ArgumentParser


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    """Run a recipe's stages, skipping those that are cached."""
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


def fit(parser: ArgumentParser, arguments: list[str]) -> None:
    """Train one model with Lightning CLI, as from a stage's fit.yaml."""
    from pipelines.fitting.cli import FitCLI

    FitCLI(arguments).fit()
