"""Fixes for a known field whose value does not fit the schema."""

from __future__ import annotations

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.fixes.fields.reshape import rekeyed, reshaped
from bot.core.fixes.fields.scalars import guesses
from bot.core.fixes.fields.supply import corrected_kind
from bot.core.fixes.fix import Fix
from bot.core.fixes.moves import removed
from bot.core.kube.schemas.shape import Shape
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import msg
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Sequence, to_data
from bot.core.source.values import Field, text_at
from bot.core.source.yaml_edits import remove_item, replace_within


def value_fixes(editor: FieldEditor, violation: Violation) -> tuple[Fix, ...]:
    if violation.type is ErrorType.DUPLICATE:
        return _item_fixes(editor, violation.field)
    field, place, shape = violation.field, editor.written(violation.field), editor.shape(violation.field)
    # A variable's value is set elsewhere, and quotes around a variable do not survive the build.
    if "${" in text_at(editor.rendered.printed.data, *field):
        return ()
    if not field or place is None or shape is None or place.file.derived:
        return ()
    if editor.value(field) is None:
        is_item = isinstance(field[-1], int) and place.scalar is not None and place.scalar.value() is None
        edit = remove_item(place) if is_item else removed(place) if editor.entry(field) else None
        return editor.fix(msg("remove it"), edit)
    is_secret = (editor.rendered.api_version, editor.rendered.kind) == ("v1", "Secret")
    if is_secret and field[0] == "data" and violation.type is ErrorType.INVALID:
        return _as_string_data(editor, field)
    fixes = _rewritten(editor, field, place, shape) if not violation.remark else ()
    if fixes or violation.type is not ErrorType.WRONG_TYPE:
        return fixes or corrected_kind(editor, field)
    return reshaped(editor, place, shape) or rekeyed(editor, field, shape)


def _as_string_data(editor: FieldEditor, field: Field) -> tuple[Fix, ...]:
    title, data = msg("give it as {}, which takes plain text", "stringData"), editor.entry(("data",))
    is_all_plain = not any(editor.would_fit(("data", key), value) for key, value in editor.value(("data",)).items())
    if is_all_plain and data and data.key and "stringData" not in editor.rendered.data:
        return editor.fix(title, replace_within(data.file, data.key, "data", "stringData"))
    return editor.fix(title, *editor.moved([field], ("stringData",)))


def _rewritten(editor: FieldEditor, field: Field, place: Location, shape: Shape) -> tuple[Fix, ...]:
    scalar, chars = place.scalar, place.file.text.chars
    if scalar is None or scalar.tag or scalar.style in ("|", ">"):
        return ()
    old = f"{scalar.style}{scalar.text}{scalar.style}"
    if not old or not chars.endswith(old, scalar.start, scalar.end):  # an anchor may precede it
        return ()
    is_secret, fixes = editor.rendered.kind == "Secret", list[Fix]()
    for guess in guesses(scalar, shape, str(field[-1])):
        if guess.written != old and editor.would_fit(field, guess.value):
            title = (
                msg("put it in quotes") if is_secret or guess.value == scalar.text else msg("write {}", guess.written)
            )
            edit = Edit(place.file.path, scalar.end - len(old), scalar.end, guess.written)
            # Digits that happen to be base64 were hardly meant so.
            fixes += editor.fix(title, edit, safe=guess.safe and shape.keywords.get("format") != "byte")
    return tuple(fixes)


def _item_fixes(editor: FieldEditor, field: Field) -> tuple[Fix, ...]:
    place, item = editor.written(field), editor.value(field)
    if not (place and place.parent and isinstance(place.parent.node, Sequence)):
        return ()
    is_copy = sum(to_data(other) == to_data(place.node) for other in place.parent.node.items) > 1
    title = msg("remove the copy") if is_copy else msg("remove this item, and keep the earlier one")
    return editor.fix(title, remove_item(place), safe=is_copy and editor.value(field[:-1]).count(item) > 1)
