"""Puts a refusal at the line that a person must edit."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Object
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.server.support.remedies import fixes
from bot.core.rules.server.support.standing import Outranking
from bot.core.rules.shared.identity import stable_field
from bot.core.source.text import Span
from bot.core.source.values import Field, dotted, value_at


def finding_of(refusal: Violation, rendered: Object, fleet: Fleet) -> Finding:
    notes = [refusal.doubt] if refusal.doubt else []
    finding = Finding(
        Consequence.MISTAKE if refusal.doubt else Consequence.FAILURE,
        _message(refusal, rendered),
        _span(refusal, rendered, fleet),
        rendered.owner,
        rendered.id,
        stable_field(rendered.data, refusal.field),
        label=refusal.detail if refusal.detail.parts else None,
        flux_says=refusal.flux_says,
        notes=(*notes, *_rival_note(refusal, rendered, fleet)),
        fixes=fixes(rendered, refusal.remedies, fleet),
        depends_on_kustomization_spec=refusal.lacks is not None,
    )
    if not isinstance(refusal, Outranking):
        return finding
    warning = refusal.warning
    return replace(
        finding, place=warning.span, explains=(warning.span,), fixes=finding.candidates or warning.candidates
    )


def once_per_place(findings: Iterable[Finding]) -> Iterator[Finding]:
    """kustomize and anchors copy one text to several fields."""
    seen = set()
    for finding in findings:
        if (identity := (finding.span, finding.field.rpartition("/")[2], finding.label)) not in seen:
            seen.add(identity)
            yield finding


def span_at(rendered: Object, field: Field, fleet: Fleet) -> Span:
    return span_of(fleet.locate.field(rendered, field), rendered)


def _span(refusal: Violation, rendered: Object, fleet: Fleet) -> Span:
    field = refusal.field
    if refusal.is_about_key:
        place = fleet.locate.field(rendered, field, lambda _: False)
        return place.key_span if place and place.key and place.key.text == field[-1] else span_of(place, rendered)
    value = value_at(rendered.data, *field)
    if not isinstance(value, str) or not refusal.remedies:
        return span_at(rendered, field, fleet)
    # Of the texts that were joined into the value, the one with a character that the remedy drops.
    kept = str(getattr(refusal.remedies[0], "value", value))
    stray = "".join(sorted(set(value) - set(kept)))
    blame = re.compile(f"[{re.escape(stray)}]").search if stray else None
    return span_of(fleet.locate.field(rendered, field, blame), rendered)


def _message(refusal: Violation, rendered: Object) -> Message:
    title, field = rendered.title, dotted(refusal.field)
    if refusal.type is ErrorType.REQUIRED:
        return msg("{} lacks {}, which the API server requires", title, dotted(refusal.lacks or refusal.field))
    if refusal.type is ErrorType.TOO_LONG:
        return msg(
            "{} has too much in {}, most of all under {}", title, dotted(refusal.field[:-1]), str(refusal.field[-1])
        )
    if refusal.is_about_key:
        return msg("{} may not have the key {} in {}", title, str(refusal.field[-1]), dotted(refusal.field[:-1]))
    if refusal.type is ErrorType.DUPLICATE:
        return msg("{} of {} repeats an earlier one", field, title)
    if refusal.type is ErrorType.FORBIDDEN:
        return msg("{} may not have {}", title, field)
    return msg("{} of {} has a value that the API server refuses", field, title)


def _rival_note(refusal: Violation, rendered: Object, fleet: Fleet) -> Iterator[Message]:
    """The other of two fields that disagree may be far away, as in a base."""
    rival = refusal.rival
    is_written = rival and value_at(rendered.data, *rival) is not None
    if rival and is_written and (place := fleet.locate.field(rendered, rival)):
        yield msg("see also {}, at {}", dotted(rival), f"{place.file.path}:{place.line}")
