"""Locks between processes, which the kernel releases when their holder dies."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[int]:
    """Yields the descriptor that holds the lock. Without `wait`, a lock in use raises BlockingIOError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            if _is_still_at(path, file.fileno()):
                try:
                    yield file.fileno()
                finally:
                    path.unlink(missing_ok=True)
                return


def _is_still_at(path: Path, descriptor: int) -> bool:
    """The last holder removes the file, and a lock on a removed file keeps nobody out."""
    with suppress(FileNotFoundError):
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    return False
