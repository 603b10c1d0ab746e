"""A value of a HelmRelease has no effect: its chart renders the same objects whether the value is set or not.

Any value that a change writes or alters is tried, unless it restates a default. If a switch such as `ingress.enabled`
would give it an effect, the finding names that, and the fix sets it. A value that serves as a YAML anchor, or that
has an effect in another release or cluster, is left alone. So is one that the chart reads beside `lookup`.

An older value is reported only if the chart has one that is spelt nearly the same or stands one level away. The fix
corrects the spelling, or moves the value.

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

import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from bot.core.fixes.fix import Fix
from bot.core.fixes.shared_edits import moved_into
from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.idle_values import IdleValue
from bot.core.flux.helm.release import VALUES, Release, UnusedValue
from bot.core.message import msg
from bot.core.rules.charts.idle_advice import advised, idle_but_valid, named, overlaps
from bot.core.rules.charts.locate_value import ReleaseLocator
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import stable_field
from bot.core.source.location import Location
from bot.core.source.values import Field, dotted, has, is_within, value_at


def check(release: Release, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    locator = ReleaseLocator(release, fleet, base)
    idle = list(idle_but_valid(locator))
    dropped = [path for each in idle if each.had_effect for path in each.paths]
    for each in (each for each in idle if not each.had_effect):
        if paths := tuple(path for path in each.paths if _is_written_in_vain(path, locator)):
            yield _of_a_change(replace(each, paths=paths), locator)
    for unused in (each for each in release.unused if not any(overlaps(each.path, path) for path in dropped)):
        name, meant = dotted(unused.path), dotted(unused.meant)
        finding = locator.finding(
            msg("the value {} of {} has no effect", name, release.declaration.title),
            f"{release.declaration.name}/{name}",
            consequence=Consequence.MISTAKE,
            outcome=msg("{} will run without this setting", release.declaration.title),
            notes=(msg("{} has {}", locator.chart, meant),),
            help=msg("write {}, or remove it", meant),
            fixes=partial(_fixes, unused, locator),
        )
        yield locator.placed(finding, (*VALUES, *unused.path), had_it=partial(_has, unused), is_about_key=True)


def _of_a_change(idle: IdleValue, locator: ReleaseLocator) -> Finding:
    release, verb = locator.release, msg("have") if idle.paths[1:] else msg("has")
    place = locator.place((*VALUES, *idle.paths[0]), is_about_key=True)
    assert place
    finding = locator.finding(
        msg("{} of {} {} no effect", named(idle), release.declaration.title, verb),
        f"{release.declaration.name}/{stable_field(release.values.data, idle.paths[0])}",
        consequence=Consequence.MISTAKE,
        place=place.key_span,
        outcome=msg("{} will run without this setting", release.declaration.title),
        help=msg("look up the right key in the {} of {}, or remove it", "values.yaml", locator.chart),
        needs_all_clusters=True,
    )
    return advised(finding, idle, locator)


def _is_written_in_vain(path: Field, locator: ReleaseLocator) -> bool:
    """The change writes it for this release, and not for the sake of an anchor or of other releases."""
    release, place = locator.release, locator.place((*VALUES, *path), is_about_key=True)
    if not (place and locator.base and locator.change) or any(overlaps(each.path, path) for each in release.unused):
        return False
    old, span = locator.base.tree.files.get(place.file.path), place.key_span
    if (old and old.blob.digest == place.file.blob.digest) or _is_shared_by_alias(place):
        return False
    # A chart's own values serve releases that this repository may not have.
    if not has(release.values.data, path) and place.file not in release.values_files:
        return False
    value = value_at(release.values.data, *path)
    for other in (each for each in locator.change.after.cluster.releases if each.key != release.key):
        is_alike = has(other.values.data, path) and value_at(other.values.data, *path) == value
        if is_alike or place.file in other.values_files:
            theirs = replace(locator, release=other)
            is_same_line = (it := theirs.place((*VALUES, *path), is_about_key=True)) and it.key_span == span
            if is_same_line and not any(is_within(path, each) for idle in theirs.idle.found for each in idle.paths):
                return False
    return True


def _is_shared_by_alias(place: Location) -> bool:
    """It holds an anchor, or stands in one."""
    chars, above = place.file.text.chars, place.parent
    texts = [chars[(place.key or place.node).start : place.node.end]]
    while above and above.key:
        texts.append(chars[above.key.end : place.file.text.end_of(above.line)])
        above = above.parent
    is_copy = place.parent is not None and not place.parent.node.start <= place.node.start <= place.parent.node.end
    return is_copy or any(f"*{name}" in chars for text in texts for name in re.findall(r"\s&([\w-]+)", text))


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
