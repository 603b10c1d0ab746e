"""Where a repository's root is, as seen from the current directory and from Git."""

from __future__ import annotations

from pathlib import Path

from bot.core.settings.model import FILE_NAME
from bot.core.source.directory import is_checkout
from bot.core.source.git import GitError, Repository


def find_root() -> Path:
    """The nearest directory, from here upwards, that is a checkout or has a settings file. Else here."""
    here = Path.cwd()
    for steps, directory in enumerate([here, *here.parents]):
        if (directory / FILE_NAME).is_file() or is_checkout(directory):
            return Path() if steps and _is_ignored(here) else Path(*[".."] * steps)
    return Path()


def place_in_checkout(root: Path) -> str:
    """Such as `deploy/flux`. It is empty at a checkout's top, and outside any."""
    root = root.resolve()
    top = top_of_checkout(root) or root
    return "" if top == root or _is_ignored(root) else root.relative_to(top).as_posix()


def top_of_checkout(directory: Path) -> Path | None:
    return next(filter(is_checkout, [directory.resolve(), *directory.resolve().parents]), None)


def _is_ignored(directory: Path) -> bool:
    """Then it is no part of the checkout around it, as with a download in a home directory that Git keeps."""
    try:
        return bool(Repository(directory.parent).lines("check-ignore", "--", f"./{directory.name}"))
    except GitError:  # which is also how Git says no
        return False
