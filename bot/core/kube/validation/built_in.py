"""Runs the API server's built-in validation on an object, as it is once Flux has dropped its unknown fields."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.kube.schemas.catalog import is_marked
from bot.core.kube.schemas.fit import MAY_BE_PARTIAL, may_be_partial
from bot.core.kube.schemas.releases import KUBERNETES, Range
from bot.core.kube.schemas.shape import is_known_key
from bot.core.kube.validation.metadata import finalizers_of_core_kind, object_metadata
from bot.core.kube.validation.names import NAME
from bot.core.kube.validation.part import Part
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import msg
from bot.core.source.values import Data, Field, mapping_at, text_at

_PREINSTALLED = ("coredns", "kube-dns", "kube-proxy", "aws-node")


def built_in_violations(data: Data) -> list[Violation]:
    """Whatever the cluster's release: `as_of` allows for that. A schema shows some of them too."""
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


def as_of(runs: Range, violation: Violation) -> Violation | None:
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
    metadata = mapping_at(data, "metadata")
    is_preinstalled = metadata.get("namespace") == "kube-system" and metadata.get("name") in _PREINSTALLED
    return violation.doubted(MAY_BE_PARTIAL) if is_preinstalled or may_be_partial(data) else violation


def _with_object_named(violation: Violation, data: Data) -> Violation:
    if violation.type.value not in violation.flux_says:  # the server stops before it validates, as for a `uid`
        return violation
    kind = ".".join(filter(None, (text_at(data, "kind"), text_at(data, "apiVersion").rpartition("/")[0])))
    return replace(violation, flux_says=f'{kind} "{text_at(data, *NAME)}" is invalid: {violation.flux_says}')
