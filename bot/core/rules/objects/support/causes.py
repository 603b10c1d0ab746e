"""Sorts an object's violations by their causes, so that one mistake gives one finding.

A misspelt `imgae` breaks the schema, and also the built-in check that a container has an image. It is one cause.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from bot.core.fixes.fields.exclusive import cleared_by_patch, exclusive_fields
from bot.core.fixes.fields.reshape import owns_its_children
from bot.core.fixes.fields.wrong_values import may_be_evident, supplied, value_fixes
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.validate import built_in_violations
from bot.core.kube.violation import Check, ErrorType, Topic, Violation
from bot.core.message import listing, msg
from bot.core.model.violations import validator_of
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.objects.support.invalid_object import Cause, InvalidObject, finding_for, indentation_cause
from bot.core.rules.objects.support.unknown_fields import unknown_field_cause
from bot.core.rules.shared.identity import stable_field
from bot.core.rules.shared.sops import SOPS, lacks_decryption
from bot.core.source.text import Span
from bot.core.source.values import Data, dotted, is_within, last_key, value_at

ObjectHook = Callable[[Object, Cluster, Fleet], Iterable[Finding]]
# A field in the wrong place or of the wrong type explains a missing one, and not the other way round.
_ORDER = (ErrorType.UNKNOWN_FIELD, ErrorType.WRONG_TYPE, ErrorType.INVALID, ErrorType.DUPLICATE, ErrorType.REQUIRED)
_MOST_TRIED = 50
"""Corrections in one object, as each validates all of it again. Further causes are matched by their fields alone."""


class Diagnosis(Struct, frozen=True):
    invalid: InvalidObject
    causes: list[Cause]
    """Of the violations of the schema."""
    built_in: list[Violation]
    """The violations of the built-in validation that those causes do not account for."""
    warnings: dict[Violation, Finding]
    """A built-in violation can prove that what the schema only doubts is an error. It then replaces that finding."""

    def about(self, topic: Topic) -> list[Violation]:
        return [each for each in self.built_in if each.topic is topic]


def diagnosed(check: Callable[[Diagnosis], Iterable[Finding]]) -> ObjectHook:
    """A diagnosis can search and trace, so all rules share one. It is kept on the object, to be freed with it."""

    def hook(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterable[Finding]:
        kept = vars(rendered).get("diagnosis")
        if kept is None or kept.invalid.cluster is not cluster or kept.invalid.fleet is not fleet:
            kept = vars(rendered)["diagnosis"] = _diagnosis(rendered, cluster, fleet)
        return check(kept)

    return hook


def _diagnosis(rendered: Object, cluster: Cluster, fleet: Fleet) -> Diagnosis:
    validator = validator_of(cluster)
    found, catalog = validator.violations(rendered), validator.apis(rendered).catalog
    violations = [each for each in found if each.source is Check.SCHEMA]
    schema = catalog.schema(rendered.api_version, rendered.kind) if violations else None
    invalid = InvalidObject(rendered, cluster, fleet, schema, violations=violations)
    built_in = [each for each in found if each.source is Check.BUILT_IN]
    causes, warnings = [], dict[Violation, Finding]()
    for number, cause in enumerate(_causes(invalid)):
        # The built-in violations of these fields go once the mistake is corrected.
        written, meant = cause.change if built_in and cause.change and number < _MOST_TRIED else ({}, {})
        cured = {it.field for it in built_in_violations(written)} - {it.field for it in built_in_violations(meant)}
        is_unknown = cause.violations[0].type is ErrorType.UNKNOWN_FIELD
        following = [
            each
            for each in built_in
            if each.field in cured or any(_accounts_for(it, each, rendered.data) for it in cause.violations)
        ]
        certain = [each for each in following if each.certain]
        if refusal := next((each for each in certain if is_unknown and each.field in cured), None):
            # Flux drops the field, and the API server refuses the object without it.
            cause = _failing(cause, refusal) if cause.violations[0].is_dropped else cause
        # What the built-in validation refuses today, a Kubernetes newer than the schema may accept.
        is_settled = refusal or cause.finding.fails or any(each.may_be_new for each in cause.violations)
        if proof := None if is_settled else next((each for each in certain if each not in warnings), None):
            warnings[proof] = cause.finding
        else:
            causes.append(cause)
        gone = set(following).difference(warnings)
        built_in = [each for each in built_in if each not in gone]
    return Diagnosis(invalid, causes, built_in, warnings)


def _causes(invalid: InvalidObject) -> Iterator[Cause]:
    # missing-decryption reports that key.
    explained = {each for each in invalid.violations if each.field == SOPS and lacks_decryption(invalid.rendered)}
    for violation in sorted(invalid.violations, key=lambda each: (*_ORDER, each.type).index(each.type)):
        if violation not in explained:
            find = unknown_field_cause if violation.type is ErrorType.UNKNOWN_FIELD else _value_cause
            cause = (_unchecked_cause if violation.is_unchecked else find)(invalid, violation)
            explained.update(cause.violations)
            if certain := [each for each in cause.violations if each.certain]:
                cause = _failing(cause, certain[0], all(each.type is ErrorType.REQUIRED for each in certain))
            yield cause


def _unchecked_cause(invalid: InvalidObject, violation: Violation) -> Cause:
    rendered, field = invalid.rendered, dotted(tuple(step for step in violation.field if isinstance(step, str)))
    message = msg(
        "{} of {} does not fit its schema, which may be for another version of its operator", field, rendered.kind
    )
    finding = finding_for(violation, rendered, message, lambda: span_of(invalid.written(violation.field), rendered))
    return Cause(replace(finding, consequence=Consequence.UNCHECKED), (violation,))


def _failing(cause: Cause, proof: Violation, is_only_lack: bool = False) -> Cause:
    if cause.finding.fails:
        return cause
    finding = replace(
        cause.finding, consequence=Consequence.FAILURE, outcome=None, doubts=(), flux_says=proof.flux_says
    )
    return replace(cause, finding=replace(finding, depends_on_kustomization_spec=is_only_lack))


def _accounts_for(violation: Violation, built_in: Violation, data: Data) -> bool:
    if violation.type is not ErrorType.UNKNOWN_FIELD:
        is_absent = violation.type is ErrorType.REQUIRED
        is_above = any(is_within(field, violation.field) for field in (built_in.field, built_in.rival) if field)
        return is_above or (is_within(violation.field, built_in.field) and (violation.certain or is_absent))
    # An unknown field in the very mapping that lacks one was presumably meant for it.
    holder = built_in.lacks or ()
    while holder and not isinstance(value_at(data, *holder), dict):
        holder = holder[:-1]
    is_lack = built_in.type is ErrorType.REQUIRED or (built_in.topic is Topic.SELECTOR and bool(built_in.lacks))
    return is_lack and violation.field[:-1] == holder


def _value_cause(invalid: InvalidObject, violation: Violation) -> Cause:
    value, shape = invalid.value(violation.field), invalid.shape(violation.field)
    may_be_misindented = violation.type is ErrorType.WRONG_TYPE and isinstance(value, dict | list | None)
    # Moving such children out would parse too, and leave their parent empty.
    if may_be_misindented and value and shape and shape.types == ("string",):
        may_be_misindented = not owns_its_children(str(violation.field[-1]))
    is_missing = violation.type is ErrorType.REQUIRED
    if (may_be_misindented or is_missing) and (cause := indentation_cause(invalid, violation)):
        return cause
    return Cause((_missing if is_missing else _wrong)(invalid, violation), (violation,))


def _missing(invalid: InvalidObject, violation: Violation) -> Finding:
    rendered, parent = invalid.rendered, violation.field[:-1]
    message = msg("{} lacks the required field {}", rendered.title, dotted(violation.field))
    finding = finding_for(violation, rendered, message, lambda: span_of(invalid.written(violation.field), rendered))
    finding = replace(
        finding, label=msg("{} is missing", last_key(violation.field)), depends_on_kustomization_spec=True
    )
    if may_be_evident(invalid, violation.field):
        return replace(finding, fixes=partial(supplied, invalid, violation.field))
    # A half-filled mapping, such as one that only a patch brings, is shown once.
    lacking = [each.field for each in invalid.beside(violation) if each.type is ErrorType.REQUIRED]
    if len(names := [dotted(each) for each in lacking if not may_be_evident(invalid, each)]) == 1:
        return finding
    message = msg("{} lacks the required fields {}", rendered.title, listing(names))
    finding = replace(finding, message=message, label=None, help=msg("add these fields"))
    return replace(finding, group_key=f"{stable_field(rendered.data, parent)}/*")


def _wrong(invalid: InvalidObject, violation: Violation) -> Finding:
    rendered, place = invalid.rendered, partial(_span, invalid, violation)
    subject = msg("{} of {}", dotted(violation.field), rendered.title) if violation.field else rendered.title
    if violation.type is ErrorType.BROKEN_RULE:
        finding = finding_for(violation, rendered, msg("{} must {}", subject, violation.detail), place)
        if exclusive := exclusive_fields(invalid, violation):
            finding = replace(finding, fixes=partial(cleared_by_patch, invalid, exclusive))
        # Several rules can stand at one field.
        return replace(finding, field=f"{finding.field} {violation.detail}", depends_on_kustomization_spec=True)
    is_empty = invalid.value(violation.field) is None
    message = msg("{} is empty, but must be {}" if is_empty else "{} must be {}", subject, violation.detail)
    return replace(finding_for(violation, rendered, message, place), fixes=partial(value_fixes, invalid, violation))


def _span(invalid: InvalidObject, violation: Violation) -> Span:
    rendered, field = invalid.rendered, violation.field
    if violation.type is ErrorType.BROKEN_RULE:
        named = [(*field, name) for name in violation.allowed if invalid.value((*field, name)) is not None]
        return span_of(invalid.written(named[-1] if named else field), rendered)
    if violation.type is ErrorType.DUPLICATE:
        return span_of(invalid.written(field), rendered)
    place = invalid.fleet.locate.field(rendered, field)
    is_collection = violation.type is ErrorType.WRONG_TYPE and isinstance(invalid.value(field), dict | list)
    # A missing or extra dash is on the line below the key, so that line is marked too.
    if place and is_collection and not place.file.derived:
        text = place.file.text
        if text.line_of(place.node.start) == place.line + 1:
            return replace(place.span, end=text.end_of(place.line + 1))
    return span_of(place, rendered)
