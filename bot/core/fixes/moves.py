"""Edits that remove a mapping's entry, or move it to another mapping of the same document."""

from __future__ import annotations

import re

from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Mapping
from bot.core.source.yaml_edits import last_line, remove_pair


def removed(entry: Location) -> Edit | None:
    """None for a mapping's only entry, which would leave it null."""
    mapping, key, text = entry.parent and entry.parent.node, entry.key, entry.file.text
    if not isinstance(mapping, Mapping) or key is None or all(written is not key for written, _ in mapping.pairs):
        return None
    if mapping.pairs[0][0] is not key:
        return remove_pair(entry.file, mapping, key)
    if len(mapping.pairs) == 1:
        return None
    # The next entry takes its place, after any dash.
    following = mapping.pairs[1][0].start
    return None if "#" in text.chars[entry.node.end : following] else Edit(entry.file.path, key.start, following, "")


def moved_into(entries: list[Location], target: Location, new_key: str | int | None) -> list[Edit]:
    """To the mapping `target`, or under a new key in it. Empty unless the entries have their lines to themselves."""
    is_absent = new_key is not None
    if not all(map(_owns_its_lines, entries)) or not isinstance(target.node, Mapping) or target.node.flow:
        return []
    if any(_top(entry).span != _top(target).span for entry in entries):
        return []
    entries.sort(key=lambda entry: entry.node.start)
    file, text = target.file, target.file.text
    column = text.column_of(target.node.pairs[0][0].start)
    ending = text.ending_near(target.line)
    block = f"{ending}{' ' * column}{new_key}:" if is_absent else ""
    cuts = []
    for entry in entries:
        assert entry.key
        line = text.line_of(entry.key.start)
        cut = Edit(file.path, text.end_of(line - 1), text.end_of(max(line, last_line(file, entry.node))), "")
        margin = rf"\n {{{text.column_of(entry.key.start)}}}"
        block += re.sub(margin, "\n" + " " * (column + 2 * is_absent), text.chars[cut.start : cut.end])
        cuts.append(cut)
    # Entries from deeper inside the target stay as near their old lines as they can.
    values = [value for _, value in target.node.pairs]
    before = next((value for value in values if value.end >= entries[-1].node.end > value.start), values[-1])
    at = text.end_of(last_line(file, before))
    if touching := next((cut for cut in cuts if cut.start <= at <= cut.end), None):
        return [Edit(file.path, cut.start, cut.end, block) if cut is touching else cut for cut in cuts]
    return [*cuts, Edit(file.path, at, at, block)]


def _owns_its_lines(entry: Location) -> bool:
    mapping, text = entry.parent and entry.parent.node, entry.file.text
    if not isinstance(mapping, Mapping) or mapping.flow or entry.key is None:
        return False
    line = text.line_of(entry.key.start)
    return line > 1 and not text.chars[text.start_of(line) : entry.key.start].strip()


def _top(place: Location) -> Location:
    return _top(place.parent) if place.parent else place
