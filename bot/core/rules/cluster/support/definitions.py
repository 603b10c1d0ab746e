"""Where the CRD of each custom resource comes from, and whether that has to wait for the resource."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from bot.core.flux.fleet import Cluster
from bot.core.flux.helm.release import FLUX_HELM
from bot.core.flux.objects import FLUX_SOURCES, Kustomization, MadeObject, Object, Reference
from bot.core.kube.schemas.catalog import Catalog
from bot.core.memo import once_for_each
from bot.core.model.flux_objects import chart_of, dependencies_of, is_flux_group, is_release
from bot.core.model.inventory import inventory_of, is_applied_here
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


@once_for_each
def blockages(cluster: Cluster) -> list[Blockage]:
    """At most one for each Kustomization and API group."""
    return list(_blockages(cluster))


def _blockages(cluster: Cluster) -> Iterator[Blockage]:
    users: dict[tuple[Kustomization, str], list[Object]] = defaultdict(list)
    for each in cluster.objects:
        if "." not in each.group or is_flux_group(each.group) or isinstance(each, MadeObject):
            continue
        if not Catalog.stock().scope(each.api_version, each.kind) and is_applied_here(each):
            users[each.owner, each.group].append(each)
    # An unseen part with "crd" in its name may bring any of them in time. `_providers` weighs the charts.
    unseen = inventory_of(cluster).unseen.parts if users else []
    if not users or any("crd" in each.id.lower() and not each.is_chart for each in unseen):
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
    providers, inventory = defaultdict(list), inventory_of(cluster)
    rendered = {each.declaration: each for each in cluster.releases if each.objects is not None}
    for each in cluster.objects:
        if each.kind == "CustomResourceDefinition":
            providers[_kind_of(each.data)].append(each)
    for each in inventory.of_kind(FLUX_HELM, "HelmRelease"):
        if (release := rendered.get(each)) and release.is_for_this_cluster:
            for crd in release.crds + release.first_crds:
                providers[_kind_of(crd)].append(each)
        elif value_at(each.data, "spec", "install", "crds") != "Skip":
            named = Reference.read(value_at(each.data, "spec", "chartRef"), each.namespace)
            providers[chart_of(each, inventory.get(inventory.key_for(FLUX_SOURCES, *named)))].append(each)
    return providers


def _kind_of(crd: Data) -> str:
    return f"{text_at(crd, 'spec', 'names', 'kind')}.{text_at(crd, 'spec', 'group')}"


def _is_held_up(provider: Object, blocked: Kustomization, owners: dict[str, Kustomization]) -> bool:
    """Whether the provider is installed only after the blocked Kustomization has applied its objects."""
    if isinstance(provider, MadeObject):  # its maker applies it, not its owner
        return False
    if provider.owner is blocked:
        return is_release(provider)  # Flux applies a CRD before the rest, but does not wait for a chart
    seen, waiting = set(), [provider.owner]
    while waiting and blocked not in seen:
        if (current := waiting.pop()) not in seen:
            seen.add(current)
            waiting += [owners[each] for each in dependencies_of(current) if each in owners]
            waiting += current.lineage()
    return blocked in seen
