"""Helm cannot render a HelmRelease's chart with its values, so nothing is installed or upgraded.

A template fails, its output is no YAML, the chart needs another Kubernetes than the stated one, or a post-renderer's
patch does not apply. Flux also reads every chart's output with kustomize, which refuses what `helm template` accepts:
an object that is rendered twice, a key that is repeated or is a number, and a document with no kind or no name. From
Flux 2.9 that holds for hooks and tests too, so one with `generateName` fails.

The finding stands at the value without which the chart renders; else in the template, if the chart is in this
repository; else at the version. It is a warning where the template looks at the live cluster. A chart that fails only
for want of values that are not in Git, on a first install, or without some API, is no finding.

Charts are rendered with Helm 4.2. Flux before 2.9 has an older Helm, so there a fault that a null causes is a warning.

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
      image: {{ .Values.image.name }}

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
        image: nginx  # <- error

Good:

    @@ apps/web.yaml
    -    image: nginx
    +    image: {name: nginx}
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import POST_RENDER_FAILS, VALUES, Release, RenderFailure
from bot.core.message import Message, msg
from bot.core.rules.charts.locate_value import ReleaseLocator
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.source.text import Span
from bot.core.source.tree import clamp
from bot.core.source.values import dotted

_PLACE = re.compile(rf"^(?:(?:execution|parse) error at \(.*?:\d+\)|{POST_RENDER_FAILS}\S+:\d+): ")
_REFUSED = {
    "already registered id": msg("one object twice"),
    "already defined": msg("one key twice"),
    "unsupported type": msg("a key that is not a string"),
    "missing metadata.name": msg("an object with no name"),
    "missing": msg("a document with no kind"),
}


def check(release: Release, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    locator = ReleaseLocator(release, fleet, base)
    for failure in (each for each in release.faults if isinstance(each, RenderFailure)):
        message, label = _message(failure, locator), _PLACE.sub("", failure.said.split("\n")[-1].strip())[:200]
        finding = locator.finding(message, release.declaration.name, failure.doubt, flux_says=failure.said)
        finding = replace(finding, label=msg("{}", label), help=_advice(failure))
        finding = locator.placed(finding, failure.cause, _fails)
        if (file := locator.own(release.files.get(failure.file))) and file.text.encoding != "utf-8":
            finding = replace(finding, help=msg("{} is in UTF-16: save it as UTF-8", file.path))
        elif "nil pointer" in failure.said and _lost_defaults(release):
            remedy = msg("{} take the place of the chart's {}, so list that too", "valuesFiles", "values.yaml")
            finding = replace(finding, help=remedy)
        yield replace(finding, place=span, removed=None) if (span := _in_template(failure, locator)) else finding


def _message(failure: RenderFailure, locator: ReleaseLocator) -> Message:
    title, cause = locator.release.declaration.title, failure.cause
    if failure.file and failure.said.startswith(POST_RENDER_FAILS):
        what = next(what for said, what in _REFUSED.items() if said in _PLACE.sub("", failure.said))
        given = msg("the value {} of {}", dotted(cause[2:]), title) if cause else title
        return msg("{} renders {} for {}, and Flux refuses that", locator.chart, what, given)
    if cause and cause[:2] == VALUES:
        return msg("{} does not render with the value {} of {}", locator.chart, dotted(cause[2:]), title)
    if cause:
        return msg("a post-renderer of {} does not apply to {}", title, locator.chart)
    return msg("{} does not render for {}", locator.chart, title)


def _advice(failure: RenderFailure) -> Message:
    if failure.cause and failure.cause[:2] == VALUES:
        return msg("compare {} with the chart's {}, and correct or remove it", dotted(failure.cause[2:]), "values.yaml")
    if failure.cause:
        return msg("make the patch fit what the chart renders, or remove it from {}", "postRenderers")
    if failure.file and failure.said.startswith(POST_RENDER_FAILS):
        return msg("correct {} in the chart, or take another version of it", failure.file)
    return msg("set or correct what Helm's error names, in the values or in the chart's template")


def _in_template(failure: RenderFailure, locator: ReleaseLocator) -> Span | None:
    """If the change edits that file; or if nothing else is known, and the values are not what it edits."""
    if (file := locator.own(locator.release.files.get(failure.file))) is None:
        return None
    earlier = locator.earlier
    is_edited = earlier and file.blob.digest not in {each.blob.digest for each in earlier.files.values()}
    if not is_edited and (failure.cause or (earlier and earlier.values.data != locator.release.values.data)):
        return None
    line = max(min(failure.line, len(file.text.lines)), 1)
    return Span(file.path, file.text.start_of(line), file.text.end_of(line))


def _lost_defaults(release: Release) -> bool:
    listed = [clamp(path) for _, path in release.wanted.values_files]
    return bool(listed) and {"values.yaml", clamp(f"{release.chart}/values.yaml")}.isdisjoint(listed)


def _fails(release: Release) -> bool | None:
    if any(isinstance(each, RenderFailure) for each in release.faults):
        return True
    return None if release.objects is None else False


RULE = Rule("chart-failed", msg("Helm installs or upgrades nothing unless the whole chart renders."), release=check)
