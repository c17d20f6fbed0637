"""The commands that bring datasets in, look at them and send them out."""

import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import yaml

import vtdata
from pipelines.teleop.keys import LEGEND
from vtdata.errors import InputError, require

DATASET = "a folder, or hf://datasets/user/name"


def import_(parser: ArgumentParser, arguments: list[str]) -> None:
    """Make a dataset of recordings in another format."""
    from pipelines.stages.import_ import Import
    from pipelines.tables import terminal_table
    from vtdata.importers import FORMATS, Options

    parser.epilog = f"options, as key=value:\n{str(Options.__doc__).partition('Args:')[2]}"
    parser.add_argument("format", choices=FORMATS)
    parser.add_argument("source", help="a file, a folder or an hf:// address")
    parser.add_argument("destination", type=Path, help="a new folder")
    parser.add_argument("options", nargs="*", default=[], metavar="key=value")
    given = parser.parse_args(arguments)
    settings = _settings(given.options) | {"format": given.format, "source": given.source}
    Import.create(Import.parse(settings, "import")).run(given.destination.expanduser())
    dataset = vtdata.open(given.destination.expanduser())
    rows = [
        (name, stream.kind, list(stream.shape), stream.rate or "", dataset.counts(name).sum())
        for name, stream in dataset.schema.items()
    ]
    print(terminal_table(("stream", "kind", "shape", "Hz", "readings"), rows))
    print(f"{len(dataset)} episodes in {dataset.path}")


def teleop(parser: ArgumentParser, arguments: list[str]) -> None:
    """Demonstrate a simulated task at the keyboard, and record it."""
    parser.epilog = "keys:\n  " + "\n  ".join(LEGEND)
    parser.add_argument("task", help="chip, wipe, plug or assembly")
    parser.add_argument("destination", type=Path, help="a new folder, or one to add to")
    parser.add_argument(
        "options",
        nargs="*",
        default=[],
        metavar="key=value",
        help="episodes=N, seed=N, keys=FILE to replay, or an option of the task",
    )
    given = parser.parse_args(arguments)

    from pipelines.teleop.session import Teleop

    session = Teleop.of_task(given.task, _settings(given.options))
    counts = session.run(given.destination.expanduser())
    print(f"kept {counts['kept']}; {counts['episodes']} episodes in {given.destination}")


def inspect(parser: ArgumentParser, arguments: list[str]) -> None:
    """Show a dataset's streams, and flag dead sensors, NaNs and gaps in clocks."""
    parser.add_argument("dataset", help=DATASET)
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    parser.add_argument(
        "--html",
        nargs="?",
        const="",
        metavar="FILE",
        help="also write a page of frames and traces; by default, <dataset's name>.html",
    )
    parser.add_argument("--episodes", nargs="+", type=int, metavar="N", help="those on the page")
    given = parser.parse_args(arguments)

    from pipelines.inspection import as_page, as_text
    from vtdata.health import describe

    dataset = vtdata.open(given.dataset)
    found = describe(dataset)
    if given.html is not None:
        flagged = [finding["episodes"][0] for finding in found["findings"]]
        episodes = given.episodes or sorted({*range(len(dataset))[:3], *flagged[:5]})
        name = Path(dataset.path).resolve().name.partition("@")[0]
        page = Path(given.html or f"{Path(given.dataset).name or name}.html")
        content = as_page(found, dataset, episodes)
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(content, "utf-8", "replace")
        found["page"] = str(page)
    print(json.dumps(found, indent=1) if given.json else as_text(found))
    if "page" in found and not given.json:
        print(f"\npage: {found['page']}")


def verify(parser: ArgumentParser, arguments: list[str]) -> None:
    """Check every hash and count of a dataset."""
    parser.add_argument("dataset", help=DATASET)
    given = parser.parse_args(arguments)

    from vtdata.verification import verify

    manifest, faults = verify(given.dataset)
    require(not faults, "\n".join(faults))
    print(
        f"{len(manifest.index)} episodes in {len(manifest.shards)} shards are as they were written"
    )


def export(parser: ArgumentParser, arguments: list[str]) -> None:
    """Write a dataset in another tool's format."""
    parser.add_argument("format", choices=["lerobot"])
    parser.add_argument("dataset", help=DATASET)
    parser.add_argument("destination", type=Path, help="a new folder")
    parser.add_argument("--fps", type=int, help="by default, each step becomes a frame")
    parser.add_argument("--task", default="", help="the instruction of episodes that have none")
    given = parser.parse_args(arguments)

    from vtdata.export import export_lerobot

    report = export_lerobot(vtdata.open(given.dataset), given.destination, given.fps, given.task)
    print(*report, sep="\n")


def publish(parser: ArgumentParser, arguments: list[str]) -> None:
    """Send a dataset or an artifact to the Hugging Face Hub."""
    parser.add_argument("source", type=Path, metavar="folder")
    parser.add_argument("repo", metavar="user/name")
    parser.add_argument("--public", action="store_true", help="it is private unless you say so")
    parser.add_argument("--license", "--licence", help="such as mit or cc-by-4.0")
    parser.add_argument("--citation", help="BibTeX, or a .bib file")
    given = parser.parse_args(arguments)
    if given.citation and given.citation.endswith(".bib"):
        given.citation = Path(given.citation).read_text("utf-8-sig", "replace")

    from pipelines.stages.publish import Publish

    print(Publish(**vars(given)).publish())


def _settings(options: list[str]) -> dict[str, Any]:
    """`a.b=c` as nested mappings. Numbers stay text until their type is known."""
    settings: dict[str, Any] = {}
    for option in options:
        key, equals, text = option.partition("=")
        require(bool(key and equals), f"an option is written key=value, not {option!r}")
        *parents, last = key.split(".", 2 if key.startswith("meanings.") else 1)
        place = settings
        for parent in parents:
            place = place.setdefault(parent, {})
            require(isinstance(place, dict), f"{parent} is given both whole and in parts")
        place[last] = _value(text)
    return settings


def _value(text: str) -> Any:
    if text.startswith("[") and text.endswith("]") and not set("\"'{") & set(text):
        return [item.strip() for item in text[1:-1].split(",")]  # YAML refuses `*` and `[0:3]` here
    try:
        return yaml.safe_load(text) if text.startswith(("[", "{")) else text
    except yaml.YAMLError as error:
        raise InputError(f"cannot read {text}: {error}") from None
