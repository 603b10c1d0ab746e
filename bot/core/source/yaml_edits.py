"""The smallest text edits that change one thing in a YAML file. Each gives None where it cannot be done cleanly."""

from __future__ import annotations

import re
from collections.abc import Iterable

from bot.core.source import round_trip
from bot.core.source.edits import Edit, apply_edits
from bot.core.source.location import Location
from bot.core.source.nodes import Mapping, Node, Scalar, Sequence
from bot.core.source.tree import File


def add_after(sibling: Location, key: str, value: str) -> Edit | None:
    """Add `key: value` right after the entry `sibling`."""
    mapping = sibling.parent.node if sibling.parent else None
    if not isinstance(mapping, Mapping) or not any(written is sibling.key for written, _ in mapping.pairs):
        return None
    assert sibling.key is not None
    file, text = sibling.file, sibling.file.text
    if mapping.flow:
        write = round_trip.quoted if sibling.key.style == '"' else round_trip.scalar  # JSON stays JSON
        own_line = not text.chars[text.start_of(text.line_of(sibling.key.start)) : sibling.key.start].strip()
        gap = _new_line(file, sibling.key) if own_line else " "
        return Edit(file.path, sibling.node.end, sibling.node.end, f",{gap}{write(key)}: {write(value)}")
    end = text.end_of(last_line(file, sibling.node))
    return Edit(file.path, end, end, f"{_new_line(file, sibling.key)}{key}: {round_trip.scalar(value)}")


def add_before(sibling: Location, key: str, value: str) -> Edit | None:
    """Add `key: value` above the entry `sibling` of a block mapping."""
    mapping = sibling.parent.node if sibling.parent else None
    if not isinstance(mapping, Mapping) or mapping.flow or sibling.key is None:
        return None
    entry = f"{key}: {round_trip.scalar(value)}{_new_line(sibling.file, sibling.key)}"
    return Edit(sibling.file.path, sibling.key.start, sibling.key.start, entry)


def set_scalar(location: Location, value: str) -> Edit | None:
    """Write `value` in place of a scalar that is empty or null."""
    node, file = location.node, location.file
    if not isinstance(node, Scalar) or node.value() not in (None, ""):
        return None
    return Edit(file.path, node.start, node.end, " " * (node.start == node.end) + round_trip.scalar(value))


def replace_within(file: File, scalar: Scalar, old: str, new: str) -> Edit | None:
    """Replace the last `old` in a scalar, and keep its quotes, tag and anchor."""
    start = file.text.chars.rfind(old, scalar.start, scalar.end)
    return Edit(file.path, start, start + len(old), new) if start >= 0 and old else None


def remove_pair(file: File, mapping: Mapping, key: Node) -> Edit | None:
    """Remove an entry that is not the mapping's first. A comment beside it would be lost, so then it stays."""
    position = next(position for position, pair in enumerate(mapping.pairs) if pair[0] is key)
    text, value = file.text, mapping.pairs[position][1]
    if position == 0:
        return None
    if mapping.flow:
        start, end = mapping.pairs[position - 1][1].end, value.end
    else:
        start, end = text.end_of(text.line_of(key.start) - 1), text.end_of(last_line(file, value))
    beside = text.chars[start : key.start] + text.chars[value.end : end]
    return None if "#" in beside else Edit(file.path, start, end, "")


def quote(file: File, scalar: Node) -> Edit | None:
    """Put a plain scalar in quotes."""
    if not isinstance(scalar, Scalar) or scalar.style or scalar.tag or not scalar.text:
        return None
    return replace_within(file, scalar, scalar.text, round_trip.quoted(scalar.text))


def remove_item(item: Location) -> Edit | None:
    """Remove an item of a list, with any comment on its lines. The only item leaves `[]`."""
    holder, text, path = item.parent, item.file.text, item.file.path
    if holder is None or not isinstance(sequence := holder.node, Sequence):
        return None
    position = sequence.items.index(item.node)
    if sequence.flow:
        following = sequence.items[position + 1 : position + 2]
        start = sequence.items[position - 1].end if position and not following else item.node.start
        return Edit(path, start, following[0].start if following else item.node.end, "")
    first = text.line_of(text.chars.rindex("-", 0, item.node.start))
    start, end = text.end_of(first - 1), text.end_of(last_line(item.file, item.node))
    if len(sequence.items) > 1:
        return Edit(path, start, end, "") if first > 1 else None
    return Edit(path, start, end, " []") if text.content_of(first - 1).rstrip().endswith(":") else None


def merge_into(
    source: Location, target: Location, reshaping: Iterable[Edit] = (), *, first: bool = False
) -> list[Edit]:
    """Move the block under one key, edited by `reshaping`, to the end or the start of the block under another."""
    file, text = source.file, source.file.text
    block = target.node
    if not isinstance(block, Mapping | Sequence) or block.flow or not source.key or not target.key:
        return []
    line = text.line_of(source.key.start)
    start, end = text.end_of(line), text.end_of(last_line(file, source.node))
    shifted = [Edit(file.path, edit.start - start, edit.end - start, edit.text) for edit in reshaping]
    moved = apply_edits(text.chars[start:end], shifted)
    margin = re.search(r"\n( *)[^\s#]", moved)
    # A comment beside the key, or a dash before it, has nowhere to go.
    if not margin or text.content_of(line).strip() != text.chars[source.key.start : source.key.end] + ":":
        return []
    moved = re.sub(rf"\n {{0,{len(margin[1])}}}+(?![\r\n])", "\n" + " " * text.column_of(block.start), moved)
    at = text.end_of(text.line_of(target.key.start) if first else last_line(file, block))
    cut = (text.end_of(line - 1), end) if line > 1 else (0, text.start_of(text.line_of(end) + 1))
    return (
        [Edit(file.path, *cut, moved)] if at == cut[0] else [Edit(file.path, *cut, ""), Edit(file.path, at, at, moved)]
    )


def add_lines_after(file: File, node: Node, lines: Iterable[str]) -> Edit:
    """Add whole lines below a node, with the file's line endings."""
    line = last_line(file, node)
    end = file.text.end_of(line)
    return Edit(file.path, end, end, "".join(file.text.ending_near(line) + each for each in lines))


def last_line(file: File, node: Node) -> int:
    """The last line with any of the node's text. A block scalar's span runs on over blank lines."""
    written = file.text.chars[node.start : node.end].rstrip()
    return file.text.line_of(node.start + len(written) - 1)


def _new_line(file: File, key: Node) -> str:
    text = file.text
    return text.ending_near(text.line_of(key.start)) + " " * text.column_of(key.start)
