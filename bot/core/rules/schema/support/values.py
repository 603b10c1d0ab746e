"""Findings and fixes for a known field that is missing, or whose value does not fit."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.kube.schemas.shape import Shape
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import Message, msg
from bot.core.rules.finding import Fix
from bot.core.rules.schema.support.case import Case, Cause
from bot.core.rules.schema.support.moves import moved, removed
from bot.core.rules.schema.support.reshape import owns_its_children, rekeyed, reshaped
from bot.core.rules.schema.support.respell import guesses
from bot.core.rules.schema.support.slipped import Search
from bot.core.rules.schema.support.supply import corrected_kind, supplied
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Sequence, to_data
from bot.core.source.text import Span
from bot.core.source.values import Field, dotted, text_at
from bot.core.source.yaml_edits import remove_item, replace_within


def value_cause(case: Case, misfit: Violation, search: Search) -> Cause:
    value, title = case.value(misfit.field), case.rendered.title
    subject = msg("{} of {}", dotted(misfit.field), title) if misfit.field else title
    is_structural = misfit.type is ErrorType.WRONG_TYPE and isinstance(value, dict | list | None)
    # Moving such children out would parse too, and leave their parent empty.
    if is_structural and value and (shape := case.shape(misfit.field)) and shape.types == ("string",):
        is_structural = not owns_its_children(str(misfit.field[-1]))
    if (is_structural or misfit.type is ErrorType.REQUIRED) and (slip := search(misfit)):
        return slip
    if misfit.type is ErrorType.REQUIRED:
        finding = case.finding(misfit, msg("{} lacks the required field {}", title, dotted(misfit.field)))
        finding = replace(finding, fixes=supplied(case, misfit.field), depends_on_kustomization_spec=True)
    elif misfit.type is ErrorType.BROKEN_RULE:
        finding = case.finding(misfit, msg("{} must {}", subject, misfit.detail))
        # Several rules can stand at one field.
        finding = replace(finding, field=f"{finding.field} {misfit.detail}", depends_on_kustomization_spec=True)
    else:
        finding = case.finding(misfit, _complaint(subject, misfit, is_empty=value is None))
        fixes = _item_fixes(case, misfit.field) if misfit.type is ErrorType.DUPLICATE else _value_fixes(case, misfit)
        notes = (_what_is_dropped(misfit.field),) if misfit.is_dropped else finding.notes
        finding = replace(finding, place=_with_first_line(finding.span, case, misfit), fixes=fixes, notes=notes)
    return Cause(finding, (misfit,))


def _complaint(subject: Message, misfit: Violation, is_empty: bool) -> Message:
    return msg("{} is empty, but must be {}" if is_empty else "{} must be {}", subject, misfit.detail)


def _with_first_line(span: Span, case: Case, misfit: Violation) -> Span:
    """A dash is lost or stray on the line below the key."""
    is_collection = misfit.type is ErrorType.WRONG_TYPE and isinstance(case.value(misfit.field), dict | list)
    place = case.place(misfit) if is_collection else None
    if place is None or place.file.derived or (line := place.file.text.line_of(place.node.start)) != place.line + 1:
        return span
    return replace(span, end=place.file.text.end_of(line))


def _what_is_dropped(field: Field) -> Message:
    return msg("Flux drops all of the object's labels without a word" if "labels" in field else "Flux skips the object")


def _value_fixes(case: Case, misfit: Violation) -> tuple[Fix, ...]:
    field, place, shape = misfit.field, case.written(misfit.field), case.shape(misfit.field)
    # What a variable holds is not for this line to mend, and quotes around one do not survive.
    if "${" in text_at(case.rendered.printed.data, *field):
        return ()
    if not field or place is None or shape is None or place.file.derived:
        return ()
    if case.value(field) is None:
        is_item = isinstance(field[-1], int) and place.scalar is not None and place.scalar.value() is None
        edit = remove_item(place) if is_item else removed(place) if case.entry(field) else None
        return case.fix(msg("remove it"), edit)
    is_secret = (case.rendered.api_version, case.rendered.kind) == ("v1", "Secret")
    if is_secret and field[0] == "data" and misfit.type is ErrorType.INVALID:
        return _as_string_data(case, field)
    fixes = _respelt(case, field, place, shape) if not misfit.remark else ()
    if fixes or misfit.type is not ErrorType.WRONG_TYPE:
        return fixes or corrected_kind(case, field)
    return reshaped(case, place, shape) or rekeyed(case, field, shape)


def _as_string_data(case: Case, field: Field) -> tuple[Fix, ...]:
    title, data = msg("give it as {}, which takes plain text", "stringData"), case.entry(("data",))
    is_all_plain = not any(case.would_fit(("data", key), value) for key, value in case.value(("data",)).items())
    if is_all_plain and data and data.key and "stringData" not in case.rendered.data:
        return case.fix(title, replace_within(data.file, data.key, "data", "stringData"))
    return case.fix(title, *moved(case, [field], ("stringData",)))


def _respelt(case: Case, field: Field, place: Location, shape: Shape) -> tuple[Fix, ...]:
    scalar, chars = place.scalar, place.file.text.chars
    if scalar is None or scalar.tag or scalar.style in ("|", ">"):
        return ()
    old = f"{scalar.style}{scalar.text}{scalar.style}"
    if not old or not chars.endswith(old, scalar.start, scalar.end):  # an anchor may precede it
        return ()
    is_secret, fixes = case.rendered.kind == "Secret", list[Fix]()
    for guess in guesses(scalar, shape, str(field[-1])):
        if guess.written != old and case.would_fit(field, guess.value):
            title = (
                msg("put it in quotes") if is_secret or guess.value == scalar.text else msg("write {}", guess.written)
            )
            edit = Edit(place.file.path, scalar.end - len(old), scalar.end, guess.written)
            # Digits that happen to be base64 were hardly meant so.
            fixes += case.fix(title, edit, safe=guess.safe and shape.keywords.get("format") != "byte")
    return tuple(fixes)


def _item_fixes(case: Case, field: Field) -> tuple[Fix, ...]:
    place, item = case.written(field), case.value(field)
    if not (place and place.parent and isinstance(place.parent.node, Sequence)):
        return ()
    is_copy = sum(to_data(other) == to_data(place.node) for other in place.parent.node.items) > 1
    title = msg("remove the copy") if is_copy else msg("remove this item, and keep the earlier one")
    return case.fix(title, remove_item(place), safe=is_copy and case.value(field[:-1]).count(item) > 1)
