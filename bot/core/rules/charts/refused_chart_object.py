"""The API server refuses an object that a chart renders.

The checks are those for any manifest, under Helm's rules: an object with no namespace gets the release's, tests count
only where they are enabled, and an unknown field or a repeated list key is an error only under server-side apply. The
finding stands at the value that causes it, else at the version. What is not certain is a warning if a value causes it,
and otherwise left to the chart's authors.

Bad:

    # charts/web/Chart.yaml
    apiVersion: v2
    name: web
    version: 1.0.0

    # charts/web/templates/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: web
    data:
      workers: {{ .Values.workers }}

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
        workers: 4

Good:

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
        workers: four
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import VALUES, ChartObject, Release
from bot.core.message import msg
from bot.core.rules.charts.support.locate_value import Blame
from bot.core.rules.charts.support.objections import Objection, objections_to
from bot.core.rules.finding import Finding, Fix
from bot.core.rules.rule import Rule
from bot.core.source.values import Field

_MOST_TRACED = 20


def check(release: Release, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    blame = Blame(release, fleet, base)
    is_new = base is not None and blame.earlier is None and any(each.name == release.key[0] for each in base.affected)
    found = sorted(objections_to(release, fleet, is_new=is_new), key=lambda each: each.doubt is not None)
    causes: set[Field] = set()
    for objection in found[:_MOST_TRACED]:
        cause = objection.rendered.trace(objection.field)
        is_noise = objection.doubt and not objection.is_worth_a_warning
        if cause in causes or (cause is None and (is_noise or _may_differ(objection.rendered, release))):
            continue
        causes.update(filter(None, [cause]))
        message = msg("{} renders {}, {}", release.declaration.title, objection.rendered.title, objection.clause)
        finding = blame.finding(message.masked(release.values.masked), objection.key, objection.doubt or release.doubt)
        finding = replace(
            finding,
            flux_says=release.values.masked(objection.flux_says),
            notes=(*finding.notes, msg("it comes from {} of {}", objection.rendered.template, blame.chart)),
            fixes=_fixes(objection, cause, blame),
        )
        had_it = partial(_has, objection.key, base)
        yield blame.placed(finding, cause, had_it=had_it, is_about_key=objection.is_about_key)


def _may_differ(rendered: ChartObject, release: Release) -> bool:
    """A template may have made anything of an unknown value, or of what it did not find in the cluster."""
    return rendered.asks_cluster or bool(release.values.unknowns)


def _fixes(objection: Objection, cause: Field | None, blame: Blame) -> tuple[Fix, ...]:
    if not cause or cause[:2] != VALUES:
        return ()
    return blame.quoting(cause[2:]) if objection.wants_text else blame.respelling(cause[2:], objection.meant)


def _has(key: str, base: Fleet | None, release: Release) -> bool | None:
    if base is None or not release.is_judged:
        return None
    return any(each.key == key for each in objections_to(release, base, is_new=False))


RULE = Rule(
    "refused-chart-object", msg("One object that the API server refuses fails the whole release."), release=check
)
