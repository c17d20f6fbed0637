"""Reads every byte of a dataset, to tell whether it is as it was written."""

import os
import tarfile
from collections.abc import Iterator
from pathlib import Path

from vtdata import hub, layout
from vtdata.cache import sha256
from vtdata.errors import InputError
from vtdata.layout import CLOCK, COUNT
from vtdata.manifest import Manifest
from vtdata.shard import require_size


def verify(path: str | os.PathLike[str]) -> tuple[Manifest, list[str]]:
    """A dataset's manifest, and what is wrong with each shard that does not match it."""
    folder = hub.local_folder(path, [layout.DATASET.header, layout.INDEX, "data/*"])
    manifest, faults, first = Manifest.read(folder), list[str](), 0
    shards = {folder / layout.shard_name(i): record for i, record in enumerate(manifest.shards)}
    for file, record in shards.items():
        try:
            require_size(file, record)
            if sha256(file) == record.sha256:
                faults += _miscounts(file, manifest, range(first, first + record.episodes))
            else:
                faults.append(f"{file} has changed since it was written")
        except (InputError, tarfile.TarError) as error:
            faults.append(str(error) if str(file) in str(error) else f"{file}: {error}")
        first += record.episodes
    strays = sorted(set(folder.glob("data/train-*.tar")) - shards.keys())
    return manifest, faults + [f"{file} is not in the manifest" for file in strays]


def _miscounts(file: Path, manifest: Manifest, episodes: range) -> Iterator[str]:
    with tarfile.open(file, "r:") as tar:
        ends = {member.name: member.offset_data + member.size for member in tar}
    if (keys := {name.partition(".")[0] for name in ends}) != set(map(layout.sample_key, episodes)):
        yield f"{file} holds {len(keys)} episodes, not the {len(episodes)} that the manifest lists"
        return
    for episode in episodes:
        for name, row in zip(manifest.schema, manifest.index[episode], strict=False):
            member = f"{layout.sample_key(episode)}.{layout.clock_field(name)}"
            if ends.get(member) != row[CLOCK] + 8 * row[COUNT]:
                yield f"{file}: {member} does not have the {row[COUNT]} times of the index"
