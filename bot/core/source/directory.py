"""Reads a directory as a Tree."""

from __future__ import annotations

import io
import os
from collections.abc import Collection, Iterator
from functools import cache, partial
from pathlib import Path
from stat import S_ISDIR, S_ISLNK, S_ISREG

from bot.core.errors import PrefluxError
from bot.core.source.git import Repository
from bot.core.source.tree import ROOT, YAML_SUFFIXES, Blob, File, Tree, check_size, parent


def read_directory(root: Path, *, is_in_checkout: bool = False) -> Tree:
    """In a Git checkout, files that Git ignores are left out, since they never reach Flux.

    `is_in_checkout` says that the directory lies below the top of one.
    """
    if not root.is_dir():
        raise PrefluxError(f"{root} is not a directory" if root.exists() else f"{root} does not exist")

    @cache
    def behind_link(name: str) -> bool:
        return name != ROOT and (S_ISLNK(_mode_and_size(f"{root}/{name}")[0]) or behind_link(parent(name)))

    files, links, unseen = {}, set(), set()
    yaml_bytes = 0
    in_git = Repository(root).work_tree_names() if is_in_checkout or is_checkout(root) else None
    for count, name in enumerate(_walk(root) if in_git is None else in_git, 1):
        mode, size = _mode_and_size(path := f"{root}/{name}")
        if S_ISLNK(mode) or behind_link(parent(name)):
            links.add(name)
        elif S_ISREG(mode):
            files[name] = File(name, Blob(partial(_read, path)))
            yaml_bytes += size if name.endswith(YAML_SUFFIXES) else 0
        elif S_ISDIR(mode):
            unseen.add(name.removesuffix("/"))
        check_size(count, yaml_bytes)
    submodules = Repository(root).staged_submodules() if unseen and in_git is not None else {}
    untracked = frozenset(name for name, is_tracked in (in_git or {}).items() if not is_tracked)
    return Tree(files, frozenset(links), frozenset(unseen), submodules=submodules, untracked=untracked)


def files_outside_git(root: Path, places: Collection[str]) -> dict[str, File]:
    """The regular files at or below these names of a checkout that Git does not track."""
    paths = {name: f"{root}/{name}" for name in Repository(root).untracked_names(places)}
    regular = {name: path for name, path in paths.items() if S_ISREG(_mode_and_size(path)[0])}
    return {name: File(name, Blob(partial(_read, path))) for name, path in regular.items()}


def is_checkout(root: Path) -> bool:
    return (root / ".git").exists()


def _walk(root: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise PrefluxError(f"cannot read {error.filename}: {error.strerror}")

    for directory, subdirectories, names in os.walk(root, onerror=refuse):
        subdirectories[:] = [name for name in subdirectories if name != ".git"]
        linked = [name for name in subdirectories if Path(directory, name).is_symlink()]
        yield from (Path(directory, name).relative_to(root).as_posix() for name in names + linked)


def _mode_and_size(path: str) -> tuple[int, int]:
    """Zeros for a file that Git tracks and that is deleted."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return 0, 0
    except OSError as error:
        raise PrefluxError(f"cannot read {path}: {error.strerror}") from None
    return status.st_mode, status.st_size


def _read(path: str) -> bytes:
    try:
        with io.FileIO(path) as file:  # for thousands of small files, pathlib takes longer than the reading
            return file.readall()
    except OSError as error:
        raise PrefluxError(f"cannot read {path}: {error.strerror}") from None
