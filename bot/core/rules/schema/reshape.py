"""Fixes for a value that has the right content in the wrong shape: a lost dash, a stray one, or a bare name."""

from __future__ import annotations

import re

from bot.core.prose import say
from bot.core.rules.rule import Fix
from bot.core.rules.schema.case import Case
from bot.core.schemas.shape import Shape
from bot.core.source import round_trip
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Mapping, Scalar, Sequence
from bot.core.source.yaml_edits import last_line


def reshaped(case: Case, place: Location, shape: Shape) -> tuple[Fix, ...]:
    node, path = place.node, place.file.path
    if shape.types == ("array",) and isinstance(node, Mapping):
        brackets = [Edit(path, node.start, node.start, "["), Edit(path, node.end, node.end, "]")]
        return case.fix(say("make it a list"), *(brackets if node.flow else _with_dash(place, node.pairs[0][0].start)))
    if shape.types == ("object",) and isinstance(node, Sequence) and not node.flow:
        return case.fix(say("remove the dashes"), *_without_dashes(place, node))
    if isinstance(node, Sequence) and node.flow and len(node.items) == 1 and shape.types != ("object",):
        only = place.file.text.chars[node.items[0].start : node.items[0].end]
        return case.fix(say("remove the brackets"), Edit(path, node.start, node.end, only))
    # Several words may be meant as several items.
    if not isinstance(node, Scalar) or node.style in ("|", ">") or not re.fullmatch(r"[^\s,]+", node.text):
        return ()
    written = place.file.text.chars[node.start : node.end]
    in_flow = written if node.style or not set(written) & set("[]{}") else round_trip.quoted(node.text)
    if shape.types == ("array",) and shape.items:
        if place.key and place.line > place.file.text.line_of(place.key.start) and not _is_reference(shape.items):
            return case.fix(say("make it a list"), *_with_dash(place, node.start))
        item = f"{{name: {in_flow}}}" if _is_reference(shape.items) else in_flow
        return case.fix(say("make it a list"), Edit(path, node.start, node.end, f"[{item}]"))
    if _is_reference(shape):
        is_block_item = place.parent and isinstance(place.parent.node, Sequence) and not place.parent.node.flow
        entry = f"name: {written}" if is_block_item else f"{{name: {in_flow}}}"
        return case.fix(say("give it as {}", "name"), Edit(path, node.start, node.end, entry))
    return ()


def _is_reference(shape: Shape) -> bool:
    return shape.required == ("name",) or list(shape.fields) == ["name"]


def _with_dash(place: Location, start: int) -> list[Edit]:
    text, path = place.file.text, place.file.path
    if place.key and text.column_of(start) - text.column_of(place.key.start) >= 2:
        return [Edit(path, start - 2, start, "- ")]
    later = range(text.line_of(start) + 1, last_line(place.file, place.node) + 1)
    starts = [text.start_of(line) for line in later if text.content_of(line)]
    return [Edit(path, start, start, "- "), *(Edit(path, at, at, "  ") for at in starts)]


def _without_dashes(place: Location, node: Sequence) -> list[Edit]:
    text, chars = place.file.text, place.file.text.chars
    if not all(isinstance(item, Mapping) and chars[item.start - 2 : item.start] == "- " for item in node.items):
        return []
    column = text.column_of(node.items[0].start) - 2
    if place.key is None or column <= text.column_of(place.key.start):
        return [Edit(place.file.path, item.start - 2, item.start - 1, " ") for item in node.items]
    # The list is indented already, so its entries take the dashes' column.
    lines = range(text.line_of(node.items[0].start), last_line(place.file, node) + 1)
    starts = [text.start_of(line) + column for line in lines if re.match(rf" {{{column}}}[- ] ", text.content_of(line))]
    return [Edit(place.file.path, start, start + 2, "") for start in starts]
