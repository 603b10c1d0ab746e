"""Where the CRD of each custom resource comes from, and whether that has to wait for the resource."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from bot.core.flux.fleet import Cluster
from bot.core.flux.objects import Kustomization, MadeObject, Object, Reference
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.kube.schemas.catalog import Catalog
from bot.core.model.flux_objects import dependencies_of, is_release
from bot.core.rules.references.support.blind_spots import blind_spots_of
from bot.core.rules.references.support.census import census_of, is_judged
from bot.core.rules.references.support.makers import chart_of
from bot.core.source.values import Data, text_at, value_at

# The charts whose name is not the first word of their API group.
_CHARTS = {
    "monitoring.coreos.com": ("kube-prometheus-stack", "prometheus-operator"),
    "postgresql.cnpg.io": ("cloudnative-pg",),
    "ceph.rook.io": ("rook-ceph",),
    "bitnami.com": ("sealed-secrets",),
    "kafka.strimzi.io": ("strimzi-kafka-operator",),
    "grafana.integreatly.org": ("grafana-operator",),
    "traefik.containo.us": ("traefik",),
}


class Blockage(NamedTuple):
    resource: Object
    provider: Object
    """The CRD, or the HelmRelease that installs it."""


def blockages(cluster: Cluster) -> Iterator[Blockage]:
    """At most one for each Kustomization and API group."""
    users: dict[tuple[Kustomization, str], list[Object]] = defaultdict(list)
    for each in cluster.objects:
        is_flux = each.group.endswith((".fluxcd.io", OPERATOR))
        is_custom = "." in each.group and not is_flux and not Catalog.stock().scope(each.api_version, each.kind)
        if is_custom and is_judged(each) and not isinstance(each, MadeObject):
            users[each.owner, each.group].append(each)
    if not users or any("crd" in each.id.lower() for each in blind_spots_of(cluster).unseen):
        return
    providers, owners = _providers(cluster), {each.id: each for each in cluster.kustomizations}
    for (owner, group), resources in users.items():
        charts = _CHARTS.get(group) or (group.partition(".")[0],)
        names = [f"{chart}{suffix}" for chart in charts for suffix in ("", "-crd", "-crds")]
        for resource in {each.kind: each for each in reversed(resources)}.values():
            found = providers.get(f"{resource.kind}.{group}") or [
                each for name in names for each in providers.get(name, ())
            ]
            is_whole = not resource.built.unseen and not resource.built.faults
            if found and is_whole and all(_is_held_up(each, owner, owners) for each in found):
                yield Blockage(resource, found[0])
                break


def _providers(cluster: Cluster) -> dict[str, list[Object]]:
    """By `Kind.group`; and by their chart, the HelmReleases that were not rendered."""
    providers = defaultdict(list)
    rendered = {each.declaration: each for each in cluster.releases if each.objects is not None}
    for each in cluster.objects:
        if each.kind == "CustomResourceDefinition":
            providers[_kind_of(each.data)].append(each)
        elif (release := rendered.get(each)) and release.is_for_this_cluster:
            for crd in release.crds + release.first_crds:
                providers[_kind_of(crd)].append(each)
        elif is_release(each) and value_at(each.data, "spec", "install", "crds") != "Skip":
            source = Reference.read(value_at(each.data, "spec", "chartRef"), each.namespace)
            providers[chart_of(each, census_of(cluster).rendered(source))].append(each)
    return providers


def _kind_of(crd: Data) -> str:
    return f"{text_at(crd, 'spec', 'names', 'kind')}.{text_at(crd, 'spec', 'group')}"


def _is_held_up(provider: Object, blocked: Kustomization, owners: dict[str, Kustomization]) -> bool:
    if isinstance(provider, MadeObject):  # its maker applies it, not its owner
        return False
    if provider.owner is blocked:
        return is_release(provider)
    seen, waiting = set(), [provider.owner]
    while waiting and blocked not in seen:
        if (current := waiting.pop()) not in seen:
            seen.add(current)
            waiting += [owners[each] for each in dependencies_of(current) if each in owners]
            waiting += current.lineage()
    return blocked in seen
