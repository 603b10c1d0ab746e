"""Findings are made in the merged tree, but an author sees, and a suggestion edits, the head."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from bot.core.source.alignment import line_diff
from bot.core.source.edits import Edit
from bot.core.source.merge import MergeResult, landing
from bot.core.source.text import Span
from bot.core.source.tree import File, Tree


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
    if merge.fork is None:
        return tuple(edits)
    carried = []
    for edit in edits:
        span = span_in_head(merge, Span(edit.path, edit.start, edit.end))
        if span is None or span.path != edit.path:
            return None
        carried.append(replace(edit, start=span.start, end=span.end))
    # Only the edited files are merged again, so that a fix costs no more than they do.
    names = {name for edit in edits for name in (edit.path, merge.old_names.get(edit.path, edit.path))}
    head, result, tip, fork = (
        Tree({name: tree.files[name] for name in names if name in tree.files})
        for tree in (merge.head, merge.result, merge.base, merge.fork)
    )
    landed = landing(head.with_edits(carried), tip, fork)
    return None if landed.conflict or result.with_edits(edits).changed_since(landed.result) else tuple(carried)


def _offset_in(own: File, merged: File, offset: int) -> int | None:
    if offset >= len(merged.text.chars):
        return len(own.text.chars)
    line = merged.text.line_of(offset)
    block = line_diff(merged, own).around_old(line - 1)
    if not block or not block.is_equal:
        return None
    return own.text.start_of(line - block.old.start + block.new.start) + merged.text.column_of(offset)
