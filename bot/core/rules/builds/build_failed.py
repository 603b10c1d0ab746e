"""Flux cannot build a Kustomization, for a reason that no other rule explains.

The finding quotes the error, and stands at the entry of the kustomization that brings it about.
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.build.layout import Blocker, Step
from bot.core.flux.build.result import BlockedStep, BrokenDocument, FailedStep
from bot.core.flux.fleet import Failure, Fleet, RefusedObject
from bot.core.flux.objects import Kustomization
from bot.core.prose import say
from bot.core.rules.rule import FailureRule, Finding, span_of
from bot.core.rules.shared.identity import document_name
from bot.core.source.location import roots_of
from bot.core.source.text import Span
from bot.core.source.values import text_at


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    owner = failure.owner
    match failure.fault:
        case FailedStep(step, said):
            message = (
                say("kustomize fails at this entry of {}", step.field) if step else say("kustomize cannot build this")
            )
            if step and not step.location and not step.spec_field:
                message = say("kustomize cannot use this, and Flux takes in every YAML file under {}", step.directory)
            yield Finding("error", message, _span(owner, step, fleet), owner, field=_name(step), flux_says=said)
        case BlockedStep(step, obstacle) if obstacle.blocker is Blocker.MANY_KUSTOMIZATIONS:
            message = say("{} has more than one kustomization file", obstacle.name)
            said = f"Found multiple kustomization files under: {obstacle.name}"
            yield Finding("error", message, _span(owner, step, fleet), owner, field=obstacle.name, flux_says=said)
        case BlockedStep(_, obstacle):
            span = Span(owner.built.layout.artifact.files[obstacle.name].path if owner.built else obstacle.name)
            yield Finding(
                "error", say("a kustomization file must hold a mapping"), span, owner, flux_says="invalid Kustomization"
            )
        case BrokenDocument(file, document, said) as broken:
            span = Span(file.path, document.start, document.start)
            yield Finding(
                "error",
                say("kustomize cannot read this document"),
                span,
                owner,
                field=document_name(broken),
                flux_says=said,
            )
        case RefusedObject(rendered, field, _, said):
            span = span_of(fleet.locate.field(rendered, field), rendered)
            yield Finding(
                "error", say("Flux cannot act on {}", rendered.title), span, owner, rendered.id, flux_says=said
            )


def _span(owner: Kustomization, step: Step | None, fleet: Fleet) -> Span:
    if step and owner.built and not step.location and not step.spec_field:
        layout = owner.built.layout
        entered = layout.layers[step.enters].file if step.enters else None
        if file := entered or next((layout.artifact.files[name] for name in step.reads), None):
            return next((root.span for root in roots_of(file)), Span(file.path))
    return span_of(fleet.locate.step(owner, step), owner)


def _name(step: Step | None) -> str:
    if step is None:
        return ""
    parts = [
        text_at(step.value, *field) for field in ((), ("path",), ("name",), ("target", "kind"), ("target", "name"))
    ]
    return "/".join([step.field, *(part for part in parts if part and "\n" not in part and step.is_item)])


RULE = FailureRule("build-failed", say("Flux applies nothing of a Kustomization that does not build."), check)
