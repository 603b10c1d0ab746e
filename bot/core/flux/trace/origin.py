"""Finds the document that an object started as, and follows a field into it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from bot.core.flux.build.layout import GENERATOR_FIELDS, RESOURCE_FIELDS, Step
from bot.core.flux.build.result import Built, Printed
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import Sequence, to_data, unalias
from bot.core.source.scalars import as_text
from bot.core.source.values import Field, leaves, text_at, value_at

_LIST_KEYS = ("name", "mountPath", "containerPort", "port", "devicePath", "ip", "topologyKey", "type")


def origin_of(built: Built, printed: Printed) -> Location | None:
    """kustomize names the file, unless a patch wiped the annotation, but not the document."""
    if printed.generated_in:
        return next(
            (step.location for step in generators_of(built, printed) if step.directory == printed.generated_in), None
        )
    files = built.layout.artifact.files
    names = [name for step in built.steps if step.field in RESOURCE_FIELDS for name in step.reads]
    roots = [
        root for name in ([printed.origin] if printed.origin in files else names) for root in roots_of(files[name])
    ]
    documents = [document for root in roots for document in _unlisted(root)]
    name = text_at(printed.data, "metadata", "name")

    def likeness(document: Location) -> tuple[bool, bool, bool, int]:
        written = _text(document, "metadata", "name")
        return _text(document, "kind") == printed.data.get("kind"), written == name, written in name, len(written)

    best = max(map(likeness, documents), default=None)
    alike = [document for document in documents if likeness(document) == best]
    if len(alike) > 1:
        return max(alike, key=lambda document: _shared_values(to_data(document.node), printed.data))
    return alike[0] if alike else None


def generators_of(built: Built, printed: Printed) -> list[Step]:
    """The entries that made the object or merged into it, the last first."""
    field = GENERATOR_FIELDS[printed.data.get("kind") == "Secret"]
    name = text_at(printed.data, "metadata", "name")
    steps = [step for step in built.steps if step.field == field and text_at(step.value, "name") in name]
    longest = max((len(text_at(step.value, "name")) for step in steps), default=0)
    return [step for step in reversed(steps) if len(text_at(step.value, "name")) == longest]


def follow(start: Location, rendered: Any, field: Field) -> tuple[Location, bool]:
    """As far into `start` as `field` leads, and whether that is all the way. Patches reorder lists, so keys count."""
    here = start
    for step in field:
        rendered = value_at(rendered, step)
        child = _item(here, rendered, step) if isinstance(step, int) else here.child(step)
        if child is None:
            return here, False
        here = child
    return here, True


def _item(sequence: Location, rendered: Any, position: int) -> Location | None:
    node = unalias(sequence.node)
    if not isinstance(node, Sequence):
        return None
    items = [Location(sequence.file, item, None, sequence) for item in node.items]
    key = next((key for key in _LIST_KEYS if isinstance(value_at(rendered, key), str | int)), None)
    if key is None or not any(item.child(key) for item in items):
        return sequence.child(position)
    wanted = as_text(rendered[key])
    same = [item for item in items if _text(item, key) == wanted]
    # kustomize adds prefixes and hashes to names that refer to other objects.
    same = same or [
        item
        for item in items
        if (written := _text(item, key)) and written in wanted and len(items) > position and item is items[position]
    ]
    if len(same) > 1:
        return max(
            same, key=lambda item: (_shared_values(to_data(item.node), rendered), items[position:][:1] == [item])
        )
    return same[0] if same else None


def _unlisted(root: Location) -> Iterator[Location]:
    items = root.child("items") if _text(root, "kind").endswith("List") else None
    if items and isinstance(node := unalias(items.node), Sequence):
        for item in node.items:
            yield from _unlisted(Location(root.file, item, None, items))
    else:
        yield root


def _shared_values(written: Any, rendered: Any) -> int:
    return sum(1 if value_at(rendered, *field) == value else -1 for field, value in leaves(written))


def _text(location: Location, *field: str) -> str:
    found = location.find(*field)
    return found.scalar.text if found and found.scalar else ""
