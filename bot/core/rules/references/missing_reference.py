"""A Flux object refers to a source, a dependency, a ConfigMap or a Secret that the cluster will not have.

It covers `sourceRef`, `chartRef`, `dependsOn`, `valuesFrom` and its key, `substituteFrom`, `secretRef`, and the
references of image and notification objects, also where a chart renders them. What bootstrap, a chart, a ResourceSet,
an ArtifactGenerator, an ExternalSecret, a SealedSecret, a Certificate or a reflector makes counts as present.

An object may also be made outside Git, so its absence is an error only with evidence: it stands in another namespace,
under a near spelling, under a kind easily confused with it, under a name that kustomize changed, or in an unlisted
file; or the change removes it. It is a warning where the evidence is weak, or where a part that preflux could not see
is aimed at that namespace. With no evidence, only a source or a dependency is reported, as a warning, and only if
nothing unseen may hold it. Variables that only the Kustomization which reads them applies are a warning too.

Bad:

    # apps/charts.yaml
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: HelmRepository
    metadata: {name: charts, namespace: flux-system}
    spec: {interval: 1h, url: "https://charts.example.com"}

    # apps/release.yaml
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: web, namespace: default}
    spec:
      interval: 1h
      chart:
        spec:
          chart: web
          sourceRef: {kind: HelmRepository, name: charts}  # <- error, fixable

Good:

    @@ apps/release.yaml
    -      sourceRef: {kind: HelmRepository, name: charts}
    +      sourceRef: {kind: HelmRepository, name: charts, namespace: flux-system}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import msg
from bot.core.rules.finding import Finding
from bot.core.rules.references.support.dangling import absent_targets, removed_targets
from bot.core.rules.references.support.data_refs import late_variables, missing_keys
from bot.core.rules.references.support.refs import refs_of
from bot.core.rules.rule import Rule


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    yield from absent_targets(refs_of(cluster).dangling, cluster, fleet)
    yield from missing_keys(cluster, fleet)
    yield from late_variables(cluster, fleet)


RULE = Rule(
    "missing-reference",
    msg("Flux applies an object whose reference leads nowhere, and it then waits for ever."),
    cluster=check,
    change=lambda change: removed_targets(refs_of(change.after.cluster).dangling, change),
)
