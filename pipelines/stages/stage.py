"""What a stage is."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from jsonargparse import ArgumentError, ArgumentParser, Namespace

from pipelines.diagnosis import diagnose, parameters, require_values, root_cause
from pipelines.inputs import register_paths
from vtdata.errors import InputError

register_paths()


class Stage(ABC):
    """Typed settings in, one folder out.

    The constructor's arguments are the settings. It may check them, but must read no input, as it
    also runs while the recipe is checked. A `Path` argument is an input, keyed by its content,
    or by its commit if it is an `hf://` address. One called `seed` gets the recipe's seed.

    Attributes:
        incidental: The dotted settings that do not affect the result, which its key leaves out.
        resumable: Whether `run` can carry on in the folder that an interruption left.
        budgets: The dotted settings that `continue_from` lets a user raise.
    """

    incidental: ClassVar[tuple[str, ...]] = ()
    resumable: ClassVar[bool] = False
    budgets: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def run(self, out: Path) -> Mapping[str, Any]:
        """Write the result into `out`, and return its metrics."""

    def continue_from(self, earlier: Path, out: Path) -> None:  # noqa: B027
        """Put into `out` what can be used of a result that differs only by a smaller budget."""

    @classmethod
    def setting_types(cls) -> dict[str, Any]:
        return parameters(cls)

    @classmethod
    def complete(cls, body: dict[str, Any], seed: int, trainer: dict[str, Any]) -> dict[str, Any]:
        """A stage's own settings, with those that it takes from the top of the recipe."""
        return {"seed": seed} | body if "seed" in cls.setting_types() else body

    @classmethod
    def parser(cls) -> ArgumentParser:
        parser = ArgumentParser(exit_on_error=False)
        parser.add_class_arguments(cls)
        return parser

    @classmethod
    def parse(cls, body: dict[str, Any], where: str) -> Namespace:
        """Checked settings. `where` is their dotted place, for errors."""
        try:
            config = cls.parser().parse_object(copy.deepcopy(body))
        except (ArgumentError, TypeError, ValueError) as error:
            cause = f"{where}: {root_cause(error)}"
            diagnose(body, cls.setting_types(), where)
            raise InputError(cause) from None
        require_values(body, cls.setting_types(), where)
        return config

    @classmethod
    def create(cls, config: Namespace) -> Self:
        """The stage for settings that `parser` has accepted."""
        return cls(**vars(cls.parser().instantiate(config)))
