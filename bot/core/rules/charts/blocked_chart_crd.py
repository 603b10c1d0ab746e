"""A Helm chart renders a custom resource together with its CRD, so its first install fails.

Helm looks up every kind before it applies anything, so the CRD is never created. It is a warning, since a cluster that
has the CRD already is not affected. Nothing is reported if something else in the cluster brings the CRD, if the
resource is a hook, or if its template asks what the cluster serves.

Bad:

    # charts/web/Chart.yaml
    apiVersion: v2
    name: web
    version: 1.0.0

    # charts/web/templates/crd.yaml
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: scrapes.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Scrape, plural: scrapes}
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]

    # charts/web/templates/scrape.yaml
    {{- if .Values.scrape }}
    apiVersion: example.com/v1
    kind: Scrape
    metadata: {name: web}
    {{- end }}

    # apps/web.yaml
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: web, namespace: default}
    spec:
      interval: 10m
      chart:
        spec:
          chart: charts/web
          sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
      values:
        scrape: true  # <- warning

Good:

    @@ apps/web.yaml
    -    scrape: true
    +    scrape: false
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import VALUES, ChartObject, Release
from bot.core.message import msg
from bot.core.rules.charts.locate_value import ReleaseLocator
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.source.values import Data, Field, leaves, text_at, with_value

_CRD = "CustomResourceDefinition"
_MOST_SWITCHES = 6
"""Trying one takes a render."""


def check(release: Release, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    if not (blocked := _blocked(release)) or not release.is_for_this_cluster:
        return
    others = _defined_elsewhere(release, fleet.cluster_of(release.declaration.owner))
    if (resource := next((each for each in blocked if (each.group, each.kind) not in others), None)) is None:
        return
    locator, title = ReleaseLocator(release, fleet, base), release.declaration.title
    finding = locator.finding(
        msg("{} renders {} together with the CRD of that kind", title, resource.title),
        release.declaration.name,
        consequence=Consequence.MISTAKE,
        flux_says=f'unable to build kubernetes objects from release manifest: no matches for kind "{resource.kind}" '
        f'in version "{resource.api_version}"',
        outcome=msg("unless the CRD is installed already, {} will fail", title),
        notes=(msg("Helm looks up every kind before it creates anything, so it never gets to the CRD"),),
        help=msg("install the CRD from the chart's {} directory, or from a release that this one depends on", "crds/"),
    )
    switch = next(
        filter(partial(_turns_on, resource, release), islice(_switches(resource, release), _MOST_SWITCHES)), None
    )
    yield locator.placed(finding, switch and (*VALUES, *switch), lambda earlier: bool(_blocked(earlier)))


def _blocked(release: Release) -> list[ChartObject]:
    objects = [each for each in release.objects or () if not each.in_doubt and not each.asks_cluster]
    if not (kinds := {_kind_of(each.data) for each in objects if each.kind == _CRD}):
        return []
    return [each for each in objects if (each.group, each.kind) in kinds and not (each.is_hook or each.asks_for_apis)]


def _defined_elsewhere(release: Release, cluster: Cluster) -> set[tuple[str, str]]:
    """By Git, by another release, or by this one's `crds/`."""
    templated = [each.data for each in release.objects or () if each.kind == _CRD]
    crds = [each.data for each in cluster.objects if each.kind == _CRD]
    for each in cluster.releases:
        crds += (crd for crd in each.crds + each.first_crds if each is not release or not _is_among(crd, templated))
    return set(map(_kind_of, crds))


def _is_among(crd: Data, templated: list[Data]) -> bool:
    return any(crd.get("spec") is each.get("spec") for each in templated)


def _kind_of(crd: Data) -> tuple[str, str]:
    return text_at(crd, "spec", "group"), text_at(crd, "spec", "names", "kind")


def _switches(resource: ChartObject, release: Release) -> list[Field]:
    """The values that are true, with those first whose keys the resource's template has."""
    words = set(
        re.findall(r"\w+", release.prepared.templates.reached_from([resource.template]) if release.prepared else "")
    )
    found = [path for path, value in leaves(release.values.data) if value is True]
    return sorted(found, key=lambda path: sum(step not in words for step in path))


def _turns_on(resource: ChartObject, release: Release, path: Field) -> bool:
    other = release.with_values and release.with_values(with_value(release.values.data, path, False))
    return bool(other and other.objects is not None and all(each.id != resource.id for each in _blocked(other)))


RULE = Rule("blocked-chart-crd", msg("One unknown kind keeps Helm from applying the rest of a chart."), release=check)
