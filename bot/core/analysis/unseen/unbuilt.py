"""The Flux Kustomizations that were not built, as when their source is private, and which of them a change touches."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.analysis.tree_result import key_of
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import FLUX_SOURCES, Object, Reference
from bot.core.source.values import value_at


def touched_unbuilt(head: Fleet, base: Fleet) -> list[Object]:
    """Also through their source."""
    before = {key_of(each): each.data for each in base.affected_objects()}
    touched = []
    for cluster in head.affected:
        sources = {each.reference: each for each in cluster.objects if each.group == FLUX_SOURCES}
        for each in _unbuilt(cluster):
            source = sources.get(Reference.read(value_at(each.data, "spec", "sourceRef"), each.namespace), each)
            if any(before.get(key_of(it)) != it.data for it in (each, source)):
                touched.append(each)
    return touched


def maybe_still_held(head: Fleet, base: Fleet) -> set[tuple[str, str, str]]:
    """The base's objects that the head may still hold."""
    unbuilt = {(cluster.name, each.namespace, each.name) for cluster in head.affected for each in _unbuilt(cluster)}
    return {
        key_of(each)
        for each in base.affected_objects()
        if any((owner.cluster, owner.namespace, owner.name) in unbuilt for owner in each.owner.lineage())
    }


def _unbuilt(cluster: Cluster) -> Iterator[Object]:
    walked = {(each.namespace, each.name) for each in cluster.kustomizations}
    declared = (each for each in cluster.objects if each.is_flux_kustomization and each.namespace)
    return (each for each in declared if (each.namespace, each.name) not in walked)
