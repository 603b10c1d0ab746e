"""A value has no effect, and the chart has one that is spelt nearly the same or stands one level away.

Charts take many values that their defaults do not list, so it is reported only if the chart renders just the same with
the value left out and with it altered. The fix corrects the spelling, or moves the value.

Bad:

    # charts/web/Chart.yaml
    apiVersion: v2
    name: web
    version: 1.0.0

    # charts/web/values.yaml
    greeting: hello

    # charts/web/templates/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: web
    data:
      greeting: {{ .Values.greeting }}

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
        greting: welcome  # <- warning, fixable

Good:

    @@ apps/web.yaml
    -    greting: welcome
    +    greeting: welcome
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bot.core.fixes.fix import Fix
from bot.core.fixes.shared_edits import moved_into
from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import VALUES, Release, UnusedValue
from bot.core.message import msg
from bot.core.rules.charts.locate_value import ReleaseLocator
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.source.values import dotted


def check(release: Release, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    locator = ReleaseLocator(release, fleet, base)
    for unused in release.unused:
        name, meant = dotted(unused.path), dotted(unused.meant)
        finding = locator.finding(
            msg("the value {} of {} has no effect", name, release.declaration.title),
            f"{release.declaration.name}/{name}",
            consequence=Consequence.MISTAKE,
            notes=(msg("{} has {}", locator.chart, meant),),
            help=msg("write {}, or remove it", meant),
            fixes=partial(_fixes, unused, locator),
        )
        yield locator.placed(finding, (*VALUES, *unused.path), had_it=partial(_has, unused), is_about_key=True)


def _has(unused: UnusedValue, release: Release) -> bool:
    return release.objects is None or any(each.path == unused.path for each in release.unused)


def _fixes(unused: UnusedValue, locator: ReleaseLocator) -> tuple[Fix, ...]:
    path, parent = unused.path, unused.meant[:-1]
    if parent == path[:-1]:
        return locator.renaming_fix(path, str(unused.meant[-1]))
    entry = locator.place((*VALUES, *path), is_about_key=True)
    if not (entry and entry.key and entry.key.text == path[-1] and entry.parent):
        return ()
    if len(parent) < len(path):
        target, new_key = entry.parent.parent, None
    elif target := entry.parent.child(parent[-1]):
        new_key = None
    else:
        target, new_key = entry.parent, parent[-1]
    edits = moved_into([entry], target, new_key) if target else []
    return locator.fix(msg("move it to {}", dotted(unused.meant)), *edits)


RULE = Rule("unused-value", msg("Helm accepts any value, whether the chart reads it or not."), release=check)
