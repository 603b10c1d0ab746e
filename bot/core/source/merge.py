"""Merges a head into its base as Git would. It needs only the three trees, so no history and no commit."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from bot.core.errors import PrefluxError
from bot.core.source.renames import renames
from bot.core.source.tree import Blob, File, Tree, ancestors

_LINK, _SUBMODULE = "link", "submodule"


class MergeResult(Struct, frozen=True, eq=False):
    head: Tree
    result: Tree
    """What Flux would get."""
    base: Tree
    """What to compare that with."""
    fork: Tree | None = None
    """The merge base, if the result is a true merge."""
    moved: Mapping[str, str] = field(default_factory=dict)
    """The head's name for each of its edited files that the base has renamed."""
    conflict: str | None = None
    """A path that cannot be merged. The result is then the head, and the base is the merge base."""


class _ConflictError(Exception):
    pass


def landing(head: Tree, tip: Tree, fork: Tree | None) -> MergeResult:
    """Merges the head into the tip of its base branch. With no merge base, the head is taken to include the tip."""
    if fork is None or fork is tip or not (arrived := _differing(tip, fork)):
        return MergeResult(head, head, tip)
    merge = _Merge(head, tip, fork)
    try:
        return MergeResult(head, merge.with_changes(arrived), tip, fork, merge.moved)
    except _ConflictError as conflict:
        return MergeResult(head, head, fork, conflict=str(conflict))


class _Merge:
    def __init__(self, head: Tree, tip: Tree, fork: Tree) -> None:
        self._head, self._tip, self._fork = head, tip, fork
        self._files, self._links, self._unseen = dict(head.files), set(head.links), set(head.unseen)
        self.moved: dict[str, str] = {}

    def with_changes(self, paths: list[str]) -> Tree:
        disputed = []
        for path in paths:
            if _state(self._head, path) == _state(self._fork, path):
                self._take(path)
            else:
                disputed.append(path)
        shared = {path for path in disputed if path in self._fork.files}
        ours, theirs = (self._successors(shared, side) for side in (self._head, self._tip))
        for path in sorted(shared):
            self._settle(self._fork.files[path], ours.get(path), theirs.get(path))
        renamed_alike = {file.path for path, file in ours.items() if path in theirs and theirs[path].path == file.path}
        for path in disputed:
            if path not in shared and path not in renamed_alike and _state(self._head, path) != _state(self._tip, path):
                raise _ConflictError(path)
        merged = replace(self._head, files=self._files, links=frozenset(self._links), unseen=frozenset(self._unseen))
        for path in (path for path in paths if path in self._files):
            if merged.is_directory(path) or any(above in self._files for above in ancestors(path)):
                raise _ConflictError(path)
        return merged

    def _take(self, path: str) -> None:
        self._files.pop(path, None)
        self._links.discard(path)
        self._unseen.discard(path)
        if path in self._tip.files:
            self._files[path] = self._tip.files[path]
        elif path in self._tip.links:
            self._links.add(path)
        elif path in self._tip.unseen:
            self._unseen.add(path)

    def _settle(self, old: File, ours: File | None, theirs: File | None) -> None:
        """Both sides have changed, renamed or removed it."""
        path = old.path
        if ours is None and theirs is None:
            return
        if ours is None or theirs is None or len({path, ours.path, theirs.path}) > 2:
            raise _ConflictError(path)
        name = theirs.path if ours.path == path else ours.path
        self._files.pop(path, None)
        self._files[name] = File(name, _merged(ours, old, theirs))
        if name != ours.path:
            self.moved[name] = ours.path

    def _successors(self, paths: set[str], side: Tree) -> dict[str, File]:
        """What that side made of these files of the merge base, unless it removed them."""
        kept = {path: side.files[path] for path in paths if path in side.files}
        if len(kept) == len(paths):
            return kept
        removed = [file for path, file in self._fork.files.items() if path not in side.files]
        added = [file for path, file in side.files.items() if path not in self._fork.files]
        return kept | renames(removed, added, paths)


def _merged(ours: File, old: File, theirs: File) -> Blob:
    if theirs.blob.digest in (old.blob.digest, ours.blob.digest):
        return ours.blob
    if ours.blob.digest == old.blob.digest:
        return theirs.blob
    with tempfile.TemporaryDirectory(prefix="preflux-") as scratch:
        names = {"ours": ours, "old": old, "theirs": theirs}
        for name, file in names.items():
            Path(scratch, name).write_bytes(file.blob.data)
        try:
            run = subprocess.run(["git", "merge-file", "-p", *names], cwd=scratch, capture_output=True, check=False)
        except FileNotFoundError:
            raise PrefluxError("git is not installed") from None
    if run.returncode:
        raise _ConflictError(ours.path)
    return Blob.of(run.stdout)


def _differing(one: Tree, other: Tree) -> list[str]:
    paths = {path for tree in (one, other) for path in (*tree.files, *tree.links, *tree.unseen)}
    return sorted(path for path in paths if _state(one, path) != _state(other, path))


def _state(tree: Tree, path: str) -> str | None:
    if path in tree.files:
        return tree.files[path].blob.digest
    return _LINK if path in tree.links else _SUBMODULE if path in tree.unseen else None
