"""Where preflux keeps things by default: below the user's home, or in the temporary directory if that is read-only."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from bot.core.errors import PrefluxError


def default_data() -> Path:
    return _writable(lambda: platformdirs.user_data_path("preflux"), "data")


def default_cache() -> Path:
    return _writable(lambda: platformdirs.user_cache_path("preflux"), "cache")


def program_file(name: str) -> Path:
    """A copy in a read-only home is used where it is."""
    with suppress(RuntimeError):
        if os.access(kept := _programs() / name, os.X_OK):
            return kept
    return _writable(_programs, "programs") / name


def is_temporary(path: Path) -> bool:
    return path.is_relative_to(_spare_home())


def can_write(directory: Path) -> bool:
    """In it, or where it would be made."""
    nearest = next(each for each in (directory, *directory.parents) if os.access(each, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _programs() -> Path:
    return platformdirs.user_data_path("preflux-programs")


def _writable(usual: Callable[[], Path], name: str) -> Path:
    with suppress(RuntimeError):  # a user with no home at all
        if (directory := usual()).is_absolute() and can_write(directory):
            return directory
    return _own(_spare_home()) / name


def _spare_home() -> Path:
    return Path(tempfile.gettempdir(), f"preflux-{os.getuid()}")


def _own(directory: Path) -> Path:
    """Anyone can make that name first, and it will hold programs and a key."""
    try:
        directory.mkdir(mode=0o700, exist_ok=True)
        status = directory.lstat()
    except OSError as error:
        raise PrefluxError(f"cannot write to the home directory, nor to {directory} ({error.strerror})") from None
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PrefluxError(f"{directory} is not a directory of this user's alone; remove it, or set TMPDIR")
    return directory
