"""Writes what an importer reads."""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import asdict
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from tqdm import tqdm

from vtdata import hub, layout
from vtdata.dataset import Dataset
from vtdata.errors import blaming, require, unknown
from vtdata.files import new_folder
from vtdata.frames import Frames
from vtdata.importers.clocks import give_clocks, put_in_order, question_clocks
from vtdata.importers.options import Options
from vtdata.importers.shaping import Shaper
from vtdata.importers.survey import Survey
from vtdata.importers.take import Notes, Pictures, Take
from vtdata.stills import Spool
from vtdata.writer import Writer

if TYPE_CHECKING:  # they load on demand, and this line puts their code into a stage's key
    from vtdata.importers import hdf5, lerobot, rosbag, table, zarr  # noqa: F401

Format = Literal["lerobot", "hdf5", "zarr", "table", "rosbag"]
FORMATS = get_args(Format)


def convert(
    format: Format,
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    options: Options | None = None,
) -> Dataset:
    """Import a file, a folder or an `hf://` address into a new folder, an episode at a time.

    The dataset's `provenance` says what was `left_out` and why, and has `remarks` on what was
    assumed. After an error, the destination is as it was.
    """
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    path = hub.local_folder(source).expanduser().absolute()
    require(path.exists(), f"{source} does not exist")
    survey, options = Survey(), options or Options()
    with new_folder(Path(destination), last=layout.DATASET.header) as draft:
        # Most sources are uniform. For one that is not, the first pass finds the whole schema.
        while not _Pass(format, path, options, survey).write(draft):
            shutil.rmtree(draft)
    return Dataset(destination)


class _Pass:
    """One reading of the source."""

    def __init__(self, format: Format, source: Path, options: Options, survey: Survey) -> None:
        self._format, self._source, self._options, self._survey = format, source, options, survey
        self._notes = Notes()
        self._shaper = Shaper(options, self._notes)

    def write(self, folder: Path) -> bool:
        """Returns False if an episode did not fit the schema that the writing began with."""
        takes, survey = self._takes(), self._survey
        first = next(takes, None)
        said = self._notes.remarks | self._notes.left_out
        reasons = "".join(f"; {what}: {why}" for what, why in said.items())
        require(first is not None, f"{self._source} holds no numbers or pictures{reasons[:500]}")
        assert first is not None
        with Writer(folder, survey.schema(), encodings=survey.encodings) as writer:
            for take, timed, grown in chain([first], takes):
                if grown and len(writer):
                    for _ in takes:
                        pass
                    return False
                with blaming(take.origin):
                    writer.add(survey.episode(take, timed))
            writer.manifest.schema = survey.schema()
            about = {"format": self._format, "source": self._source.name} | asdict(self._notes)
            writer.manifest.provenance = json.loads(json.dumps(about))
        return True

    def _takes(self) -> Iterator[tuple[Take, bool, bool]]:
        """Each episode, whether its times are real, and whether the schema grew to hold it."""
        read = import_module(f"vtdata.importers.{self._format}").read
        takes = read(self._source, self._options, self._notes)
        for take in tqdm(takes, "importing", unit=" episodes", leave=False, delay=2):
            name = os.path.relpath(take.origin, self._source.parent)
            if not take.signals:
                self._notes.leave_out(name, "it holds no numbers or pictures")
                continue
            take.info = {"source": name} | take.info
            with blaming(take.origin, OSError):
                self._shaper.apply(take)
                timed = give_clocks(take, self._options.rate, self._notes)
                self._encode_and_sort(take)
                question_clocks(take, self._notes)
            meanings = {
                name: self._shaper.setting("meanings", self._options.meanings, name, signal)
                for name, signal in take.signals.items()
            }
            if take.signals:
                yield take, timed, self._survey.admit(take, meanings, self._notes)
            else:
                self._notes.leave_out(name, "it has none of the selected streams")
        self._shaper.require_all_matched()

    def _encode_and_sort(self, take: Take) -> None:
        for name, signal in take.signals.items():
            if isinstance(signal.values, Pictures):
                with blaming(signal.source):
                    signal.values = self._encoded(signal.values)
            put_in_order(name, signal, self._notes)

    def _encoded(self, pictures: Pictures) -> Frames:
        spool = Spool(self._options.jpeg, pictures.bgr)
        for number, frame in enumerate(pictures.read()):
            with blaming(frame if isinstance(frame, Path) else f"frame {number}"):
                spool.add(frame.read_bytes() if isinstance(frame, Path) else frame)
        return spool.frames()
