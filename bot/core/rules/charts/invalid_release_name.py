"""A HelmRelease has a `releaseName` that Helm refuses, so nothing is installed.

Helm takes lower-case letters, digits, `-` and `.`, with a letter or digit at each end and around each dot. This is
checked even if the chart cannot be fetched.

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
          chart: charts/web
          sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
      releaseName: web_app  # <- error, fixable

Good:

    @@ apps/web.yaml
    -  releaseName: web_app
    +  releaseName: web-app
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from bot.core.fixes.fix import Fix
from bot.core.fixes.shared_edits import rewrite
from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import Release
from bot.core.message import msg
from bot.core.rules.charts.locate_value import ReleaseLocator
from bot.core.rules.finding import Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import text_at

_FIELD = ("spec", "releaseName")
_PART = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"


def check(release: Release, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    declaration = release.declaration
    name = text_at(declaration.data, *_FIELD)
    # A variable that was not substituted has its own finding.
    if not name or "${" in name or declaration.in_doubt or not declaration.is_applied:
        return
    if all(re.fullmatch(_PART, part) for part in name.split(".")):
        return
    locator, meant = ReleaseLocator(release, fleet, base), re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")

    def fixes() -> tuple[Fix, ...]:
        return locator.fix(msg("write {}", meant), rewrite(fleet.locate.field(declaration, _FIELD), name, meant))

    yield locator.finding(
        msg("{} has the release name {}, which Helm refuses", declaration.title, name),
        declaration.name,
        place=at_field(declaration, _FIELD, fleet),
        flux_says=f'release name "{name}": invalid release name',
        help=msg("use only lower-case letters, digits and {}", "-"),
        fixes=fixes,
    )


RULE = Rule("invalid-release-name", msg("Helm installs nothing under a name that it refuses."), release=check)
