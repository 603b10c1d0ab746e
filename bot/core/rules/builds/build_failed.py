"""Flux cannot build a Kustomization, for a reason that no other rule explains.

The finding quotes the error, and stands at the entry of the kustomization that brings it about. Cycles, empty
kustomizations, generators, plugins and an ArtifactGenerator's copies end up here.

Bad:

    # apps/web/kustomization.yaml
    resources:

Good:

    # apps/web/kustomization.yaml
    resources: []
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from bot.core.flux.build.layout import Blocker
from bot.core.flux.build.result import BlockedStep, BrokenDocument, FailedStep
from bot.core.flux.fleet import Failure, Fleet, RefusedObject
from bot.core.flux.objects import Kustomization
from bot.core.prose import say
from bot.core.rules.rule import FailureRule, Finding, span_of
from bot.core.rules.shared.identity import document_name
from bot.core.rules.shared.steps import name_of_step, span_of_step
from bot.core.source.text import Span

_KNOWN = {
    "cycle detected": say("this entry leads back to a directory that includes it"),
    "is empty": say("this kustomization is empty; {} would do", "resources: []"),
    "must specify --enable-helm": say("Flux does not run kustomize's Helm support; use a HelmRelease"),
    "external plugins disabled": say("Flux runs no kustomize plugins"),
    "apiVersion for": say("this file is named as a kustomization, and is not one"),
    "kind should be": say("this file is named as a kustomization, and is not one"),
    "ID conflict": say("this namespace makes two objects the same"),
    "cannot merge or replace": say("no base generates the object that this entry merges into or replaces"),
    "behavior must be merge or replace": say("a base generates this object too; set {}", "behavior: merge"),
}
_ABOUT_THE_ENTERED = re.compile("Failed to read kustomization file|is empty|invalid Kustomization")


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    owner = failure.owner
    match failure.fault:
        case FailedStep() as failed:
            yield _failed_step(failed, owner, fleet)
        case BlockedStep(step, obstacle) if obstacle.blocker is Blocker.MANY_KUSTOMIZATIONS:
            message = say("{} has more than one kustomization file", obstacle.name)
            said = f"Found multiple kustomization files under: {obstacle.name}"
            yield Finding(
                "error", message, span_of_step(owner, step, fleet), owner, field=obstacle.name, flux_says=said
            )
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


def _failed_step(failed: FailedStep, owner: Kustomization, fleet: Fleet) -> Finding:
    step, said = failed.step, failed.message
    message = next((words for phrase, words in _KNOWN.items() if phrase in said), None)
    if message is None:
        message = say("kustomize fails at this entry of {}", step.field) if step else say("kustomize cannot build this")
    span = span_of_step(owner, step, fleet)
    if step and step.enters and owner.built and _ABOUT_THE_ENTERED.search(said):
        entered = owner.built.layout.layers[step.enters]
        span = entered.root.span if entered.root else Span(entered.file.path) if entered.file else span
    return Finding("error", message, span, owner, field=name_of_step(step), flux_says=said)


RULE = FailureRule("build-failed", say("Flux applies nothing of a Kustomization that does not build."), check)
