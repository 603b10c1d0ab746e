"""The smallest text edits that change one thing in a YAML file. Each gives None where it cannot be done cleanly."""

from __future__ import annotations

from bot.core.source import round_trip
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Mapping, Node, Scalar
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
    return (
        None if "#" in text.chars[start : key.start] + text.chars[value.end : end] else Edit(file.path, start, end, "")
    )


def last_line(file: File, node: Node) -> int:
    """The last line with any of the node's text. A block scalar's span runs on over blank lines."""
    written = file.text.chars[node.start : node.end].rstrip()
    return file.text.line_of(node.start + len(written) - 1)


def _new_line(file: File, key: Node) -> str:
    text = file.text
    return text.ending_near(text.line_of(key.start)) + " " * text.column_of(key.start)
