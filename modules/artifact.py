"""A frozen network in a folder: a JSON spec and safetensors weights, with no pickle."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from modules.part import Part, build, describe
from vtdata.errors import InputError, require
from vtdata.hub import local_folder
from vtdata.schema import Schema
from vtdata.versioned import Format

ARTIFACT = Format("model artifact", "artifact.json", version=2)
WEIGHTS = "weights.safetensors"
FILES = (ARTIFACT.header, WEIGHTS)


def snapshot(part: Part, provenance: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """All that an artifact holds, in a form that a checkpoint can carry."""
    return {
        "spec": describe(part),
        "weights": part.state_dict(),
        "provenance": dict(provenance or {}),
    }


def write(
    folder: Path, spec: Any, weights: Mapping[str, torch.Tensor], provenance: dict[str, Any]
) -> None:
    """Write a snapshot as an artifact."""
    require(not (folder / ARTIFACT.header).exists(), f"{folder} already holds an artifact")
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: x.cpu().contiguous().clone() for name, x in weights.items()}, folder / WEIGHTS)
    ARTIFACT.write(folder, {"spec": spec, "provenance": provenance})


def save(
    part: Part, path: str | os.PathLike[str], provenance: Mapping[str, Any] | None = None
) -> None:
    """Freeze a network into a folder."""
    write(Path(path), **snapshot(part, provenance))


def load(path: str | os.PathLike[str], device: str | torch.device = "cpu") -> Any:
    """The encoder or policy in a folder or at `hf://user/name`, frozen and ready for raw readings.

    Its `provenance` says which task, simulator and renderer it learned from.
    """
    folder = local_folder(path, FILES)
    header = ARTIFACT.read(folder)
    with torch.random.fork_rng(devices=[]):  # initial weights must not use up the caller's seed
        part = build(header["spec"] if header["version"] > 1 else _from_version_1(header["spec"]))
    try:
        part.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise InputError(f"cannot load {folder / WEIGHTS}: {error}") from None
    part.provenance = header["provenance"]
    return part.to(device).eval().requires_grad_(False)


def _from_version_1(spec: Any) -> Any:
    """Version 1 knew no taxel maps, and read such a stream as it would any state."""
    match spec:
        case {"schema": streams} if len(spec) == 1:
            schema = Schema.from_json(streams)
            maps = [name for name, stream in schema.items() if stream.is_taxel_map]
            return {"schema": streams | {name: streams[name] | {"kind": "state"} for name in maps}}
        case dict():
            return {key: _from_version_1(x) for key, x in spec.items()}
        case list():
            return [_from_version_1(x) for x in spec]
    return spec
