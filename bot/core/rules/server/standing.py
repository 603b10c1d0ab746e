"""The refusals that these rules report: those that a cluster would make, and that no schema accounts for."""

from __future__ import annotations

from dataclasses import replace
from weakref import WeakKeyDictionary

from bot.core.flux.fleet import Cluster
from bot.core.flux.objects import Object
from bot.core.prose import say
from bot.core.rules.server.checks.refusal import Refusal, Topic
from bot.core.rules.server.refusals import complaints
from bot.core.schemas.fit import Fault, Misfit, misfits
from bot.core.source.values import Field

_KNOWN: WeakKeyDictionary[Object, list[Refusal]] = WeakKeyDictionary()


def standing(topic: Topic, rendered: Object, cluster: Cluster) -> list[Refusal]:
    """An object is validated once, for all the rules."""
    if (found := _KNOWN.get(rendered)) is None:
        found = _KNOWN[rendered] = _standing(rendered, cluster)
    return [each for each in found if each.topic is topic]


def _standing(rendered: Object, cluster: Cluster) -> list[Refusal]:
    version = cluster.installation.kubernetes
    found = [made for each in complaints(rendered.data) if (made := _as_of(version, each))]
    schema = cluster.catalog.schema(rendered.api_version, rendered.kind) if found else None
    unfit = misfits(schema, rendered.data) if schema else []
    return [each for each in found if not any(_accounts_for(misfit, each) for misfit in unfit)]


def _as_of(version: tuple[int, int] | None, refusal: Refusal) -> Refusal | None:
    """With no stated version, the newest is assumed."""
    if refusal.until and (version is None or version >= refusal.until):
        return None
    if refusal.since and version and version < refusal.since:
        return replace(refusal, doubt=say("Kubernetes before {}.{} accepts it, and fails later on", *refusal.since))
    return refusal


def _accounts_for(misfit: Misfit, refusal: Refusal) -> bool:
    if misfit.fault is Fault.UNKNOWN_FIELD:
        return refusal.lacks is not None and _is_within(refusal.lacks, misfit.field[:-2])
    return any(
        _is_within(field, misfit.field) or _is_within(misfit.field, field)
        for field in (refusal.field, refusal.rival)
        if field
    )


def _is_within(inner: Field, outer: Field) -> bool:
    return inner[: len(outer)] == outer
