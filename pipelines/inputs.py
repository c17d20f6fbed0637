"""How settings name their inputs: by a path, or by an `hf://` address."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from jsonargparse.typing import register_type

from vtdata.hub import is_address, pin


@cache
def register_paths() -> None:
    """jsonargparse reads a config file from its own folder, so paths are relative to the file."""
    register_type(
        Path,
        serializer=lambda path: str(path).replace("hf:/", "hf://", is_address(path)),
        deserializer=lambda x: Path(x) if is_address(x) else Path(x).expanduser().resolve(),
        type_check=isinstance,
        fail_already_registered=False,
    )


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a config in which every text is changed."""
    if isinstance(value, dict):
        return {key: map_texts(x, change) for key, x in value.items()}
    if isinstance(value, list):
        return [map_texts(x, change) for x in value]
    return change(value) if isinstance(value, str) else value


def pinned(config: Any) -> Any:
    """With each address at the commit that it means now, so that a key and its run agree."""
    if isinstance(config, list):
        return list(map(pinned, config))
    if isinstance(config, Path) and is_address(config):
        return Path(pin(config))
    return map_texts(config, lambda text: pin(text) if is_address(text) else text)
