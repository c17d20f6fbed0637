"""The commands that train."""

import math
from argparse import SUPPRESS, ArgumentParser, Namespace

from vtdata.errors import require, require_positive


def run(parser: ArgumentParser, arguments: list[str]) -> int:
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
    parser.add_argument(
        "--multirun",
        action="store_true",
        help="run every combination of values, as in seed=0,1,2 encoder=a,b, and compare them",
    )
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="runs at once; by default, what the machine holds"
    )
    # What a sweep tells its runs.
    parser.add_argument("--forced-at", type=float, default=math.inf, help=SUPPRESS)
    parser.add_argument("--give-way", action="store_true", help=SUPPRESS)
    options = parser.parse_intermixed_args(arguments)
    if options.jobs is not None:
        require(options.multirun, "--jobs needs --multirun")
        require_positive(jobs=options.jobs)
    return _run_sweep(options) if options.multirun else _run_one(options)


def _run_one(options: Namespace) -> int:
    from pipelines.recipe import load_recipe
    from pipelines.runner import Runner
    from pipelines.store import Busy

    recipe = load_recipe(options.recipe, options.overrides)
    runner = Runner(recipe, options.force, options.keep, options.until, options.forced_at)
    if options.dry_run:
        runner.explain()
        return 0
    try:
        runner.run(wait=not options.give_way)
    except Busy as busy:
        print(f"giving way while another run makes {busy}")
        return Busy.STATUS
    return 0


def _run_sweep(options: Namespace) -> int:
    from pipelines.comparing.comparison import Comparison
    from pipelines.comparing.folder import ComparisonFolder
    from pipelines.comparing.runs import read_run
    from pipelines.launch import launch
    from pipelines.sweep import Sweep

    sweep = Sweep(options.recipe, options.overrides, options.force, options.keep, options.until)
    folder = ComparisonFolder(sweep.out / "comparison")
    folder.require_free()
    if options.dry_run:
        sweep.explain()
        return 0
    failed = launch(sweep.queue(), options.jobs)
    print()
    Comparison([read_run(job.folder.path) for job in sweep.jobs]).present(folder)
    if failed:
        print(f"{len(failed)} of {len(sweep.jobs)} runs failed; the same command tries them again")
    return 1 if failed else 0


def fit(parser: ArgumentParser, arguments: list[str]) -> None:
    """Train one model with Lightning CLI, as from a stage's fit.yaml."""
    from pipelines.fitting.cli import FitCLI

    FitCLI(arguments).fit()
