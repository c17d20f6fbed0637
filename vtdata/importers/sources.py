"""Finds a source's files, and names the one that is at fault."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from vtdata.errors import InputError, blaming, require
from vtdata.importers.take import Notes

PICKLED = "it is a pickle, which could run code"
LFS_POINTER = b"version https://git-lfs"


def natural(name: object) -> list[int | str]:
    """A key that sorts `demo_2` before `demo_10`."""
    return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"([0-9]+)", str(name)))]


def entries(folder: Path) -> list[Path]:
    """In natural order, without what systems and editors leave behind."""
    shown = (x for x in folder.iterdir() if not x.name.startswith((".", "~$", "__MACOSX")))
    return sorted(shown, key=lambda entry: natural(entry.name))


def walk(source: Path) -> Iterator[Path]:
    """The files below a folder, or a file itself."""
    if source.is_dir():
        for entry in entries(source):
            loops = entry.is_symlink() and source.resolve().is_relative_to(entry.resolve())
            yield from () if loops else walk(entry)
    else:
        yield source


def find(source: Path, suffixes: Collection[str], notes: Notes) -> list[Path]:
    """The source if it is a file, or else the files of a format below it."""
    if source.is_file():
        return [source]
    found = []
    for path in walk(source):
        if path.suffix.lower() in suffixes:
            found.append(path)
        else:
            pass_over(path.name, notes)
    require(bool(found), f"{source} holds no {' or '.join(sorted(suffixes))} file")
    return found


def pass_over(name: str, notes: Notes) -> None:
    """List a file as left out, under one entry with those that differ only by a number."""
    pickled = Path(name).suffix.lower() in (".pkl", ".pickle", ".pt", ".pth", ".joblib")
    stem = re.sub(r"[0-9]+", "*", name.removesuffix(Path(name).suffix))
    notes.leave_out(stem + Path(name).suffix, PICKLED if pickled else "it is not of this format")


def within(folder: Path, name: str) -> Path:
    """A file that a source names, which must not lead out of it."""
    leaves = Path(name).is_absolute() or ".." in Path(name).parts
    require(not leaves, f"{folder} refers to {name}, which lies outside it")
    return folder / name


@contextmanager
def reading(path: Path, *faults: type[Exception]) -> Iterator[None]:
    """Like `blaming`, but first rules out what is not the file at all."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(len(LFS_POINTER))
        if start in (b"", LFS_POINTER):
            cause = "is only a Git LFS pointer; run `git lfs pull`" if start else "is empty"
            raise InputError(f"{path} {cause}")
    with blaming(path, *faults):
        yield
