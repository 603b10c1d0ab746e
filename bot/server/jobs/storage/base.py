"""What the queue asks of a storage. Any number of threads and processes may use one at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from bot.core.errors import PrefluxError

FORMAT = 2


class StorageError(Exception):
    """The storage cannot be used just now. That is no fault of the running job."""


class LeaseLostError(StorageError):
    """Another worker may have the job by now."""


class JobRow(NamedTuple):
    text: str
    due: float
    """When the job wants a worker, by the storage's clock. It stays in the past while one has it."""
    flow: str = ""
    """It is kept apart from the row, in an index that older releases of format 2 neither read nor mend."""


Change = Callable[[JobRow | None], JobRow | None]
"""It may be called more than once. None is no row."""

Confirm = Callable[[], None]
"""Raises StorageError unless the lease is still held."""


class Storage(Protocol):
    name: str
    """For messages; it holds no password."""

    def prepare(self) -> None:
        """Check the format of what is stored, and bring an older one up to date."""

    def close(self) -> None: ...

    def now(self) -> float:
        """One clock for all machines."""

    def read(self, key: str) -> JobRow | None: ...

    def update(self, key: str, change: Change) -> None:
        """Atomic."""

    def oldest_keys(self, due_by: float, most: int = -1, flow: str = "") -> list[str]:
        """Of all flows, unless one is named."""

    def flows(self, due_by: float) -> dict[str, float]:
        """Those with a due job, and when the first was due. It does not go through their jobs."""

    def lease(self, name: str) -> AbstractContextManager[Confirm | None]:
        """Yields None if another has it. It ends with the block, or with its holder's life."""

    def mark(self, name: str, seconds: float) -> None:
        """Set a flag that expires by itself."""

    def marks(self) -> dict[str, float]:
        """Those in force, with the seconds that each has left."""

    def keep(self, name: str, text: str, seconds: float) -> None:
        """Store a text that expires by itself."""

    def recall(self, name: str) -> str | None: ...

    def count(self, amounts: Mapping[str, float]) -> None: ...

    def counts(self) -> dict[str, float]: ...


def unknown_format(name: str, found: object) -> PrefluxError:
    return PrefluxError(f"{name} has format {found}, which needs another version of preflux")
