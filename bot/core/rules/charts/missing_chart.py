"""A HelmRelease asks for a chart, version, dependency or values file that its source does not have.

It takes a certain answer: a host that is down, private or not allowed is listed as not checked, and so is a source with
credentials, to which the host may show more. It is a warning if the source is suspended, or if this repository
holds such a version, which the merge may publish. The fix writes the nearest name or version that exists.

Flux also fails where helm does not:

- `valuesFiles` of a chart in Git start at the repository's root, and the chart must have a `values.yaml`.
- A dependency's `repository` must be a URL, and no alias such as `@stable`.
- A dependency at `file://` must be in the range that `Chart.lock`, or else `Chart.yaml`, asks for.
- An OCIRepository's tag, if it is a version, must be the version of the chart in it.
- An index may give a chart's address as `oci://`, as Bitnami's does.

Bad:

    # charts/web/Chart.yaml
    apiVersion: v2
    name: web
    version: 1.0.0

    # apps/web.yaml
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: web, namespace: default}
    spec:
      interval: 10m
      chart:
        spec:
          chart: charts/wbe  # <- error, fixable
          sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}

Good:

    @@ apps/web.yaml
    -      chart: charts/wbe
    +      chart: charts/web
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.fixes.fix import Fix
from bot.core.fixes.shared_edits import rewrite
from bot.core.flux.artifact.absence import AbsentRevision
from bot.core.flux.artifact.source_spec import without_credentials
from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import MissingChart, Release, Setting, inline_source
from bot.core.flux.objects import Object
from bot.core.message import Message, listing, msg
from bot.core.rules.charts.locate_value import ReleaseLocator
from bot.core.rules.finding import Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.source.location import Location
from bot.core.source.scalars import as_text
from bot.core.source.tree import clamp
from bot.core.suggest import is_one_edit_apart, nearest

_VERSION = re.compile(r"v?(\d+\.\d+)(\.\d+)?")
_MOST_FIXES = 2
_PUBLISH = msg("name a chart and a version that the source has, or publish this one first")
_COMMIT = msg("commit it to the source if it was left out, or correct the name")


def check(release: Release, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    locator = ReleaseLocator(release, fleet, base)
    for missing in (each for each in release.faults if isinstance(each, MissingChart)):
        holder = missing.place.holder if isinstance(missing.place, Setting) else None
        if not (holder and _lacks_revision(holder, fleet)):
            yield _finding(missing, holder, locator)


def _finding(missing: MissingChart, holder: Object | None, locator: ReleaseLocator) -> Finding:
    declaration = locator.release.declaration
    unpublished = None if missing.moved_to else _unpublished(missing, locator.fleet)
    near = [] if unpublished else _near(missing, locator.release.chart)
    shown = near or (missing.offered if _VERSION.search(missing.written) else ())

    def place() -> Location | None:
        return locator.fleet.locate.field(*missing.place) if isinstance(missing.place, Setting) else missing.place

    def fixes(meant: str) -> tuple[Fix, ...]:
        return locator.fix(msg("write {}", meant), rewrite(place(), missing.written, meant), holder=holder)

    finding = replace(
        locator.finding(missing.reason, missing.written, unpublished),
        place=lambda: span_of(place(), declaration),
        flux_says=missing.said,
        help=missing.help or (_PUBLISH if missing.asked else _COMMIT),
        notes=(msg("the source has {}", listing(shown, 3)),) if shown else (),
        fixes=(lambda: tuple(fix for meant in near[:_MOST_FIXES] for fix in fixes(meant))) if near else (),
        suspended_by=tuple(filter(None, (holder, inline_source(declaration)))),
    )
    if not missing.moved_to:
        return finding
    remedy = msg("take the chart from the OCI repository {}", without_credentials(missing.moved_to))
    return replace(finding, help=remedy, flux_says='unsupported protocol scheme "oci"')


def _lacks_revision(source: Object, fleet: Fleet) -> bool:
    """A Kustomization builds from the same source, so `missing-revision` reports it for both."""
    faults = (each.fault for each in fleet.cluster_of(source.owner).failures)
    return any(isinstance(fault, AbsentRevision) and fault.object is source for fault in faults)


def _unpublished(missing: MissingChart, fleet: Fleet) -> Message | None:
    """A chart that is kept here and fetched from a registry is usually published by the merge."""
    # Slow to import, and most runs miss no chart.
    from bot.core.flux.helm.chart.prepared import data_in
    from bot.core.remote.versions import satisfies

    if missing.asked is None:
        return None
    name, wanted = missing.asked
    for path in (path for path in fleet.tree.files if f"/{path}".endswith("/Chart.yaml")):
        chart = data_in(fleet.tree, path)
        version = as_text(chart.get("version", ""))
        if chart.get("name") == name and (version == wanted or satisfies(version, wanted or "*")):
            return msg("{} has that version, so it may be published once this is merged", path)
    return None


def _near(missing: MissingChart, chart: str) -> list[str]:
    """The same version with or without a `v`, then the newest of its series, then those one keystroke away."""
    written, offered = missing.written, missing.offered
    # A path may start in the wrong directory: the chart's, where Flux starts at the source's root, or the reverse.
    if (inside := clamp(f"{chart}/{written}")) in offered:
        return [inside]
    if len(same := [it for it in offered if it.endswith(f"/{written}") or written.endswith(f"/{it}")]) == 1:
        return same
    if not (version := _VERSION.fullmatch(written)):
        return [] if _VERSION.search(written) else nearest(written, offered)
    released = [found for found in map(_VERSION.fullmatch, offered) if found]
    near = [each[0] for each in released if each.groups() == version.groups()]
    near += [each[0] for each in released if each[1] == version[1]][:1]
    return list(dict.fromkeys(near + [each[0] for each in released if is_one_edit_apart(written, each[0])]))


RULE = Rule("missing-chart", msg("A HelmRelease whose chart cannot be fetched never becomes ready."), release=check)
