"""A custom resource is applied before the CRD that defines its kind, and its failure keeps that CRD from arriving.

Flux applies nothing of a Kustomization until the API server knows every kind in it. A CRD in the same Kustomization is
applied first, but one that comes from a HelmRelease beside the resource, from a child Kustomization or from one that
depends on this one, never arrives. It is a warning, since a cluster that has the CRD already is not affected. A chart
that was not rendered is assumed to install the API group that bears its name. A cluster with many blocked CRDs must be
getting them before Flux starts, so there only a case that a change adds is reported.

Bad:

    # apps/issuer.yaml
    apiVersion: cert-manager.io/v1
    kind: ClusterIssuer  # <- warning
    metadata: {name: self-signed}
    spec: {selfSigned: {}}

    # apps/release.yaml
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: OCIRepository
    metadata: {name: cert-manager, namespace: default}
    spec: {interval: 1h, url: "oci://registry.example.com/charts/cert-manager"}
    ---
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: cert-manager, namespace: default}
    spec:
      interval: 1h
      chartRef: {kind: OCIRepository, name: cert-manager}

Good:

    # apps/kustomization.yaml
    resources:
      - release.yaml

    # apps/issuer.yaml
    # Moved to issuers/issuer.yaml.

    # issuers/issuer.yaml
    apiVersion: cert-manager.io/v1
    kind: ClusterIssuer
    metadata: {name: self-signed}
    spec: {selfSigned: {}}

    # clusters/prod/issuers.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: issuers, namespace: flux-system}
    spec:
      interval: 10m
      path: ./issuers
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
      dependsOn:
        - name: apps
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import FLUX_HELM, is_helm_release
from bot.core.flux.objects import FLUX_SOURCES, Kustomization, MadeObject, Object, Reference
from bot.core.kube.schemas.stock import is_shipped
from bot.core.memo import grouped, once_for_each
from bot.core.message import msg
from bot.core.model.change import ClusterChange
from bot.core.model.flux_objects import chart_of, comes_after, is_flux_group
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import Data, text_at, value_at

_MOST_BY_MISTAKE = 2
# The charts whose name is not the first word of their API group.
_CHARTS = {
    "monitoring.coreos.com": ("kube-prometheus-stack", "prometheus-operator"),
    "postgresql.cnpg.io": ("cloudnative-pg",),
    "ceph.rook.io": ("rook-ceph",),
    "bitnami.com": ("sealed-secrets",),
    "kafka.strimzi.io": ("strimzi-kafka-operator",),
    "grafana.integreatly.org": ("grafana-operator",),
    "traefik.containo.us": ("traefik",),
    "gateway.networking.k8s.io": ("gateway-api",),
}


class Blockage(NamedTuple):
    resource: Object
    provider: Object
    """The CRD, or the HelmRelease that installs it."""


def check(cluster: Cluster, fleet: Fleet, change: ClusterChange | None = None) -> Iterator[Finding]:
    found = _blockages(cluster) if not change or not all(map(change.earlier, change.altered)) else []
    # If many CRDs are blocked, the cluster must be getting them in another way. Then report only what a change adds.
    if len({each.provider for each in found}) > _MOST_BY_MISTAKE:
        found = [each for each in found if change and not any(map(change.earlier, each))]
    elif change:
        return
    # An unseen part with "crd" in its name may install any CRD in time. `_providers` already covers unseen charts.
    if found and not any("crd" in each.id.lower() and not each.is_chart for each in inventory_of(cluster).unseen.parts):
        yield from (_finding(each, fleet) for each in found if not _is_bootstrapped(each, cluster, fleet))


def _is_bootstrapped(blockage: Blockage, cluster: Cluster, fleet: Fleet) -> bool:
    """Something that runs before Flux names the provider."""
    return any(
        path not in cluster.files and blockage.provider.name in file.text.chars
        for path, file in fleet.tree.files.items()
        if "helmfile" in path or "bootstrap" in path or path.endswith(".tf")
    )


def _finding(blockage: Blockage, fleet: Fleet) -> Finding:
    resource, provider = blockage
    place, after = msg("the same Flux Kustomization"), provider.owner.name
    if provider.owner is not resource.owner:
        place = msg("Kustomization {}, which comes after {}", provider.owner.id, resource.owner.id)
    return Finding(
        Consequence.MISTAKE,
        msg("{} is applied before {} can install its CRD", resource.title, provider.title),
        at_field(resource, ("kind",), fleet),
        resource.owner,
        resource.owner.id,
        resource.group,
        flux_says=f'{resource.reference} dry-run failed: no matches for kind "{resource.kind}" '
        f'in version "{resource.api_version}"',
        outcome=msg("unless the CRD is installed already, Flux will fail to apply Kustomization {}", resource.owner.id),
        notes=(msg("{} is applied by {}, so it never arrives", provider.title, place),),
        help=msg("move {} to a Flux Kustomization of its own, with {} naming {}", resource.title, "dependsOn", after),
    )


@once_for_each
def _blockages(cluster: Cluster) -> list[Blockage]:
    """At most one for each Kustomization and API group."""
    custom = (each for each in cluster.objects if _needs_crd(each.api_version, each.kind))
    applied = (each for each in custom if is_applied_here(each) and not isinstance(each, MadeObject))
    users = grouped(applied, lambda each: (each.owner, each.group))
    if not users:
        return []
    blockages = []
    providers, owners = _providers(cluster), {each.id: each for each in cluster.kustomizations}
    for (owner, group), resources in users.items():
        charts = _CHARTS.get(group) or (group.partition(".")[0],)
        names = [f"{chart}{suffix}" for chart in charts for suffix in ("", "-crd", "-crds")]
        for resource in {each.kind: each for each in reversed(resources)}.values():
            by_chart = [each for name in names for each in providers.get(name, ())]
            found = providers.get(f"{resource.kind}.{group}") or by_chart
            is_whole = not resource.built.unseen and not resource.built.faults
            if found and is_whole and all(_is_held_up(each, owner, owners) for each in found):
                blockages.append(Blockage(resource, found[0]))
                break
    return blockages


@lru_cache(maxsize=1024)
def _needs_crd(api_version: str, kind: str) -> bool:
    group = api_version.rpartition("/")[0]
    return "." in group and not is_flux_group(group) and not is_shipped(group, kind)


def _providers(cluster: Cluster) -> dict[str, list[Object]]:
    """What installs each CRD, by `Kind.group`. A HelmRelease that was not rendered is under its chart's name."""
    providers, inventory = defaultdict(list), inventory_of(cluster)
    rendered = {each.declaration: each for each in cluster.releases if each.objects is not None}
    for each in cluster.objects:
        if each.kind == "CustomResourceDefinition":
            providers[_kind_of(each.data)].append(each)
    for each in inventory.of_kind(FLUX_HELM, "HelmRelease"):
        if (release := rendered.get(each)) and release.is_for_this_cluster:
            skips = value_at(each.data, "spec", "install", "crds") == "Skip"
            for crd in release.crds + (() if skips else release.first_crds):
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
        return is_helm_release(provider)  # Flux applies a CRD before the rest, but does not wait for a chart
    return comes_after(provider.owner, blocked, owners)


RULE = Rule(
    "blocked-crd",
    msg("One unknown kind keeps Flux from applying the rest of a Kustomization."),
    cluster=check,
    change=lambda change: check(change.after.cluster, change.after.fleet, change),
)
