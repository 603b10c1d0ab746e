"""The finding for a violation of the API server's built-in validation."""

from __future__ import annotations

import re
from functools import partial

from msgspec.structs import replace

from bot.core.fixes.fields.exclusive import cleared_by_patch, exclusive_fields
from bot.core.fixes.fix import Fix, fix_of
from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Object
from bot.core.kube.violation import ErrorType, Topic, Violation
from bot.core.message import Message, msg
from bot.core.rules.finding import Finding, span_of
from bot.core.rules.objects.support.causes import Diagnosis, ObjectHook, diagnosed
from bot.core.rules.objects.support.invalid_object import finding_for
from bot.core.source.text import Span
from bot.core.source.values import dotted, last_key, value_at
from bot.core.source.yaml_edits import quote


def check_for(topic: Topic) -> ObjectHook:
    """The whole check of a rule that adds nothing to the plain findings."""
    return diagnosed(lambda diagnosis: (built_in_finding(each, diagnosis) for each in diagnosis.about(topic)))


def built_in_finding(violation: Violation, diagnosis: Diagnosis, warning: Finding | None = None) -> Finding:
    """`warning` is the finding that it replaces, for a violation that is not the diagnosis's own."""
    invalid, rendered, fleet = diagnosis.invalid, diagnosis.invalid.rendered, diagnosis.invalid.fleet
    place = partial(_span, violation, rendered, fleet)
    finding = finding_for(violation, rendered, _message(violation, rendered), place)
    if violation.type is ErrorType.WRONG_TYPE:
        return _not_a_string(finding, violation, rendered, fleet)

    exclusive = exclusive_fields(invalid, violation)

    def fixes() -> tuple[Fix, ...]:
        remedied = (fix for remedy in violation.remedies for fix in invalid.joint_fix([remedy]))
        return *cleared_by_patch(invalid, exclusive), *remedied

    finding = replace(
        finding.noted(_rival_note(violation, rendered, fleet)),
        label=_label(violation),
        fixes=fixes if violation.remedies or exclusive else (),
        # kustomize and anchors copy one text to several fields.
        merge_key=(rendered.id, finding.field.rpartition("/")[2], violation.detail),
        depends_on_kustomization_spec=violation.lacks is not None,
    )
    if replaced := warning or diagnosis.warnings.get(violation):
        return replace(finding, place=replaced.place, fixes=lambda: fixes() or replaced.candidates)
    return finding


def _label(violation: Violation) -> Message | None:
    """What is missing has no line, so the finding marks what should hold it."""
    if violation.type is not ErrorType.REQUIRED:
        return violation.detail if violation.detail.parts else None
    missing = msg("{} is missing", last_key(violation.lacks or violation.field))
    return msg("{}; {}", missing, violation.detail) if violation.detail.parts else missing


def _not_a_string(finding: Finding, violation: Violation, rendered: Object, fleet: Fleet) -> Finding:
    def fixes() -> tuple[Fix, ...]:
        place = fleet.locate.field(rendered, violation.field)
        edit = quote(place.file, place.node) if place else None
        return fix_of(msg("put it in quotes"), edit, safe=True, changes=[rendered])

    return replace(finding, help=msg("put it in quotes"), fixes=fixes)


def _span(violation: Violation, rendered: Object, fleet: Fleet) -> Span:
    field = violation.field
    if violation.is_about_key:
        place = fleet.locate.field(rendered, field, lambda _: False)
        return place.key_span if place and place.key and place.key.text == field[-1] else span_of(place, rendered)
    value = value_at(rendered.data, *field)
    if not isinstance(value, str) or not violation.remedies:
        return span_of(fleet.locate.field(rendered, field), rendered)
    # A value may be joined from several texts, such as a prefix and a name. Blame the one with a bad character.
    kept = str(getattr(violation.remedies[0], "value", value))
    removed = "".join(sorted(set(value) - set(kept)))
    blame = re.compile(f"[{re.escape(removed)}]").search if removed else None
    return span_of(fleet.locate.field(rendered, field, blame), rendered)


def _message(violation: Violation, rendered: Object) -> Message:
    title, field = rendered.title, dotted(violation.field)
    holder, key = dotted(violation.field[:-1]), str(violation.field[-1])
    if violation.topic is Topic.SCHEDULE:
        what = msg("schedule") if violation.field[-1] == "schedule" else msg("time zone")
        return msg("{} has a {} that the API server refuses", title, what)
    if violation.type is ErrorType.REQUIRED:
        return msg("{} lacks {}, which the API server requires", title, dotted(violation.lacks or violation.field))
    if violation.type is ErrorType.WRONG_TYPE:
        return msg("{} of {} must be {}", field, title, violation.detail)
    if violation.type is ErrorType.TOO_LONG:
        return msg("{} is too large in {}, most of all under {}", title, holder, key)
    if violation.is_about_key:
        return msg("{} may not have the key {} in {}", title, key, holder)
    if violation.type is ErrorType.DUPLICATE:
        return msg("{} of {} repeats an earlier one", field, title)
    if violation.type is ErrorType.FORBIDDEN:
        return msg("{} may not have {}", title, field)
    return msg("{} of {} has a value that the API server refuses", field, title)


def _rival_note(violation: Violation, rendered: Object, fleet: Fleet) -> Message | None:
    """The other of two fields that disagree may be far away, as in a base."""
    rival = violation.rival
    is_written = rival and value_at(rendered.data, *rival) is not None
    if rival and is_written and (place := fleet.locate.field(rendered, rival)):
        return msg("it conflicts with {}, at {}", dotted(rival), f"{place.file.path}:{place.line}")
    return None
