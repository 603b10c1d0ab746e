"""The one entry to validation, for objects from Git, ResourceSets and charts alike."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.kube.schemas.admission import objections
from bot.core.kube.schemas.catalog import Scope
from bot.core.kube.schemas.fit import Sender
from bot.core.kube.schemas.serving import Apis
from bot.core.kube.validation.built_in import as_of, built_in_violations
from bot.core.kube.validation.metadata import non_string_metadata
from bot.core.kube.validation.names import name_violations, namespace_violations
from bot.core.kube.validation.part import Part
from bot.core.kube.violation import Check, ErrorType, Violation
from bot.core.message import msg
from bot.core.source.scalars import as_text
from bot.core.source.values import Data, text_at, value_at

ONLY_SERVER_SIDE = msg("server-side apply refuses it; a release that was installed without that lets it pass")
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
        violations = objections(schema, data, apis.releases, sender)
        found += _under_helm(violations, data) if sender.is_helm else violations
    found += filter(None, (as_of(runs, each) for each in built_in_violations(data)))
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
    inputs = catalog.facts(api_version, kind), catalog.scope(api_version, kind), bounds, releases.newest_flux, sender
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]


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
