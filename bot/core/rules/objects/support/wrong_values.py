"""The finding for a known field that is missing, or whose value does not fit the schema."""

from __future__ import annotations

from functools import partial

from msgspec.structs import replace

from bot.core.fixes.fields.reshape import owns_its_children
from bot.core.fixes.fields.supply import may_be_evident, supplied
from bot.core.fixes.fields.values import value_fixes
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import listing, msg
from bot.core.rules.finding import Finding, span_of
from bot.core.rules.objects.support.invalid_object import Cause, InvalidObject, finding_for
from bot.core.rules.objects.support.misindented import IndentationSearch
from bot.core.rules.shared.identity import stable_field
from bot.core.source.text import Span
from bot.core.source.values import dotted


def value_cause(invalid: InvalidObject, misfit: Violation, search: IndentationSearch) -> Cause:
    value, shape = invalid.value(misfit.field), invalid.shape(misfit.field)
    may_be_misindented = misfit.type is ErrorType.WRONG_TYPE and isinstance(value, dict | list | None)
    # Moving such children out would parse too, and leave their parent empty.
    if may_be_misindented and value and shape and shape.types == ("string",):
        may_be_misindented = not owns_its_children(str(misfit.field[-1]))
    if (may_be_misindented or misfit.type is ErrorType.REQUIRED) and (cause := search.cause_of(misfit)):
        return cause
    return Cause((_missing if misfit.type is ErrorType.REQUIRED else _wrong)(invalid, misfit), (misfit,))


def _missing(invalid: InvalidObject, misfit: Violation) -> Finding:
    rendered, parent = invalid.rendered, misfit.field[:-1]
    message = msg("{} lacks the required field {}", rendered.title, dotted(misfit.field))
    finding = finding_for(misfit, rendered, message, lambda: span_of(invalid.written(misfit.field), rendered))
    finding = replace(finding, depends_on_kustomization_spec=True)
    if may_be_evident(invalid, misfit.field):
        return replace(finding, fixes=partial(supplied, invalid, misfit.field))
    # A half-filled mapping, such as one that only a patch brings, is shown once.
    lacking = [each.field for each in invalid.beside(misfit) if each.type is ErrorType.REQUIRED]
    if len(names := [dotted(each) for each in lacking if not may_be_evident(invalid, each)]) == 1:
        return finding
    message = msg("{} lacks the required fields {}", rendered.title, listing(names))
    return replace(finding, message=message, group_key=f"{stable_field(rendered.data, parent)}/*")


def _wrong(invalid: InvalidObject, misfit: Violation) -> Finding:
    rendered, place = invalid.rendered, partial(_span, invalid, misfit)
    subject = msg("{} of {}", dotted(misfit.field), rendered.title) if misfit.field else rendered.title
    if misfit.type is ErrorType.BROKEN_RULE:
        finding = finding_for(misfit, rendered, msg("{} must {}", subject, misfit.detail), place)
        # Several rules can stand at one field.
        return replace(finding, field=f"{finding.field} {misfit.detail}", depends_on_kustomization_spec=True)
    is_empty = invalid.value(misfit.field) is None
    message = msg("{} is empty, but must be {}" if is_empty else "{} must be {}", subject, misfit.detail)
    finding = replace(finding_for(misfit, rendered, message, place), fixes=partial(value_fixes, invalid, misfit))
    if not misfit.is_dropped:
        return finding
    lost = msg("drops all of the object's labels") if "labels" in misfit.field else msg("skips the object")
    return finding.noted(msg("Flux {}, and reports no error", lost))


def _span(invalid: InvalidObject, misfit: Violation) -> Span:
    rendered, field = invalid.rendered, misfit.field
    if misfit.type is ErrorType.BROKEN_RULE:
        named = [(*field, name) for name in misfit.allowed if invalid.value((*field, name)) is not None]
        return span_of(invalid.written(named[-1] if named else field), rendered)
    if misfit.type is ErrorType.DUPLICATE:
        return span_of(invalid.written(field), rendered)
    place = invalid.fleet.locate.field(rendered, field)
    is_collection = misfit.type is ErrorType.WRONG_TYPE and isinstance(invalid.value(field), dict | list)
    # A missing or extra dash is on the line below the key, so that line is marked too.
    if place and is_collection and not place.file.derived:
        text = place.file.text
        if text.line_of(place.node.start) == place.line + 1:
            return replace(place.span, end=text.end_of(place.line + 1))
    return span_of(place, rendered)
