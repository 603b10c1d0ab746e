"""The repository that a command was pointed at, and where its root is."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from bot.cli.options import progress
from bot.core.analysis.context import Context
from bot.core.disk_cache import cache_directory, trim_now_and_then
from bot.core.errors import PrefluxError
from bot.core.remote.access import Access, read_access
from bot.core.settings.model import FILE_NAME
from bot.core.source.directory import is_checkout, read_directory
from bot.core.source.git import GitError, Repository
from bot.core.source.history import last_tree_with
from bot.core.source.tree import ROOT, Tree, join
from bot.report.visible import visible


@contextmanager
def open_checkout(
    path: Path, entries: Sequence[str], offline: bool, *, tracked: bool = False
) -> Iterator[tuple[Tree, Context]]:
    """A terminal shows the progress of the builds until the block ends."""
    tree, repository = read_directory(path), Repository(path)
    if tracked:
        untracked = set(repository.untracked_names())
        tree = replace(tree, files={name: file for name, file in tree.files.items() if name not in untracked})
    urls = repository.remote_urls() if is_checkout(path) else ()
    context = context_of([_entry(path, tree, written) for written in entries], urls, offline)
    context = replace(context, history=cache(partial(last_tree_with, repository)) if is_checkout(path) else None)
    with progress("Checking", "Kustomizations") as reach:
        yield tree, replace(context, on_build=lambda cluster, *counts: reach(f"Checking {visible(cluster)}", *counts))


def context_of(entries: Sequence[str], urls: Sequence[str], offline: bool) -> Context:
    cache = cache_directory(os.environ) / "local"
    trim_now_and_then(cache)
    return Context(entries, urls, cache, Access() if offline else read_access(os.environ))


def base_and_merge_base(path: Path, ref: str, head: Tree) -> tuple[Tree, Tree]:
    """`ref`, and the commit at which the checkout's branch left it."""
    repository = Repository(path)
    merge_base, tip = repository.merge_base(ref, "HEAD"), repository.commit(ref)
    trees = {commit: repository.tree(commit, head) for commit in {tip, merge_base}}
    return trees[tip], trees[merge_base]


def _entry(root: Path, tree: Tree, written: str) -> str:
    """An entry point is given from the repository's root, or as the shell completes it."""
    typed = Path(written).resolve()
    from_shell = typed.relative_to(root.resolve()).as_posix() if typed.is_relative_to(root.resolve()) else None
    for directory in (join(ROOT, written), from_shell):
        if directory is not None and tree.is_directory(directory):
            return directory
    raise PrefluxError(f"the entry point {written} is not a directory with files in {root.resolve()}")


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
