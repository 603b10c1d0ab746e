"""The one entry to validation, for objects from Git, ResourceSets and charts alike."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.kube.schemas.admission import schema_violations
from bot.core.kube.schemas.catalog import Scope, is_marked
from bot.core.kube.schemas.releases import KUBERNETES, Range
from bot.core.kube.schemas.serving import Apis
from bot.core.kube.schemas.shape import is_known_key
from bot.core.kube.schemas.structure import MAY_BE_PARTIAL, Sender, may_be_partial
from bot.core.kube.validation.metadata import finalizers_of_core_kind, non_string_metadata, object_metadata
from bot.core.kube.validation.names import NAME, name_violations, namespace_violations
from bot.core.kube.validation.part import Part
from bot.core.kube.violation import Check, ErrorType, Violation
from bot.core.memo import digest_of
from bot.core.message import msg
from bot.core.source.scalars import as_text
from bot.core.source.values import Data, Field, mapping_at, text_at, value_at

ONLY_SERVER_SIDE = msg("it passes if the release was installed without server-side apply")
"""The doubt of a violation that fails a Helm release only if that uses server-side apply."""


def validate(data: Data, apis: Apis, sender: Sender) -> list[Violation]:
    """Every reason for which the API server would refuse the object, or a field would be dropped. It is pure."""
    api_version, kind = text_at(data, "apiVersion"), text_at(data, "kind")
    runs, schema = apis.releases.kubernetes, apis.catalog.schema(api_version, kind)
    found = [*_unserved(data, apis, sender), *name_violations(data, runs)]
    # Helm gives the release's namespace to an object that has none.
    if not sender.is_helm and apis.catalog.scope(api_version, kind) is Scope.NAMESPACED:
        found += namespace_violations(data)
    if schema:
        violations = schema_violations(schema, data, apis.releases, sender)
        found += _under_helm(violations, data) if sender.is_helm else violations
    found += filter(None, (_as_of(runs, each) for each in built_in_violations(data)))
    if not schema and not sender.is_helm:
        found += non_string_metadata(Part(data)["metadata"], sender)
    return found


def inputs_digest(api_version: str, kind: str, apis: Apis, sender: Sender) -> str:
    """Equal data with an equal digest is valid in both places or in neither, under one version of preflux.

    It leaves out the evidence for a cluster's releases, which changes only the wording. It reads no shipped schema.
    """
    catalog, releases = apis.catalog, apis.releases
    ends = (end for runs in (releases.flux, releases.kubernetes) for end in (runs.lower, runs.upper, runs.removal))
    bounds = [end and end.version for end in ends]
    flux = releases.newest_flux, releases.is_flux_in_settings
    inputs = catalog.facts(api_version, kind), catalog.scope(api_version, kind), bounds, flux, sender
    return digest_of(inputs)[:32]


def _unserved(data: Data, apis: Apis, sender: Sender) -> Iterator[Violation]:
    written = data.get("apiVersion"), data.get("kind")
    api_version, kind = (as_text(each) if isinstance(each, str | int | float) else "" for each in written)
    if sender.is_helm and kind and written[0] is None:
        yield Violation(("apiVersion",), ErrorType.REQUIRED, msg("set"), "apiVersion not set", Check.API)
    elif api_version and kind and (found := apis.unserved(api_version, kind)):
        yield replace(found, flux_says=f'no matches for kind "{kind}" in version "{api_version}"')


def _under_helm(violations: list[Violation], data: Data) -> Iterator[Violation]:
    for each in violations:
        # helm-controller rewrites an object's own labels and annotations, which may make strings of them.
        if each.field[:2] not in (("metadata", "labels"), ("metadata", "annotations")):
            is_null = each.type is ErrorType.WRONG_TYPE and value_at(data, *each.field) is None
            needs_server_side = is_null or each.type in (ErrorType.UNKNOWN_FIELD, ErrorType.DUPLICATE)
            yield each.doubted(ONLY_SERVER_SIDE) if needs_server_side and each.certain else each


def built_in_violations(data: Data) -> list[Violation]:
    """What the API server's own validation refuses, once Flux has dropped the unknown fields.

    It holds whatever the cluster's release; `validate` allows for that. A schema shows some of them too.
    """
    from bot.core.kube.validation.kinds.table import CHECKS  # a warm run seldom has an object to validate

    root, api_version = Part(data), text_at(data, "apiVersion")
    violations = list(object_metadata(root["metadata"]))
    if check := CHECKS.get(api_version, {}).get(text_at(data, "kind")):
        violations += check(root)
        if api_version in ("v1", "apps/v1", "batch/v1"):
            violations += finalizers_of_core_kind(root["metadata"])
    found: dict[tuple[Field, bool], Violation] = {}
    for each in violations:
        if kept := _allowing_for_the_unseen(each, data):
            found.setdefault((each.field, each.is_about_key), _with_object_named(kept, data))
    return list(found.values())


def _as_of(runs: Range, violation: Violation) -> Violation | None:
    """With a doubt if a Kubernetes that the cluster may run accepts it."""
    if violation.until and not runs.is_before(violation.until):
        return None
    if (gated := violation.dropped_by) and runs.oldest <= gated and not runs.is_before(gated):
        return violation.doubted(msg("Kubernetes {}.{} drops the field instead, unless a feature gate is on", *gated))
    # An older server refuses the object's pods instead, so it is an error unless the cluster is known to be older.
    if violation.since and runs.is_before(violation.since):
        return violation.doubted(msg("Kubernetes before {}.{} accepts it, and fails later on", *violation.since))
    if runs.oldest > KUBERNETES.newest and violation.type is ErrorType.UNSUPPORTED and not violation.remedies:
        return violation.doubted(msg("a release that preflux does not know may accept it; {}", runs.remark))
    return violation


def _allowing_for_the_unseen(violation: Violation, data: Data) -> Violation | None:
    """What seems absent may stand under a key that a variable hides, or in a live object that this one adds to."""
    if (lacks := violation.lacks) is None:
        return violation
    if not all(is_known_key(key) for depth in range(len(lacks) + 1) for key in mapping_at(data, *lacks[:depth])):
        return None
    if is_marked(data, "ssa", "merge"):
        return None
    return violation.doubted(MAY_BE_PARTIAL) if may_be_partial(data) else violation


def _with_object_named(violation: Violation, data: Data) -> Violation:
    if violation.type.value not in violation.flux_says:  # the server stops before it validates, as for a `uid`
        return violation
    kind = ".".join(filter(None, (text_at(data, "kind"), text_at(data, "apiVersion").rpartition("/")[0])))
    return replace(violation, flux_says=f'{kind} "{text_at(data, *NAME)}" is invalid: {violation.flux_says}')
