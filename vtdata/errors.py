"""The error for faults that a user can mend."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


class InputError(ValueError):
    """A file, setting or name is wrong. The command line prints these without a traceback."""


def unknown(what: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    choices = sorted(valid)
    if not choices:
        return InputError(f"unknown {what} {name!r}; there are none to choose from")
    nearest = get_close_matches(str(name), choices, n=1, cutoff=0)[0]
    others = f" Valid: {', '.join(choices)}." if 1 < len(choices) <= 20 else ""
    return InputError(f"unknown {what} {name!r}; did you mean {nearest!r}?{others}")


def require(condition: bool, message: str) -> None:
    """Raise `InputError(message)` unless the condition holds."""
    if not condition:
        raise InputError(message)


def require_positive(**settings: float) -> None:
    """Raise an `InputError` that names the first setting that is not above zero."""
    for name, value in settings.items():
        require(value > 0, f"{name} must be above 0, not {value}")


@contextmanager
def blaming(source: object, *faults: type[Exception]) -> Iterator[None]:
    """Name `source` in an `InputError`, and in the `faults` by which a library rejects a file."""
    try:
        yield
    except InputError as error:
        named = str(error).startswith(str(source))
        raise InputError(str(error) if named else f"{source}: {error}") from None
    except faults as error:
        cause = f"it lacks {error}" if type(error) is KeyError else error
        raise InputError(f"{source} cannot be read: {cause}") from error


def import_extra(module: str, extra: str) -> ModuleType:
    """A module that an optional extra installs, or an error that gives the command to do so."""
    if find_spec(module) is None:
        raise InputError(f"this needs {module}; install it by: pip install 'visuotactile[{extra}]'")
    return import_module(module)
