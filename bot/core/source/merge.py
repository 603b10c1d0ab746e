"""Merges a head into its base as Git would. It needs only the three trees, so no history and no commit.

Findings are made in the result, but an author sees, and a suggestion edits, the head. So it also maps one to the other.
"""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Mapping, Sequence, Set
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from bot.core.errors import PrefluxError
from bot.core.source.alignment import line_diff
from bot.core.source.edits import Edit
from bot.core.source.renames import renames
from bot.core.source.text import Span
from bot.core.source.tree import Blob, File, Tree, ancestors


class MergeResult(Struct, frozen=True, eq=False):
    head: Tree
    result: Tree
    """What Flux would get."""
    base: Tree
    """What to compare that with."""
    merge_base: Tree | None = None
    """The merge base, if the result is a true merge."""
    moved: Mapping[str, str] = field(default_factory=dict)
    """The head's name for each of its edited files that the base has renamed."""
    old_names: Mapping[str, str] = field(default_factory=dict)
    """The name in the merge base of each file that both sides have changed."""
    conflict: str | None = None
    """A path that cannot be merged. The result is then the head, and the base is the merge base."""


class _ConflictError(Exception):
    pass


def merge_trees(head: Tree, tip: Tree, merge_base: Tree | None) -> MergeResult:
    """Merges the head into the tip of its base branch. With no merge base, the head is taken to include the tip."""
    if merge_base is None or merge_base is tip or not (arrived := _differing(tip, merge_base)):
        return MergeResult(head, head, tip)
    try:
        return _with_changes(head, tip, merge_base, arrived)
    except _ConflictError as conflict:
        return MergeResult(head, head, merge_base, conflict=str(conflict))


def _with_changes(head: Tree, tip: Tree, merge_base: Tree, arrived: Set[str]) -> MergeResult:
    """`arrived` are the paths that the tip has changed. Those that the head left alone are simply taken."""
    taken = {path for path in arrived if _state(head, path) == _state(merge_base, path)}
    files = {path: file for path, file in head.files.items() if path not in taken}
    files |= {path: tip.files[path] for path in sorted(taken & tip.files.keys())}
    shared = (arrived - taken) & merge_base.files.keys()
    in_head, in_tip = _successors(shared, merge_base, head), _successors(shared, merge_base, tip)
    moved, old_names, renamed_alike = {}, {}, set()
    for path in sorted(in_head.keys() | in_tip.keys()):  # a file that both sides removed stays removed
        ours, theirs = in_head.get(path), in_tip.get(path)
        if ours is None or theirs is None or len({path, ours.path, theirs.path}) > 2:
            raise _ConflictError(path)
        name = theirs.path if ours.path == path else ours.path
        files.pop(path, None)
        files[name], old_names[name] = File(name, _merged(ours, merge_base.files[path], theirs)), path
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
    return MergeResult(head, result, tip, merge_base, moved, old_names)


def _successors(paths: set[str], merge_base: Tree, side: Tree) -> dict[str, File]:
    """What that side made of these files of the merge base, unless it removed them."""
    kept = {path: side.files[path] for path in paths if path in side.files}
    if len(kept) == len(paths):
        return kept
    removed = [file for path, file in merge_base.files.items() if path not in side.files]
    added = [file for path, file in side.files.items() if path not in merge_base.files]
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


def span_in_head(merge: MergeResult, span: Span) -> Span | None:
    """None if its first line comes from the base branch."""
    merged = merge.result.files.get(span.path)
    if merged is None or merge.result is merge.head:
        return span
    own = merge.head.files.get(merge.moved.get(span.path, span.path))
    if own is None or own.blob.digest == merged.blob.digest:
        return replace(span, path=own.path) if own else None
    if (start := _offset_in(own, merged, span.start)) is None:
        return None
    last = _offset_in(own, merged, span.end - 1) if span.end > span.start else start - 1
    return Span(own.path, start, own.text.end_of(own.text.line_of(start)) if last is None else last + 1)


def nearest_in_head(merge: MergeResult, span: Span) -> Span | None:
    """The last line of the head above what the base branch brings. None if the head lacks the file."""
    merged = merge.result.files[span.path]
    if (own := merge.head.files.get(merge.moved.get(span.path, span.path))) is None:
        return None
    line, blocks = merged.text.line_of(span.start), line_diff(merged, own).blocks
    above = max((each.new.stop for each in blocks if each.is_equal and each.old.start < line), default=1)
    return Span(own.path, own.text.start_of(above), own.text.end_of(above))


def edits_in_head(merge: MergeResult, edits: Sequence[Edit]) -> tuple[Edit, ...] | None:
    """None unless the edited head merges into the very tree that was proved."""
    if merge.merge_base is None:
        return tuple(edits)
    carried = []
    for edit in edits:
        span = span_in_head(merge, Span(edit.path, edit.start, edit.end))
        if span is None or span.path != edit.path:
            return None
        carried.append(replace(edit, start=span.start, end=span.end))
    # Only the edited files are merged again, so that a fix costs no more than they do.
    names = {name for edit in edits for name in (edit.path, merge.old_names.get(edit.path, edit.path))}
    head, result, tip, merge_base = (
        Tree({name: tree.files[name] for name in names if name in tree.files})
        for tree in (merge.head, merge.result, merge.base, merge.merge_base)
    )
    landed = merge_trees(head.with_edits(carried), tip, merge_base)
    return None if landed.conflict or result.with_edits(edits).changed_since(landed.result) else tuple(carried)


def _offset_in(own: File, merged: File, offset: int) -> int | None:
    if offset >= len(merged.text.chars):
        return len(own.text.chars)
    line = merged.text.line_of(offset)
    block = line_diff(merged, own).around_old(line - 1)
    if not block or not block.is_equal:
        return None
    return own.text.start_of(line - block.old.start + block.new.start) + merged.text.column_of(offset)
