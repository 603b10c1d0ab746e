"""Writes a required field whose value is evident."""

from __future__ import annotations

from collections import Counter

from msgspec.structs import replace

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.fixes.fix import Fix
from bot.core.message import msg
from bot.core.source import round_trip
from bot.core.source.nodes import Scalar
from bot.core.source.scalars import as_text
from bot.core.source.values import Field, text_at, value_at
from bot.core.source.yaml_edits import add_after, add_before, replace_within

# What the kinds' own documentation uses. It is offered if the other objects of the kind show no habit.
_USUAL: dict[str, str | bool] = {"prune": True, "interval": "10m", "pathType": "Prefix"}


def may_be_evident(editor: FieldEditor, field: Field) -> bool:
    """Whether `supplied` can have a value for it. This is cheap."""
    shape = editor.shape(field)
    return field[-1] in _USUAL or (shape is not None and "enum" in shape.keywords)


def supplied(editor: FieldEditor, field: Field) -> tuple[Fix, ...]:
    name, value, holder = str(field[-1]), _evident(editor, field), editor.written(field[:-1])
    present = editor.value(field[:-1])
    entries = [entry for key in present if holder and (entry := holder.child(key))]
    if value is None or not entries or name in present:
        return ()
    entries.sort(key=lambda entry: entry.node.start)
    # Most specs keep their scalars together and in the order of the alphabet.
    earlier = [each for each in entries if each.key and each.key.text < name and isinstance(each.node, Scalar)]
    text = as_text(value)
    edit = add_after(earlier[-1], name, text) if earlier else add_before(entries[0], name, text)
    edit = edit or add_after(entries[-1], name, text)
    if edit and isinstance(value, bool):
        edit = replace(edit, text=edit.text.replace(round_trip.quoted(text), text))
    return editor.fix(msg("add {}", f"{name}: {text}"), edit)


def corrected_kind(editor: FieldEditor, field: Field) -> tuple[Fix, ...]:
    """For a reference with a wrong `kind`, if only one allowed kind has an object of that name."""
    entry, kind = editor.entry(field), _evident(editor, field) if field[-1] == "kind" else None
    if not (entry and entry.scalar and isinstance(kind, str)):
        return ()
    return editor.fix(msg("write {}", kind), replace_within(entry.file, entry.scalar, entry.scalar.text, kind))


def _evident(editor: FieldEditor, field: Field) -> str | bool | None:
    shape, objects = editor.shape(field), editor.cluster.objects
    members = [member for member in shape.keywords.get("enum", ()) if isinstance(member, str)] if shape else []
    if field[-1] == "kind" and len(members) > 1:
        name = text_at(editor.value(field[:-1]), "name")
        members = list({each.kind for each in objects if each.name == name and each.kind in members})
    if len(members) == 1:
        return members[0]
    if (usual := _USUAL.get(str(field[-1]))) is None or not editor.would_fit(field, usual):
        return None
    # `flux bootstrap` wrote the objects named flux-system, so they show no habit.
    siblings = [each for each in objects if each.kind == editor.rendered.kind and each.owner is editor.rendered.owner]
    values = [value_at(each.data, *field) for each in siblings if each.name != "flux-system"]
    counted = Counter(value for value in values if type(value) is type(usual) and editor.would_fit(field, value))
    return counted.most_common(1)[0][0] if counted else usual
