"""The repository that a command was pointed at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.core.errors import PrefluxError
from bot.core.source.directory import is_checkout, read_directory
from bot.core.source.git import Repository
from bot.core.source.tree import ROOT, Tree, join


@dataclass(frozen=True)
class Checkout:
    tree: Tree
    entries: tuple[str, ...]
    urls: tuple[str, ...]


def open_checkout(path: Path, entries: Sequence[str]) -> Checkout:
    tree = read_directory(path)
    urls = Repository(path).remote_urls() if is_checkout(path) else ()
    return Checkout(tree, tuple(_entry(path, tree, written) for written in entries), urls)


def base_tree(path: Path, ref: str) -> Tree:
    """The commit at which the checkout's branch left `ref`."""
    repository = Repository(path)
    return repository.tree(repository.merge_base(ref, "HEAD"))


def _entry(root: Path, tree: Tree, written: str) -> str:
    """An entry point is given from the repository's root, or as the shell completes it."""
    typed = Path(written).resolve()
    from_shell = typed.relative_to(root.resolve()).as_posix() if typed.is_relative_to(root.resolve()) else None
    for directory in (join(ROOT, written), from_shell):
        if directory is not None and tree.is_directory(directory):
            return directory
    raise PrefluxError(f"the entry point {written} is not a directory with files in {root}")
