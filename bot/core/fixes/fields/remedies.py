"""Turns a violation's remedies, which change rendered data, into edits of the text that the data came from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.fixes.fix import Fix
from bot.core.flux.objects import Object
from bot.core.kube.violation import Rekey, Remedy, Remove, Write
from bot.core.message import Message, msg
from bot.core.source import round_trip
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Mapping, Scalar
from bot.core.source.values import Field, mapping_at, value_at
from bot.core.source.yaml_edits import add_after, add_before, remove_pair, replace_within, set_scalar


def remedy_fixes(editor: FieldEditor, alternatives: Iterable[Remedy]) -> tuple[Fix, ...]:
    return tuple(fix for remedy in alternatives for fix in joint_fix(editor, [remedy]))


def joint_fix(editor: FieldEditor, remedies: Sequence[Remedy]) -> tuple[Fix, ...]:
    """One fix that makes all of them, named after the first."""
    if not remedies:
        return ()
    following = [Write(field, each.value) for each in remedies if isinstance(each, Write) for field in each.also]
    edits = [_edit(editor.rendered, each, editor.written(each.field)) for each in (*remedies, *following)]
    return editor.fix(_title(editor.rendered, remedies[0]), *edits)


def _title(rendered: Object, remedy: Remedy) -> Message:
    match remedy:
        case Remove(field):
            return msg("remove {}", str(field[-1]))
        case Rekey(_, key):
            return msg("write {}", key)
        case Write(field, value) if value_at(rendered.data, *field) is None:
            return msg("add {}", f"{field[-1]}: {_as_yaml(field, value)}")
        case Write(field, value):
            return msg("write {}", _as_yaml(field, value))


def _edit(rendered: Object, remedy: Remedy, place: Location | None) -> Edit | None:
    field = remedy.field
    if place is None or place.file.derived:
        return None
    is_the_entry = place.key is not None and place.key.text == field[-1]
    match remedy:
        case Rekey(_, key) if place.key and is_the_entry:
            return _overwrite(place, place.key, key)
        case Remove() if place.key and is_the_entry and place.parent and isinstance(place.parent.node, Mapping):
            is_own = any(key is place.key for key, _ in place.parent.node.pairs)
            return remove_pair(place.file, place.parent.node, place.key) if is_own else None
        case Write(_, str(value)) if value_at(rendered.data, *field) is None:
            return set_scalar(place, value) if is_the_entry else _add(rendered, field, value, place)
        case Write(_, value) if place.scalar and _is_as_rendered(place.scalar, rendered, field):
            if isinstance(value, str):
                return _overwrite(place, place.scalar, value)
            return Edit(place.file.path, place.scalar.start, place.scalar.end, _as_yaml(field, value))
    return None


def _is_as_rendered(scalar: Scalar, rendered: Object, field: Field) -> bool:
    """Not if a variable, a prefix or a hash went into it."""
    return bool(scalar.value() == value_at(rendered.data, *field))


def _overwrite(place: Location, scalar: Scalar, text: str) -> Edit | None:
    if scalar.text and text and (scalar.style or round_trip.scalar(text) == text):
        return replace_within(place.file, scalar, scalar.text, text)
    return Edit(place.file.path, scalar.start, scalar.end, round_trip.scalar(text))


def _add(rendered: Object, field: Field, value: str, holder: Location) -> Edit | None:
    """`holder` is the nearest thing that is written, which must be the very mapping that lacks the field."""
    siblings = mapping_at(rendered.data, *field[:-1])
    first = next(iter(holder.node.entries()), None) if isinstance(holder.node, Mapping) else None
    if first not in siblings or not (entry := holder.child(first)):
        return None
    return add_before(entry, str(field[-1]), value) or add_after(entry, str(field[-1]), value)


def _as_yaml(field: Field, value: str | int) -> str:
    if isinstance(value, str):
        return round_trip.scalar(value)
    return f"0{value:o}" if field[-1] in ("mode", "defaultMode") else str(value)
