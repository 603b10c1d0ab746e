"""Objects that are not in Git because something in Git makes them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from bot.core.flux.entry.point import DEFAULT_SOURCE, Root
from bot.core.flux.helm.chart.inline import inline_source
from bot.core.flux.objects import FLUX_SOURCES, Kustomization, Object, Reference, shown
from bot.core.model.flux_objects import is_release
from bot.core.rules.references.support.links import FLUX_EXTENSIONS, creates_namespace
from bot.core.source.scalars import as_text
from bot.core.source.values import list_at, mapping_at, text_at, value_at

ANY = "*"
STOCK_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")

_PLACEHOLDER = re.compile(r"\$\{[^{}]*\}|<<[^<>]*>>|\{\{[^{}]*\}\}|\{[^{}]*\}|^ENC\[.*")
_INPUT = re.compile(r"<<-? *inputs\.(\w+) *(?:\| *quote *)?-?>>")
_KIND = re.compile(r"^kind: *[\"']?(\w+)", re.MULTILINE)
_SECRET_NAMES = {
    "ExternalSecret": ("spec", "target", "name"),
    "SealedSecret": ("spec", "template", "metadata", "name"),
    "Certificate": ("spec", "secretName"),
    "OnePasswordItem": ("metadata", "name"),
}


def as_pattern(reference: Reference) -> Reference:
    """With `ANY` for each part of it that a variable or a template decides."""
    return Reference(*(_PLACEHOLDER.sub(ANY, part) for part in reference))


def made_at_bootstrap(owner: Kustomization, root: Root) -> Iterator[Reference]:
    if owner.is_root:
        yield Reference("Namespace", "", owner.namespace or DEFAULT_SOURCE.namespace)
    if owner.is_root and not owner.is_tentative:
        yield Reference("Kustomization", owner.namespace, owner.name)
    is_misnamed = owner.is_root and owner.source != root.source
    if owner.source.name and owner.source.kind != "ExternalArtifact" and not is_misnamed:
        yield owner.source  # the walk found it, or took it for this repository


def outlives(made: Reference, source: Object) -> bool:
    """Whether it stays in a running cluster when `source`, which is it or makes it, leaves Git."""
    if "disabled" in source.switch("prune"):
        return True
    for owner in source.owner.lineage():
        if owner.is_suspended or owner.spec.get("prune") is False or owner.spec.get("deletionPolicy") == "Orphan":
            return True
    is_disowned = text_at(source.data, "spec", "target", "creationPolicy") not in ("", "Owner")
    is_left_by_helm = made.kind == "Namespace" and is_release(source)
    return is_disowned or is_left_by_helm or source.kind == "Certificate" or source.group == "kyverno.io"


def made_by(maker: Object) -> Iterator[Reference]:
    data, namespace = maker.data, maker.namespace
    if maker.kind in _SECRET_NAMES:
        kind = text_at(data, "spec", "target", "manifest", "kind") or "Secret"
        yield Reference(kind, namespace, shown(data, *_SECRET_NAMES[maker.kind]) or maker.name)
    elif (maker.group, maker.kind) == (FLUX_EXTENSIONS, "ArtifactGenerator"):
        for artifact in list_at(data, "spec", "artifacts"):
            yield Reference("ExternalArtifact", shown(artifact, "namespace") or namespace, shown(artifact, "name"))
            if shown(artifact, "namespace") and "managedNamespaces" in mapping_at(data, "spec"):
                yield Reference("Namespace", "", shown(artifact, "namespace"))
    elif maker.kind == "ResourceSet":
        yield from _made_by_resource_set(maker)
    elif is_release(maker):
        yield from _made_by_release(maker)
    elif maker.group == "kyverno.io":
        for generated in (mapping_at(rule, "generate") for rule in list_at(data, "spec", "rules")):
            kinds = map(text_at, [generated.get("kind"), *list_at(generated, "cloneList", "kinds")])
            name = shown(generated, "name") or ANY
            yield from (Reference(each.rpartition("/")[2], ANY, name) for each in kinds if each)
    elif maker.kind in ("Project", "SubnamespaceAnchor"):
        yield Reference("Namespace", "", maker.name)


def chart_of(release: Object, source: Object | None = None) -> str:
    """The chart's name. `source` is what `chartRef` names, if that is in Git."""
    stated, source = shown(release.data, "spec", "chart", "spec", "chart"), inline_source(release) or source
    if source and source.group == FLUX_SOURCES:
        stated = stated or shown(source.data, "spec", "chart") or shown(source.data, "spec", "url")
    return (stated or shown(release.data, "spec", "chartRef", "name")).rstrip("/").rpartition("/")[2]


def _made_by_release(release: Object) -> Iterator[Reference]:
    spec = mapping_at(release.data, "spec")
    target = shown(spec, "targetNamespace") or release.namespace
    if creates_namespace(release) and target != release.namespace:
        yield Reference("Namespace", "", target)
    if source := mapping_at(spec, "chart", "spec", "sourceRef"):
        home = shown(source, "namespace") or release.namespace
        yield Reference("HelmChart", home, f"{release.namespace}-{release.name}")
    if inline := inline_source(release):
        yield inline.reference
    if chart_of(release) == "flux2-sync":
        yield from (Reference(kind, target, ANY) for kind in ("GitRepository", "Kustomization", "Secret"))
    for manifest in _manifests_in(spec.get("values")):
        yield _reference_of(manifest, target)


def _manifests_in(values: Any) -> Iterator[Any]:
    """Many charts apply whole objects from their values."""
    if isinstance(values, dict) and text_at(values, "kind") and shown(values, "metadata", "name"):
        yield values
    elif isinstance(values, dict | list):
        for child in values.values() if isinstance(values, dict) else values:
            yield from _manifests_in(child)


def _made_by_resource_set(maker: Object) -> Iterator[Reference]:
    spec = mapping_at(maker.data, "spec")
    is_static = not spec.get("inputsFrom") and not spec.get("inputStrategy")
    inputs = (list_at(spec, "inputs") if is_static else []) or [{}]
    for resource in _manifests_in(list_at(spec, "resources") + list_at(spec, "steps")):
        template = _reference_of(resource, ANY)
        yield from (Reference(*(_filled(part, values) for part in template)) for values in inputs)
    for holder in (spec, *list_at(spec, "steps")):
        yield from (Reference(kind, ANY, ANY) for kind in _KIND.findall(shown(holder, "resourcesTemplate")))


def _filled(template: str, values: Any) -> str:
    def value_of(found: re.Match[str]) -> str:
        value = value_at(values, found[1])
        return as_text(value) if isinstance(value, str | int) else ANY

    return _INPUT.sub(value_of, template)


def _reference_of(manifest: Any, namespace: str) -> Reference:
    kind, stated = text_at(manifest, "kind"), shown(manifest, "metadata", "namespace")
    return Reference(kind, "" if kind == "Namespace" else stated or namespace, shown(manifest, "metadata", "name"))
