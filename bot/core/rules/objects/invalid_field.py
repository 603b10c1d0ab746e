"""A field does not fit the schema of its kind: it has the wrong type or value, is missing, or is not known there.

It is an error where the API server surely refuses the object. It is a warning where Flux drops the field silently, as
it does unknown fields of built-in kinds, or where the cluster may know more than preflux's schemas. A field that
only slipped to the wrong level gets its indentation back.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.prose import say
from bot.core.rules.rule import Finding, ObjectRule, fix_of, span_of
from bot.core.rules.shared.identity import stable_field
from bot.core.rules.shared.slips import slip_in_object
from bot.core.schemas.fit import Fault, Misfit, misfits
from bot.core.source.location import Location
from bot.core.source.values import dotted
from bot.core.source.yaml_edits import replace_within


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    schema = cluster.catalog.schema(rendered.api_version, rendered.kind)
    found = misfits(schema, rendered.data) if schema else []
    places = {misfit: _place(misfit, rendered, fleet) for misfit in found}
    strays = {misfit: place for misfit, place in places.items() if place and _is_stray(misfit)}
    explained: set[Misfit] = set()
    for misfit, place in strays.items():
        if misfit in explained or not (cause := _slip(misfit, place, rendered, cluster, fleet)):
            continue
        level = misfit.field[:-1]
        effects = [
            other for other in found if other.field[: len(level)] == level and _is_cured(other, places[other], cause)
        ]
        explained.update(effects)
        worst = next((other for other in effects if other.certain), misfit)
        yield replace(cause, severity="error" if worst.certain else "warning", flux_says=worst.flux_says)
    # A misspelt field also leaves the right one missing.
    meant = {(*misfit.field[:-1], near): misfit for misfit in found if (near := _near_spelling(misfit))}
    for misfit in found:
        if misfit not in explained and not (misfit.fault is Fault.MISSING_FIELD and misfit.field in meant):
            needed = next((each for each in found if each.certain and meant.get(each.field) is misfit), misfit)
            finding = _finding(misfit, places[misfit], rendered)
            yield replace(finding, severity="error", flux_says=needed.flux_says) if needed.certain else finding


def _place(misfit: Misfit, rendered: Object, fleet: Fleet) -> Location | None:
    is_about_key = misfit.fault in (Fault.UNKNOWN_FIELD, Fault.MISSING_FIELD)
    return (fleet.locate.written if is_about_key else fleet.locate.field)(rendered, misfit.field)


def _is_stray(misfit: Misfit) -> bool:
    return misfit.fault is Fault.UNKNOWN_FIELD and not _near_spelling(misfit)


def _slip(misfit: Misfit, place: Location, rendered: Object, cluster: Cluster, fleet: Fleet) -> Finding | None:
    start = place.key_span.start
    document = next((each for each in place.file.blob.documents if each.start <= start < each.end), None)
    slip = document and slip_in_object(rendered, place.file, document, [start], cluster.catalog)
    if not slip:
        return None
    message = say(
        "{} indented wrongly, so {} has the unknown field {}", slip.lines, rendered.title, dotted(misfit.field)
    )
    return replace(_finding(misfit, place, rendered), message=message, span=slip.span, fixes=slip.fixes, label=None)


def _is_cured(misfit: Misfit, place: Location | None, cause: Finding) -> bool:
    """Whether it stands on the lines that slipped, or on the parent that they left empty or incomplete."""
    if place is None or place.file.path != cause.span.path:
        return False
    text = place.file.text
    moved = {text.line_of(edit.start) for edit in cause.fixes[0].edits}
    return text.line_of(place.key_span.start) in moved or misfit.fault is Fault.MISSING_FIELD or place.line + 1 in moved


def _near_spelling(misfit: Misfit) -> str | None:
    if misfit.fault is not Fault.UNKNOWN_FIELD:
        return None
    proper = {name.lower(): name for name in misfit.allowed}
    return next((proper[near] for near in get_close_matches(str(misfit.field[-1]).lower(), proper, 1, 0.85)), None)


def _finding(misfit: Misfit, place: Location | None, rendered: Object) -> Finding:
    field = dotted(misfit.field)
    finding = Finding(
        "error" if misfit.certain else "warning",
        say("{} of {} must be {}", field, rendered.title, misfit.expected),
        span_of(place, rendered),
        rendered.owner,
        rendered.id,
        stable_field(rendered.data, misfit.field),
        flux_says=misfit.flux_says,
    )
    if misfit.fault is Fault.MISSING_FIELD:
        return replace(finding, message=say("{} lacks the required field {}", rendered.title, field), rescuable=True)
    if misfit.fault is not Fault.UNKNOWN_FIELD:
        return finding
    finding = replace(finding, message=say("{} has the unknown field {}", rendered.title, field))
    if not misfit.flux_says:
        finding = replace(finding, notes=(say("Flux drops it without a word"),))
    if place and place.key and place.key.text == misfit.field[-1]:
        near = _near_spelling(misfit)
        edit = replace_within(place.file, place.key, place.key.text, near) if near else None
        finding = replace(
            finding, span=place.key_span, fixes=fix_of(say("write {}", near or ""), edit, changes=[rendered])
        )
    return finding


RULE = ObjectRule(
    "invalid-field", say("Flux applies nothing of a Kustomization until the API server accepts all of it."), check
)
