"""kustomize, which Flux runs to assemble the manifests, fails for a reason that no other rule explains.

The finding quotes the error, and stands at the entry of the kustomization that brings it about. Cycles, empty
kustomizations, generators, plugins and an ArtifactGenerator's copies end up here.

Bad:

    # apps/web/kustomization.yaml
    resources:  # <- error

Good:

    # apps/web/kustomization.yaml
    resources: []
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.fixes.fix import Fix
from bot.core.fixes.misindents import misindent_in_kustomization
from bot.core.flux.build.layout import Blocker
from bot.core.flux.build.result import BlockedStep, BrokenDocument, FailedStep
from bot.core.flux.fleet import Failure, Fleet, RefusedObject
from bot.core.flux.objects import Kustomization
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding, build_error, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import document_name, name_of_step, span_of_step
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import Mapping, Sequence, to_data
from bot.core.source.scalars import Dialect, resolve
from bot.core.source.text import Span
from bot.core.source.values import dotted, leaves, list_at

_NOT_ONE = (
    msg("this file is named as a kustomization, and is not one"),
    msg("rename it, or correct its kind and version"),
)
_KNOWN = {
    "cycle detected": (msg("this entry leads back to a directory that includes it"), msg("remove the entry")),
    "is empty": (msg("this kustomization is empty"), msg("list its manifests, or write {}", "resources: []")),
    "must specify --enable-helm": (msg("Flux does not run kustomize's Helm support"), msg("use a HelmRelease")),
    "external plugins disabled": (msg("Flux runs no kustomize plugins"), msg("commit what the plugin generates")),
    "apiVersion for": _NOT_ONE,
    "kind should be": _NOT_ONE,
    "ID conflict": (msg("this puts two objects of one name in one namespace"), msg("rename or remove one of them")),
    "cannot merge or replace": (
        msg("no base generates the object that this entry merges into or replaces"),
        msg("correct its name and namespace, or remove {}", "behavior"),
    ),
    "behavior must be merge or replace": (msg("a base generates this object too"), msg("set {}", "behavior: merge")),
}
"""A message and advice, by a phrase of kustomize's error."""
_ADVICE = msg("correct what Flux's error names, or undo the change here")
_VISITED = re.compile(r"considering field '([^']+)' of object")
_HEADER_FAULTS = {"kind": "kind should be", "apiVersion": "apiVersion for"}
_NOT_A_NUMBER = re.compile(r"(?<=[:-] )[-+]?\.(inf|nan)\b", re.IGNORECASE)
_ABOUT_THE_ENTERED = re.compile("Failed to read kustomization file|is empty|invalid Kustomization")


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    return (replace(each, help=each.help or _ADVICE) for each in _findings(failure, fleet))


def _findings(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    owner = failure.owner
    match failure.fault:
        case FailedStep() as failed:
            yield _failed_step(failed, owner, fleet)
        case BlockedStep(step, obstacle) if obstacle.blocker is Blocker.MANY_KUSTOMIZATIONS:
            message = msg("{} has more than one kustomization file", obstacle.name)
            span, said = span_of_step(owner, step, fleet), f"Found multiple kustomization files under: {obstacle.name}"
            yield replace(build_error(owner, message, span, obstacle.name, said), help=msg("keep one of them"))
        case BlockedStep(_, obstacle):
            span = Span(owner.built.layout.artifact.files[obstacle.name].path if owner.built else obstacle.name)
            yield build_error(owner, msg("a kustomization file must hold a mapping"), span, "", "invalid Kustomization")
        case BrokenDocument(file, document, said) as broken:
            span = Span(file.path, document.start, document.start)
            yield build_error(owner, msg("kustomize cannot read this document"), span, document_name(broken), said)
        case RefusedObject(rendered, field, _, said):
            span = span_of(fleet.locate.field(rendered, field), rendered)
            message = msg("Flux cannot deploy {} as it is written", rendered.title)
            yield Finding(Consequence.FAILURE, message, span, owner, rendered.id, flux_says=said)


def _failed_step(failed: FailedStep, owner: Kustomization, fleet: Fleet) -> Finding:
    step, said = failed.step, failed.message
    message, advice = next((words for phrase, words in _KNOWN.items() if phrase in said), (None, None))
    if message is None:
        message = msg("kustomize fails at this entry of {}", step.field) if step else msg("kustomize cannot build this")
    span, fixes = span_of_step(owner, step, fleet), tuple[Fix, ...]()
    if owner.built and (step is None or (step.enters and _ABOUT_THE_ENTERED.search(said))):
        layer = owner.built.layout.layers.get((step and step.enters) or owner.built.layout.directory)
        key = next((key for key, phrase in _HEADER_FAULTS.items() if phrase in said), "")
        if layer and layer.file:
            span = layer.root.nearest((key,), any_case=True).span if layer.root else Span(layer.file.path)
        # Below `kind`, the items of a list whose key is lost are read as more of its text.
        misindent = misindent_in_kustomization(layer.root.nearest(("kind",))) if layer and layer.root else None
        if misindent and misindent.is_lost_key:
            message, span, fixes = misindent.what, misindent.span, misindent.fixes
    elif step and owner.built:
        roots = [root for name in step.reads for root in roots_of(owner.built.layout.artifact.files[name])]
        message, span = next((each for root in roots for each in _oddities(root, said)), (message, span))
    return replace(build_error(owner, message, span, name_of_step(step), said), help=advice, fixes=fixes)


def _oddities(root: Location, said: str) -> Iterator[tuple[Message, Span]]:
    """Valid YAML that kustomize fails on, without saying where."""
    file, annotations = root.file, root.find("metadata", "annotations")
    if "unsupported value" in said and (found := _NOT_A_NUMBER.search(file.text.chars, root.node.start, root.node.end)):
        yield msg("JSON has no such number; put it in quotes"), Span(file.path, *found.span())
    if visited := _VISITED.search(said):
        path = visited[1].replace("[]", "").split("/")
        for field, value in leaves(to_data(root.node)):
            keys = [step for step in field if isinstance(step, str)]
            if isinstance(value, str | int | float) and len(keys) < len(path) and keys == path[: len(keys)]:
                yield msg("{} must be a mapping", dotted(field)), root.nearest(field).span
    if "updating name reference in 'subjects'" in said:
        subjects = (root.nearest(("subjects", at)) for at in range(len(list_at(to_data(root.node), "subjects"))))
        yield from ((msg("this subject has no {}", "name"), each.span) for each in subjects if not each.child("name"))
    if annotations and isinstance(annotations.node, Sequence) and said.startswith("panic:"):
        yield msg("{} must be a mapping; a list crashes kustomize", "annotations"), annotations.span
    if annotations and isinstance(annotations.node, Mapping) and "unsupported type" in said:
        for name, (key, _) in annotations.node.entries().items():
            if not isinstance(resolve(name, Dialect.MANIFEST), str):
                message = msg("kustomize does not keep the annotation key {} a string, even in quotes", name)
                yield message, Span(file.path, key.start, key.end)


RULE = Rule(
    "build-failed",
    msg("If a directory does not build, Flux deploys nothing from it, and the cluster stays as it was."),
    failure=check,
    beyond_example=("fix",),
)
