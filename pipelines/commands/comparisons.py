"""The command that compares runs."""

from argparse import ArgumentParser
from pathlib import Path


def compare(parser: ArgumentParser, arguments: list[str]) -> None:
    """Make a table and learning curves, with 95% intervals across seeds, from any runs."""
    parser.add_argument(
        "folders",
        nargs="+",
        metavar="[NAME=]FOLDER",
        help="a run, a folder of runs, or a pattern such as runs/peg_*; a NAME makes them one row",
    )
    parser.add_argument(
        "--out", type=Path, default=Path("runs/comparison"), metavar="DIR", help="(%(default)s)"
    )
    for flag, example in (("--metrics", "'*success_rate' sac.seconds"), ("--curves", "return")):
        parser.add_argument(
            flag, nargs="+", action="extend", default=[], metavar="NAME", help=f"as in {example}"
        )
    options = parser.parse_intermixed_args(arguments)

    from pipelines.comparing.comparison import Comparison
    from pipelines.comparing.folder import ComparisonFolder
    from pipelines.comparing.runs import find_runs

    comparison = Comparison(find_runs(options.folders), options.metrics, options.curves)
    comparison.present(ComparisonFolder(options.out.expanduser()))
