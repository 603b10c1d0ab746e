"""Locks and evicts the clones that are kept as `INSTALLATION/REPOSITORY.git`. One that is being read stays.

Whoever changes a clone holds the lock `REPOSITORY.lock` beside it.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.core.source.git import Repository

MOST_BYTES = 10 << 30
MOST_REFS = 64
MOST_PACKS = 200
_POLL_SECONDS = 0.02
_SIZE = "preflux-size"
"""A file that holds the repository's size. It is written at each use."""


def open_for_reading(directory: Path) -> Repository:
    """Call it with the lock. The directory stays for as long as the result, or a tree of it, lives."""
    repository, descriptor = Repository(directory), os.open(directory, os.O_RDONLY)
    weakref.finalize(repository, os.close, descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    (directory / _SIZE).write_text(str(_measure(directory)))
    return repository


def tidy(directory: Path) -> None:
    """Call it with the lock. Dropping a ref removes no object, so it is safe beside a reader."""
    # Only a killed git leaves these: a living one would hold the lock.
    for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*"):
        for leftover in list(directory.glob(pattern)):
            leftover.unlink()
    refs = [path for path in directory.glob("refs/preflux/**/*") if path.is_file()]
    for ref in sorted(refs, key=lambda path: path.stat().st_mtime, reverse=True)[MOST_REFS:]:
        ref.unlink()
        with suppress(OSError):  # it holds others
            ref.parent.rmdir()
    # Each fetch adds a pack. Starting afresh costs one shallow fetch, and drops all that no review needs.
    if len(list(directory.glob("objects/pack/*.pack"))) > MOST_PACKS:
        remove_unless_read(directory)


def evict(root: Path) -> None:
    """Remove the repositories that were used longest ago, until the rest fit."""
    uses = sorted((*_last_use(directory), directory) for directory in root.glob("[0-9]*/[0-9]*.git"))
    excess = sum(size for _, size, _ in uses) - MOST_BYTES
    for _, size, directory in uses:
        if excess > 0:
            with suppress(BlockingIOError), locked(directory.with_suffix(".lock"), wait=False):
                excess -= size * remove_unless_read(directory)


def remove_unless_read(directory: Path) -> bool:
    """Call it with the lock."""
    with suppress(FileNotFoundError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(directory)
        except BlockingIOError:
            return False
        finally:
            os.close(descriptor)
    return True


def stays_locked(directory: Path, seconds: float) -> bool:
    for _ in range(round(seconds / _POLL_SECONDS)):
        with suppress(BlockingIOError), locked(directory.with_suffix(".lock"), wait=False):
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _last_use(directory: Path) -> tuple[float, int]:
    try:
        return (directory / _SIZE).stat().st_mtime, int((directory / _SIZE).read_text())
    except (OSError, ValueError):
        return 0, _measure(directory)


def _measure(directory: Path) -> int:
    size = 0
    for parent, _, names in os.walk(directory):
        with suppress(FileNotFoundError):  # another worker is changing it
            size += sum(Path(parent, name).stat().st_size for name in names)
    return size


@contextmanager
def locked(path: Path, *, wait: bool = True, on_wait: Callable[[], None] = lambda: None) -> Iterator[int]:
    """Yields the descriptor that holds the lock, which the kernel releases if the process dies.

    Without `wait`, a lock in use raises BlockingIOError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if not wait:
                    raise
                on_wait()
                time.sleep(_POLL_SECONDS)
                continue
            is_still_there = False  # the last holder removes the file, and a lock on a removed file keeps nobody out
            with suppress(FileNotFoundError):
                is_still_there = os.path.samestat(path.stat(), os.fstat(file.fileno()))
            if is_still_there:
                try:
                    yield file.fileno()
                finally:
                    path.unlink(missing_ok=True)
                return
