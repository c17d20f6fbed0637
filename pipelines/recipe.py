"""Composes a recipe from its file, config groups, scale and overrides."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipelines.inputs import map_texts
from vtdata.errors import InputError, require, unknown

SHIPPED = Path(__file__).resolve().parent.parent / "recipes"
BUILT_IN = ("out", "store", "seed", "scale", "trainer", "stages", "scales")

# What `${stage:name}` becomes until that stage has run. It looks like an absolute path.
REFERENCE = re.compile(r"/<stage:([^>]*)>")
OmegaConf.register_new_resolver("stage", lambda name: f"/<stage:{name}>", replace=True)


@dataclass(frozen=True)
class Recipe:
    """A resolved recipe. `trainer` holds the settings that every fit shares."""

    name: str
    out: Path
    store: Path | None
    seed: int
    scale: str
    trainer: dict[str, Any]
    stages: dict[str, Any]

    def as_yaml(self) -> str:
        content = {key: getattr(self, key) for key in ("seed", "scale", "trainer", "stages")}
        return yaml.safe_dump(
            substitute(content, lambda name: f"${{stage:{name}}}"), sort_keys=False
        )


def substitute(value: Any, target: Callable[[str], str]) -> Any:
    """A copy of a config in which each reference to a stage is replaced by `target(name)`."""
    return map_texts(value, lambda text: REFERENCE.sub(lambda found: target(found[1]), text))


def load_recipe(source: str | os.PathLike[str], overrides: Sequence[str] = ()) -> Recipe:
    """Read a recipe by path or shipped name. Overrides beat the scale, which beats the file."""
    path = _find(Path(source))
    groups = _groups(path.parent)
    choices, values = [], {}
    for override in overrides:
        key, equals, text = override.lstrip("+").partition("=")
        require(bool(key and equals), f"an override is written key=value, not {override!r}")
        if key not in groups:
            values[key] = _parse(key, text)
        elif text in groups[key]:
            choices.append(override)
        else:
            raise unknown(key, text, groups[key])
    try:
        config = _compose(path, choices)
        _check_keys(config, groups)
        for key, value in [*_scale(config, values.get("scale")).items(), *values.items()]:
            _assign(config, key, value, groups)
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingConfigException as error:
        known = ["base", *(f"{group}/{x}" for group, options in groups.items() for x in options)]
        raise unknown(f"entry in the defaults of {path}:", error.missing_cfg_file, known) from None
    except OmegaConfBaseException as error:
        raise InputError(f"{path}: {error.full_key}: {str(error).splitlines()[0]}") from None
    except (yaml.YAMLError, HydraException) as error:
        raise InputError(f"{path}: {error}") from None

    seed = resolved["seed"]
    require(
        type(seed) is int and 0 <= seed < 2**32, f"seed must be a whole number from 0: {seed!r}"
    )
    out, store = resolved["out"] or f"runs/{path.stem}", resolved["store"]
    return Recipe(
        path.stem,
        Path(str(out)).expanduser().absolute(),
        Path(str(store)).expanduser().absolute() if store else None,
        seed,
        resolved["scale"],
        _plain(resolved["trainer"] or {}, "trainer"),
        resolved["stages"],
    )


def _find(source: Path) -> Path:
    if source.is_file():
        return source.absolute()
    shipped = {path.stem: path for path in SHIPPED.glob("*.yaml") if path.stem != "base"}
    if str(source) in shipped:
        return shipped[str(source)]
    raise unknown("recipe", str(source), [*shipped, *map(str, source.parent.glob("*.y*ml"))])


def _groups(folder: Path) -> dict[str, set[str]]:
    """Each config group's options, from beside the recipe and from the shipped ones."""
    groups: dict[str, set[str]] = {}
    for option in [*folder.glob("*/*.yaml"), *SHIPPED.glob("*/*.yaml")]:
        if option.parent.name not in BUILT_IN:
            groups.setdefault(option.parent.name, set()).add(option.stem)
    return groups


