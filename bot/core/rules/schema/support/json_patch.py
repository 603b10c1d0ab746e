"""The operation of a JSON patch that wrote a field: there the field's name is in `path`, and is not a key."""

from __future__ import annotations

from bot.core.rules.schema.support.case import Case
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.values import Field
from bot.core.source.yaml_edits import replace_within


def path_of(case: Case, field: Field) -> Location | None:
    place = case.written(field)
    operation = place.parent if place and place.key and place.key.text == "value" else None
    path = operation.child("path") if operation and operation.child("op") else None
    return path if path and path.scalar and path.scalar.text == _pointer(field) else None


def with_path(case: Case, field: Field, meant: Field) -> Edit | None:
    path = path_of(case, field)
    return replace_within(path.file, path.scalar, _pointer(field), _pointer(meant)) if path and path.scalar else None


def _pointer(field: Field) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in field)
