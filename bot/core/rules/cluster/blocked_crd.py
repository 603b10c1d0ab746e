"""A custom resource keeps its own CRD from being installed.

Flux applies nothing of a Kustomization until the API server knows every kind in it. A CRD in the same Kustomization is
applied first, but one that comes from a HelmRelease beside the resource, from a child Kustomization or from one that
depends on this one, never arrives. It is a warning, since a cluster that has the CRD already is not affected. A chart
is taken to install the API group that bears its name. A cluster in which many are blocked must get its CRDs before
Flux starts, so there only one that a change adds is reported.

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

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import msg
from bot.core.model.change import ClusterChange
from bot.core.rules.cluster.support.definitions import Blockage, blockages
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule

_MOST_BY_MISTAKE = 2


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    found = blockages(cluster)
    if not _is_habit(found):
        yield from (_finding(each, fleet) for each in found if not _is_bootstrapped(each, cluster, fleet))


def check_change(change: ClusterChange) -> Iterator[Finding]:
    cluster, fleet = change.after.cluster, change.after.fleet
    found = blockages(cluster)
    for each in found if _is_habit(found) else ():
        if not any(map(change.earlier, each)) and not _is_bootstrapped(each, cluster, fleet):
            yield _finding(each, fleet)


def _is_habit(found: list[Blockage]) -> bool:
    """So many are blocked that the cluster must get its CRDs in another way."""
    return len({each.provider for each in found}) > _MOST_BY_MISTAKE


def _is_bootstrapped(blockage: Blockage, cluster: Cluster, fleet: Fleet) -> bool:
    """Something that runs before Flux names the provider."""
    return any(
        path not in cluster.files and blockage.provider.name in file.text.chars
        for path, file in fleet.tree.files.items()
        if "helmfile" in path or "bootstrap" in path or path.endswith(".tf")
    )


def _finding(blockage: Blockage, fleet: Fleet) -> Finding:
    resource, provider = blockage
    place = msg("the same Kustomization")
    if provider.owner is not resource.owner:
        place = msg("Kustomization {}, which comes after {}", provider.owner.id, resource.owner.id)
    return Finding(
        Consequence.MISTAKE,
        msg("{} blocks {}, which brings its kind", resource.title, provider.title),
        at_field(resource, ("kind",), fleet),
        resource.owner,
        resource.owner.id,
        resource.group,
        flux_says=f'{resource.reference} dry-run failed: no matches for kind "{resource.kind}" '
        f'in version "{resource.api_version}"',
        notes=(msg("that is applied by {}, so it fails wherever the CRD is not installed yet", place),),
        help=msg("move the custom resources to a Kustomization that depends on the one that installs the CRD"),
    )


RULE = Rule(
    "blocked-crd",
    msg("One unknown kind keeps Flux from applying the rest of a Kustomization."),
    cluster=check,
    change=check_change,
)
