"""Composes a recipe from its file, config groups, scale and overrides."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from pipelines.inputs import map_texts
from vtdata.errors import InputError, require, unknown

SHIPPED = Path(__file__).resolve().parent.parent / "recipes"
BUILT_IN = ("out", "store", "seed", "scale", "trainer", "stages", "scales")
PLACES = ("out", "store")  # where results go, which says nothing of what they are
PATHS = (*PLACES, "data")  # text, whatever characters they hold

# What `${stage:name}` becomes until that stage has run. It looks like an absolute path.
INTERPOLATION = re.compile(r"(?<!\\)\$\{\s*(?:oc\.dict\.\w+:)?(\w+)(?![\w.]*:)\s*[.}]")
REFERENCE = re.compile(r"/<stage:([^>]*)>")
OmegaConf.register_new_resolver("stage", lambda name: f"/<stage:{name}>", replace=True)


@dataclass(frozen=True)
class Recipe:
    """A resolved recipe.

    Attributes:
        trainer: The settings that every fit shares.
        overrides: What the user typed, by key, less `out` and `store`.
        choices: The option in use of each config group.
    """

    name: str
    out: Path
    store: Path | None
    seed: int
    scale: str
    trainer: dict[str, Any]
    stages: dict[str, Any]
    overrides: dict[str, str]
    choices: dict[str, str]

    def settings(self) -> dict[str, Any]:
        content = {key: getattr(self, key) for key in ("seed", "scale", "trainer", "stages")}
        return substitute(content, lambda name: f"${{stage:{name}}}")

    def as_yaml(self) -> str:
        return yaml.safe_dump(self.settings(), sort_keys=False)


def substitute(value: Any, target: Callable[[str], str]) -> Any:
    """A copy of a config in which each reference to a stage is replaced by `target(name)`."""
    return map_texts(value, lambda text: REFERENCE.sub(lambda found: target(found[1]), text))


def load_recipe(source: str | os.PathLike[str], overrides: Sequence[str] = ()) -> Recipe:
    """Read a recipe by path or shipped name. Overrides beat the scale, which beats the file."""
    path = _find(Path(source))
    groups = _groups(path.parent)
    choices, values = {}, {}
    for key, text in map(_split, overrides):
        value = _parse(key, text)
        if key in groups:
            choices[key] = text
        else:
            values[key] = value
    try:
        config, chosen = _compose(path, choices, groups)
        _check_keys(config, groups)
        scaled = _scale(config, values.get("scale"))
        if picks := {key: x for key, x in scaled.items() if key in groups and type(x) is str}:
            config, chosen = _compose(path, picks | choices, groups)
            scaled = _scale(config, values.get("scale"))
        for key, value in [*scaled.items(), *values.items()]:
            if key not in picks:
                _assign(config, key, value, groups)
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingConfigException as error:
        known = ["base", *(f"{group}/{x}" for group, options in groups.items() for x in options)]
        raise unknown(f"entry in the defaults of {path}:", error.missing_cfg_file, known) from None
    except MissingMandatoryValue as error:
        raise InputError(f"{path} needs a value; give {error.full_key}=...") from None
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
        {key: text for key, text in map(_split, overrides) if key not in PLACES},
        {group: option for group, option in chosen.items() if group in groups},
    )


def expand(source: str | os.PathLike[str], overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each run of a sweep, in Hydra's grammar. The last key varies fastest."""
    groups = _groups(_find(Path(source)).parent)
    axes = {}
    for override in overrides:
        key, text = _split(override)
        texts = dict.fromkeys(_sweep(key, text, sorted(groups.get(key, ()))))
        require(bool(texts), f"{override} has no values")
        axes[key] = [override.removesuffix(text) + one for one in texts]
    return [list(run) for run in product(*axes.values())]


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


def _split(override: str) -> tuple[str, str]:
    key, equals, text = override.lstrip("+").partition("=")
    require(bool(key and equals), f"an override is written key=value, not {override!r}")
    return key, text


def _read(key: str, text: str) -> Override:
    try:
        return OverridesParser.create().parse_override(f"key={text}")
    except HydraException:
        raise InputError(f"cannot read the value in {key}={text}; put text in quotes") from None


def _parse(key: str, text: str) -> Any:
    if key in PATHS:
        return text.replace("${", r"\${")
    override = _read(key, text)
    require(
        not override.is_sweep_override(),
        f"{key}={text} is not one value; add --multirun to run each, or write a list as [a,b]",
    )
    return override.value()


def _sweep(key: str, text: str, options: list[str]) -> Iterable[str]:
    """The text of each value that a key takes. `options` are those of its config group."""
    if key in PATHS:
        whole = key in PLACES or os.path.lexists(Path(text).expanduser())
        return [text] if whole else text.split(",")
    override = _read(key, text)
    if not override.is_sweep_override():
        return [text]
    if isinstance(pattern := override.value(), Glob):
        return pattern.filter(options)
    require(override.is_discrete_sweep(), f"{key}={text} has no list of values; use range()")
    return override.sweep_string_iterator()


def _compose(
    path: Path, choices: dict[str, str], groups: dict[str, set[str]]
) -> tuple[DictConfig, dict[str, str]]:
    """The config, and the option that it took from each group."""
    for group, option in choices.items():
        if option not in groups[group]:
            raise unknown(group, option, groups[group])
    with path.open("rb") as file:
        own = OmegaConf.load(file)
    # OmegaConf reads an empty file, and plain text, as a mapping with no values.
    if not isinstance(own, DictConfig) or all(x is None for _, x in own.items_ex(False)):
        raise InputError(f"{path} must be a mapping with `stages`")
    defaults = list(own.get("defaults") or [])
    own.defaults = [
        *([] if _lead_to_base(defaults, path.parent) else ["base"]),
        *defaults,
        *([] if "_self_" in defaults else ["_self_"]),
    ]
    own.hydra = {"searchpath": [f"file://{SHIPPED}"]}
    ConfigStore.instance().store("_recipe_", own)
    with initialize_config_dir(str(path.parent), version_base="1.3"):
        overrides = [f"{group}={option}" for group, option in choices.items()]
        config = compose("_recipe_", overrides, return_hydra_config=True)
    OmegaConf.set_struct(config, False)
    return config, dict(config.pop("hydra").runtime.choices)


def _lead_to_base(defaults: Iterable[Any], folder: Path, seen: tuple[str, ...] = ()) -> bool:
    """Whether `base` is among defaults, or those of a recipe in them. Hydra takes it only once."""
    for name in (x for x in defaults if isinstance(x, str) and x not in seen):
        files = (place / f"{name}.yaml" for place in (folder, SHIPPED))
        parent = next((OmegaConf.load(file) for file in files if file.is_file()), None)
        inherited = parent.get("defaults") or () if isinstance(parent, DictConfig) else ()
        if name == "base" or _lead_to_base(inherited, folder, (*seen, name)):
            return True
    return False


def _check_keys(config: DictConfig, groups: Iterable[str]) -> None:
    """A recipe may name values of its own, but one that nothing uses is taken for a slip."""
    interpolated = set(INTERPOLATION.findall(str(config)))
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