def _parse(key: str, text: str) -> Any:
    if key in ("out", "store", "data"):  # paths are text, whatever characters they hold
        return text.replace("${", r"\${")
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except HydraException:
        raise InputError(f"cannot read the value in {key}={text}; put text in quotes") from None
    require(
        not override.is_sweep_override(), f"{key}={text} is not one value; write lists as [a,b]"
    )
    return override.value()


def _compose(path: Path, choices: list[str]) -> DictConfig:
    with path.open("rb") as file:
        own = OmegaConf.load(file)
    # OmegaConf reads an empty file, and plain text, as a mapping with no values.
    if not isinstance(own, DictConfig) or all(x is None for _, x in own.items_ex(False)):
        raise InputError(f"{path} must be a mapping with `stages`")
    defaults = list(own.get("defaults") or [])
    own.defaults = [
        *([] if "base" in defaults else ["base"]),
        *defaults,
        *([] if "_self_" in defaults else ["_self_"]),
    ]
    own.hydra = {"searchpath": [f"file://{SHIPPED}"]}
    ConfigStore.instance().store("_recipe_", own)
    with initialize_config_dir(str(path.parent), version_base="1.3"):
        config = compose("_recipe_", choices)
    OmegaConf.set_struct(config, False)
    return config


def _check_keys(config: DictConfig, groups: Iterable[str]) -> None:
    """A recipe may name values of its own, but one that nothing uses is taken for a slip."""
    interpolated = set(re.findall(r"(?<!\\)\$\{\s*(\w+)\s*[.}]", str(config)))
    valid = {*BUILT_IN, *groups, *interpolated, "defaults"}
    for key in config:
        if key not in valid:
            raise unknown("top-level key", key, valid)
    for name in interpolated - set(config):
        raise unknown("name in ${...}:", name, map(str, config))
    require(bool(_plain(config.get("stages") or {}, "stages")), "the recipe has no `stages`")


def _scale(config: DictConfig, chosen: Any) -> dict[str, Any]:
    """Take the scales out of a config, and return the settings of the chosen one."""
    scales = _plain(config.pop("scales", None) or {}, "scales")
    scale = config.scale if chosen is None else chosen
    if scale not in ["default", *scales]:
        raise unknown("scale", scale, {"default", *map(str, scales)})
    return _plain(scales.get(scale) or {}, f"scales.{scale}")


def _plain(node: Any, name: str) -> dict[str, Any]:
    require(isinstance(node, dict | DictConfig), f"`{name}` must be a mapping, not {node!r}")
    return node if isinstance(node, dict) else OmegaConf.to_container(node)  # type: ignore[return-value]


def _assign(config: DictConfig, key: str, value: Any, groups: dict[str, set[str]]) -> None:
    """Set a dotted key. One that starts with a stage's name needs no `stages.` before it."""
    parts = str(key).split(".")
    # A stage may share its name with a top-level value; then its kind tells them apart.
    body = config.stages.get(parts[0])
    if isinstance(body, DictConfig) and len(parts) > 1:
        own = parts[1] in body and parts[1] not in ("class_path", "init_args")
        parts = ["stages", *parts] if own or parts[0] not in config else parts
    if parts[0] not in list(config):  # `in` would overlook a value that is still `???`
        raise unknown("setting or stage", parts[0], {*map(str, [*config, *config.stages]), *groups})
    if parts[0] == "stages" and len(parts) > 2 and parts[1] not in config.stages:
        raise unknown("stage", parts[1], config.stages)

    # Writing below `${task}` must change this stage's copy and not the shared value.
    node = config
    for part in parts[:-1]:
        if not isinstance(node.get(part), DictConfig):
            break
        if OmegaConf.is_interpolation(node, part):
            node[part] = OmegaConf.to_container(node[part])
        node = node[part]
    OmegaConf.update(config, ".".join(parts), value, merge=False)
