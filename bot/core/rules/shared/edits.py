"""Text edits that several families of rules offer. Each gives None where it cannot be done cleanly."""

from __future__ import annotations

import re

from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Kustomization, MadeObject, Object
from bot.core.source import round_trip
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Mapping, Scalar, Sequence
from bot.core.source.tree import File
from bot.core.source.values import Data, Field, mapping_at, text_at
from bot.core.source.yaml_edits import add_after, add_lines_after, replace_within, set_scalar


def rewrite(place: Location | None, old: str, new: str | None) -> Edit | None:
    """Replace a part of the scalar at `place`."""
    return replace_within(place.file, place.scalar, old, new) if new and place and place.scalar else None


def rename_key(place: Location, new: str | None) -> Edit | None:
    return replace_within(place.file, place.key, place.key.text, new) if new and place.key else None


def set_field(rendered: Object, field: Field, value: str, fleet: Fleet) -> Edit | None:
    """Change a string where it is written, or add it after the `name` beside it."""
    if old := text_at(rendered.data, *field):
        place = fleet.locate.field(rendered, field)
        # An anchor's other uses must stay as they are.
        if place and isinstance(place.node, Scalar) and place.node.text == old:
            return replace_within(place.file, place.node, old, value)
        return None
    name = fleet.locate.written(rendered, (*field[:-1], "name"))
    if name is None or name.parent is None:
        return None
    empty = name.parent.child(field[-1])
    return set_scalar(empty, value) if empty else add_after(name, str(field[-1]), value)


def written_setting(owner: Kustomization, key: str) -> Data:
    """A part of its spec to copy into a file. It is from before substitution, which may put in a Secret's value."""
    declaration = owner.declaration
    if isinstance(declaration, MadeObject):
        return {}
    return mapping_at(declaration.printed.data.get("spec") if isinstance(declaration, Object) else owner.spec, key)


def add_setting(declaration: Object, key: str, value: Data, fleet: Fleet) -> Edit | None:
    origin = fleet.locate.origin(declaration)
    spec = origin and origin.child("spec")
    return append_entries(spec, {key: value}) if value and spec and not spec.child(key) else None


def append_item(sequence: Location, value: str) -> Edit | None:
    node, file = sequence.node, sequence.file
    if not isinstance(node, Sequence):
        return None
    if node.flow:
        end = node.items[-1].end if node.items else node.start + 1
        return Edit(file.path, end, end, ", " * bool(node.items) + round_trip.scalar(value))
    text, last = file.text, node.items[-1]
    lead = text.chars[text.start_of(text.line_of(last.start)) : last.start]
    return add_lines_after(file, last, [lead + round_trip.scalar(value)]) if lead.strip() == "-" else None


def append_entries(mapping: Location, entries: Data) -> Edit | None:
    """Add nested entries at the end of a block mapping, each level as far in as that mapping is from its key."""
    node, file = mapping.node, mapping.file
    if not isinstance(node, Mapping) or node.flow:
        return None
    column = file.text.column_of(node.pairs[0][0].start)
    step = column - file.text.column_of(mapping.key.start) if mapping.key else _first_step(file)
    lines = round_trip.dump(entries, max(2, step)).splitlines()
    return add_lines_after(file, node, [" " * column + line for line in lines])


def _first_step(file: File) -> int:
    found = re.search(r"^\w+:\s*\n( +)\S", file.text.chars, re.MULTILINE)
    return len(found[1]) if found else 2
