"""What a sweep hands to whatever launches its runs."""

from dataclasses import dataclass

from pipelines.run_folder import RunFolder
from pipelines.store import Store


@dataclass(frozen=True)
class Job:
    """A command that makes one run. It may be stopped at any time, and resumes when repeated.

    Attributes:
        store: The store that it shares with the other jobs.
        devices: How many its widest fit uses, or None if it picks from all of them by itself.
    """

    command: tuple[str, ...]
    folder: RunFolder
    store: Store
    devices: int | None = 1

    @property
    def name(self) -> str:
        return self.folder.path.name
