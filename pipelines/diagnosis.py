"""Finds the one setting that made jsonargparse refuse a config, and words it for a user."""

import inspect
import pkgutil
import re
from collections.abc import Mapping
from importlib import import_module
from typing import Any, get_args, get_type_hints

from jsonargparse import ArgumentError, ArgumentParser

from vtdata.errors import InputError, require, unknown

SPEC_KEYS = ("class_path", "init_args", "dict_kwargs")


def import_class(path: Any, where: str) -> type:
    """The class at a `class_path`."""
    module_name, _, name = str(path).rpartition(".")
    require(bool(module_name), f"{where}: class_path must be like package.Class, not {path!r}")
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        missing = error.name or ""
        require(f"{module_name}.".startswith(f"{missing}."), f"{where}: importing {path}: {error}")
        parent = missing.rpartition(".")[0]
        places = getattr(import_module(parent), "__path__", []) if parent else None
        found = pkgutil.iter_modules(places, f"{parent}." if parent else "")
        raise unknown(f"module at {where}:", missing, (info.name for info in found)) from None
    if not inspect.isclass(cls := getattr(module, name, None)):
        classes = (n for n in dir(module) if n[0].isupper())
        raise unknown(f"class at {where}:", path, (f"{module_name}.{n}" for n in classes))
    return cls


def parameters(cls: type) -> dict[str, Any]:
    """The type of each argument of a class, and of its bases where `**kwargs` leads to them."""
    found: dict[str, Any] = {}
    for base in cls.__mro__[:-1]:
        if init := vars(base).get("__init__"):
            _, *arguments = inspect.signature(init).parameters.values()
            try:
                hints = get_type_hints(init)
            except NameError:  # a type that is imported only for type checkers
                hints = {}
            named = (p.name for p in arguments if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
            found = {name: hints.get(name, Any) for name in named} | found
            if all(p.kind != p.VAR_KEYWORD for p in arguments):
                break
    return found


def diagnose(settings: Any, types: Mapping[str, Any], where: str) -> None:
    """Raise an `InputError` for the first unknown key or wrong type, if there is one."""
    require(isinstance(settings, dict), f"{where} must be a mapping, not {settings!r}")
    for key, value in settings.items():
        if key not in types:
            raise unknown(f"key in {where}:", key, types)
        _diagnose_value(value, types[key], f"{where}.{key}")


def require_values(settings: Mapping[str, Any], types: Mapping[str, Any], where: str) -> None:
    """Refuse empty values that their types do not allow: jsonargparse lets None pass for any."""
    for key, value in settings.items():
        hint, place = types.get(key, Any), f"{where}.{key}".lstrip(".")
        if value is None and hint is not Any and type(None) not in get_args(hint):
            raise InputError(f"{place} is empty; give it a value, or remove it")
        if isinstance(value, dict) and "." in str(value.get("class_path")):
            inner = parameters(import_class(value["class_path"], place))
            require_values(value.get("init_args") or {}, inner, f"{place}.init_args")
        elif isinstance(value, dict) and (cls := _written_bare(hint)):
            require_values(value, parameters(cls), place)


def root_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error)


def _diagnose_value(value: Any, hint: Any, where: str) -> None:
    if isinstance(value, dict) and value.keys() & SPEC_KEYS:
        return _diagnose_object(value, hint, where)
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for i, item in enumerate(value):
            _diagnose_value(item, Any, f"{where}.{i}")
        return None
    if isinstance(value, dict) and (cls := _written_bare(hint)):
        return diagnose(value, parameters(cls), where)
    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--value", type=hint)
    try:
        parser.parse_object({"value": value})
    except ArgumentError:
        raise _wrong_type(value, hint, where) from None
    return None


def _diagnose_object(spec: dict[str, Any], hint: Any, where: str) -> None:
    for key in spec:
        if key not in SPEC_KEYS:
            raise unknown(f"key in {where}:", key, SPEC_KEYS[:2])
    require("class_path" in spec, f"{where} needs a class_path")
    cls = import_class(spec["class_path"], where)
    bases = _classes(hint)
    if bases and not issubclass(cls, bases):
        raise InputError(f"{where}: {spec['class_path']} is not a {bases[0].__name__}")
    diagnose(spec.get("init_args") or {}, parameters(cls), f"{where}.init_args")


def _classes(hint: Any) -> tuple[type, ...]:
    """The classes that a type names: itself, a union's members or what a callable returns."""
    return tuple(x for x in (hint, *get_args(hint)) if inspect.isclass(x) and x is not Any)


def _written_bare(hint: Any) -> type | None:
    """The class whose arguments a mapping with no `class_path` holds."""
    plain = ("builtins", "pathlib", "collections.abc")
    return next((cls for cls in _classes(hint) if cls.__module__ not in plain), None)


def _wrong_type(value: Any, hint: Any, where: str) -> InputError:
    words = get_args(hint)
    if words and all(isinstance(word, str) for word in words):
        return unknown(f"value of {where}:", value, words)
    expected = hint.__name__ if inspect.isclass(hint) else re.sub(r"\b(\w+\.)+", "", str(hint))
    return InputError(f"{where} must be {expected}, not {value!r}")
