"""A change brings another version of a Helm chart, which no longer reads a value that you set.

Helm passes over a value that a chart no longer reads, so the setting is lost without a word. The value is reported if
it changed what the old chart renders, and the new chart renders just the same with it left out and with it altered.

The finding names the key that took its place, or the switch that it now needs, if rendering or the chart's own notes
bear that out. There is a fix only if the new chart then renders all that the value gave before. Values that only
restated the old chart's defaults share one finding.

A value that the chart reads beside `lookup`, or that preflux has no time left to try, is listed as not checked.
`NOTES.txt` and post-renderers are not part of the compared output.

Before:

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
      level: {{ .Values.logLevel }}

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
        logLevel: debug

Bad:

    @@ charts/web/Chart.yaml
    -version: 1.0.0
    +version: 2.0.0  # <- warning, fixable

    # charts/web/values.yaml
    log: {level: info}

    @@ charts/web/templates/settings.yaml
    -  level: {{ .Values.logLevel }}
    +  level: {{ .Values.log.level }}

Good:

    @@ apps/web.yaml
    -    logLevel: debug
    +    log:
    +      level: debug
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import VALUES, Release
from bot.core.message import listing, msg
from bot.core.rules.charts.idle_advice import advised, idle_but_valid, named
from bot.core.rules.charts.locate_value import ReleaseLocator
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import stable_field
from bot.core.source.values import dotted

_MOST_NAMED = 100


def check(release: Release, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    locator, declaration = ReleaseLocator(release, fleet, base), release.declaration
    for idle in (each for each in idle_but_valid(locator) if each.had_effect):
        verb = msg("have") if idle.paths[1:] else msg("has")
        finding = locator.finding(
            msg("{} of {} no longer {} any effect", named(idle), declaration.title, verb),
            f"{declaration.name}/{stable_field(release.values.data, idle.paths[0])}",
            consequence=Consequence.MISTAKE,
            outcome=msg("{} will run without this setting", declaration.title),
            help=msg("find what takes its place in {}, or remove it", locator.chart),
        )
        if idle.paths[3:]:
            finding = finding.noted(msg("they are {}", listing(map(dotted, idle.paths), _MOST_NAMED)))
        if idle.were_defaults:
            finding = finding.noted(msg("your value was also the old chart's default"))
        cause = (*VALUES, *idle.paths[0])
        yield locator.placed(advised(finding, idle, locator), cause, had_it=lambda _: False, is_about_key=True)
    if untried := locator.idle.untried:
        names = listing(map(dotted, untried))
        message = msg("some values of {} were not tried for having an effect: {}", declaration.title, names)
        yield locator.finding(message, f"{declaration.name}/untried", consequence=Consequence.UNCHECKED)
    if in_doubt := locator.idle.in_doubt:
        reason = msg("that depends on what is in the live cluster")
        names = listing(map(dotted, in_doubt))
        message = msg("{} of {} may no longer have any effect, but {}", names, declaration.title, reason)
        yield locator.finding(message, f"{declaration.name}/in-doubt", consequence=Consequence.UNCHECKED)


RULE = Rule("dropped-value", msg("Helm accepts any value, whether the chart still reads it or not."), release=check)
