"""Two HelmReleases manage the same Helm release or the same HelmChart, so they overwrite each other.

Helm knows a release by its name and the namespace in which it is stored. That is `storageNamespace`, or else the
HelmRelease's own, and never `targetNamespace`. Each HelmRelease then upgrades the other's release to its own chart,
which deletes the other's objects. This is from helm-controller's source.

A release's HelmChart is named `<namespace>-<name>`, and stands beside its source. So `a-b/c` and `a/b-c` share one, and
each may be given the other's chart.

Bad:

    # apps/releases.yaml
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: login, namespace: default}
    spec:
      interval: 1h
      chartRef: {kind: OCIRepository, name: web}
    ---
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: wiki, namespace: default}
    spec:
      interval: 1h
      chartRef: {kind: OCIRepository, name: web}
      releaseName: login  # <- warning

    # apps/chart.yaml
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: OCIRepository
    metadata: {name: web, namespace: default}
    spec: {interval: 1h, url: "oci://registry.example.com/charts/web"}

Good:

    @@ apps/releases.yaml
    -  releaseName: login
    +  releaseName: wiki
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import FLUX_HELM
from bot.core.flux.objects import Object, shown
from bot.core.message import msg
from bot.core.model.inventory import inventory_of
from bot.core.rules.conflicts.claims import Claim, conflict, full_title, rival_claims, stored_release
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.source.values import mapping_at, text_at, value_at


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    releases = inventory_of(cluster).of_kind(FLUX_HELM, "HelmRelease")
    for first, late in rival_claims(releases, _claims, cluster, fleet, base):
        release, stored = late.by, stored_release(late.by)
        assert stored
        message = msg("{} and {} are both the Helm release {}", release.title, full_title(first.by), stored.name)
        note, outcome = msg("both are stored in {}", stored.namespace), msg("each will delete the other's objects")
        advice = msg("give one of them another {} or {}", "releaseName", "storageNamespace")
        yield replace(conflict(first, late, message, "", fleet).noted(note), outcome=outcome, help=advice)
    for first, late in rival_claims(releases, _chart_claims, cluster, fleet, base):
        name = f"{late.by.namespace}-{late.by.name}"
        message = msg("{} and {} both make the HelmChart {}", late.by.title, full_title(first.by), name)
        outcome = msg("each may be given the other's chart")
        yield replace(conflict(first, late, message, "chart", fleet), outcome=outcome, help=msg("rename one of them"))


def _chart_claims(release: Object) -> Iterator[Claim]:
    if source := mapping_at(spec := mapping_at(release.data, "spec", "chart", "spec"), "sourceRef"):
        beside = shown(source, "namespace") or release.namespace
        yield Claim(release, ("metadata", "name"), (beside, f"{release.namespace}-{release.name}"), str(spec))


def _claims(release: Object) -> Iterator[Claim]:
    # To rename a HelmRelease without a new install, people suspend the old one.
    if (stored := stored_release(release)) and not value_at(release.data, "spec", "suspend"):
        is_stated = text_at(release.data, "spec", "releaseName")
        yield Claim(release, ("spec", "releaseName") if is_stated else ("metadata", "name"), stored)


RULE = Rule("duplicate-release", msg("Helm keeps one history for each name in a namespace."), cluster_with_base=check)
