"""Networks that can say how to build themselves again."""

import inspect
import sys
from dataclasses import asdict
from importlib import import_module
from typing import Any, Self

from torch import nn

from vtdata.errors import InputError, require
from vtdata.schema import Schema
from vtdata.window import Window


class Part(nn.Module):
    """A network that remembers its arguments, so that an artifact can rebuild it from JSON.

    Arguments may be JSON values, schemas, windows and other parts.
    """

    _call: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        part = super().__new__(cls)
        vars(part)["_call"] = args, kwargs
        return part


def describe(value: Any) -> Any:
    """A part, or one of its arguments, as JSON."""
    match value:
        case Part():
            args, kwargs = value._call
            call = inspect.signature(value.__init__).bind(*args, **kwargs)  # type: ignore[misc]
            call.apply_defaults()  # so that a later change of a default leaves artifacts alone
            return {
                "class_path": _public_path(type(value)),
                "init_args": {name: describe(x) for name, x in call.arguments.items()},
            }
        case Schema():
            return {"schema": value.to_json()}
        case Window():
            return {"window": asdict(value)}
        case dict():
            return {"dict": {key: describe(x) for key, x in value.items()}}
        case list() | tuple():
            return [describe(x) for x in value]
        case None | bool() | int() | float() | str():
            return value
    raise InputError(f"an artifact cannot record an argument of type {type(value).__name__}")


def build(spec: Any) -> Any:
    """The inverse of `describe`."""
    match spec:
        case {"class_path": path, "init_args": arguments}:
            return _part_class(path)(**{name: build(x) for name, x in arguments.items()})
        case {"schema": streams}:
            return Schema.from_json(streams)
        case {"window": fields}:
            return Window(**fields)
        case {"dict": items}:
            return {key: build(x) for key, x in items.items()}
        case list():
            return [build(x) for x in spec]
    return spec


def _public_path(cls: type) -> str:
    """Name a class by the package that exports it, so that files can move without breaking it."""
    package = cls.__module__.rpartition(".")[0]
    exported = getattr(sys.modules.get(package), cls.__name__, None) is cls
    return f"{package if exported else cls.__module__}.{cls.__name__}"


def _part_class(path: str) -> type[Part]:
    """A file must not choose what code runs, so other packages are looked up but never imported."""
    module, _, name = path.rpartition(".")
    if module.split(".")[0] == "modules":
        import_module(module)
    require(module in sys.modules, f"the artifact needs {path}; if you trust it, import {module}")
    cls = vars(sys.modules[module]).get(name)
    if not (isinstance(cls, type) and issubclass(cls, Part)):
        raise InputError(f"the artifact names {path}, which is not a subclass of modules.Part")
    return cls
