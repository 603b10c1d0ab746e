"""Merges a head into its base as Git would. It needs only the three trees, so no history and no commit."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Mapping, Set
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from bot.core.errors import PrefluxError
from bot.core.source.renames import renames
from bot.core.source.tree import Blob, File, Tree, ancestors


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
    old_names: Mapping[str, str] = field(default_factory=dict)
    """The name in the merge base of each file that both sides have changed."""
    conflict: str | None = None
    """A path that cannot be merged. The result is then the head, and the base is the merge base."""


class _ConflictError(Exception):
    pass


def landing(head: Tree, tip: Tree, fork: Tree | None) -> MergeResult:
    """Merges the head into the tip of its base branch. With no merge base, the head is taken to include the tip."""
    if fork is None or fork is tip or not (arrived := _differing(tip, fork)):
        return MergeResult(head, head, tip)
    try:
        return _with_changes(head, tip, fork, arrived)
    except _ConflictError as conflict:
        return MergeResult(head, head, fork, conflict=str(conflict))


def _with_changes(head: Tree, tip: Tree, fork: Tree, arrived: Set[str]) -> MergeResult:
    """`arrived` are the paths that the tip has changed. Those that the head left alone are simply taken."""
    taken = {path for path in arrived if _state(head, path) == _state(fork, path)}
    files = {path: file for path, file in head.files.items() if path not in taken}
    files |= {path: tip.files[path] for path in sorted(taken & tip.files.keys())}
    shared = (arrived - taken) & fork.files.keys()
    in_head, in_tip = _successors(shared, fork, head), _successors(shared, fork, tip)
    moved, old_names, renamed_alike = {}, {}, set()
    for path in sorted(in_head.keys() | in_tip.keys()):  # a file that both sides removed stays removed
        ours, theirs = in_head.get(path), in_tip.get(path)
        if ours is None or theirs is None or len({path, ours.path, theirs.path}) > 2:
            raise _ConflictError(path)
        name = theirs.path if ours.path == path else ours.path
        files.pop(path, None)
        files[name], old_names[name] = File(name, _merged(ours, fork.files[path], theirs)), path
        if name != ours.path:
            moved[name] = ours.path
        if ours.path == theirs.path:
            renamed_alike.add(name)
    for path in sorted(arrived - taken - shared - renamed_alike):
        if _state(head, path) != _state(tip, path):
            raise _ConflictError(path)
    links, unseen = (head.links - taken) | (tip.links & taken), (head.unseen - taken) | (tip.unseen & taken)
    result = replace(head, files=files, links=links, unseen=unseen)
    for path in sorted(arrived & files.keys()):
        if result.is_directory(path) or any(above in files for above in ancestors(path)):
            raise _ConflictError(path)
    return MergeResult(head, result, tip, fork, moved, old_names)


def _successors(paths: set[str], fork: Tree, side: Tree) -> dict[str, File]:
    """What that side made of these files of the merge base, unless it removed them."""
    kept = {path: side.files[path] for path in paths if path in side.files}
    if len(kept) == len(paths):
        return kept
    removed = [file for path, file in fork.files.items() if path not in side.files]
    added = [file for path, file in side.files.items() if path not in fork.files]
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


def _differing(one: Tree, other: Tree) -> set[str]:
    paths = {path for tree in (one, other) for path in (*tree.files, *tree.links, *tree.unseen)}
    return {path for path in paths if _state(one, path) != _state(other, path)}


def _state(tree: Tree, path: str) -> str | None:
    if path in tree.files:
        return tree.files[path].blob.digest
    return "link" if path in tree.links else "submodule" if path in tree.unseen else None
