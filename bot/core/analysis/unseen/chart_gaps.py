"""What was not checked of the HelmReleases, and which of them a change touches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping

from bot.core.flux.fleet import Fleet, unrendered
from bot.core.flux.helm.chart.wanted import WantedChart
from bot.core.flux.helm.release import MissingChart, Release
from bot.core.flux.objects import FLUX_SOURCES, Object, Reference
from bot.core.flux.summary import Gap, Unrendered
from bot.core.message import listing, msg

MOST_NAMED = 10
_TIMING = ("interval", "timeout")
"""Of a source. They cannot change which chart it gives."""


def touched_releases(head: Fleet, base: Fleet) -> list[Release]:
    """Also through a source, an object in `valuesFrom`, or a file of the chart."""
    now, before = _sources(head), _sources(base)
    return [
        release
        for key, release in head.releases.items()
        if key not in base.releases or _inputs(release, now[key[0]]) != _inputs(base.releases[key], before[key[0]])
    ]


def is_examined(release: Release, base: Fleet) -> bool:
    """Its objects were judged, or the change is certain to stop that. An old fault hides whatever the change does."""
    earlier = base.releases.get(release.key)
    is_certain = any(isinstance(each, MissingChart) or not each.doubt for each in release.faults)
    return release.is_judged or (is_certain and (earlier is None or not earlier.faults))


def named_gaps(head: Fleet, base: Fleet) -> list[Gap]:
    """For the first few releases that the change touches."""
    touched = [each for each in touched_releases(head, base) if each.caveats or not is_examined(each, base)]
    return list(dict.fromkeys(_named(each) for release in touched for each in unrendered(release)))[:MOST_NAMED]


def grouped_gaps(fleet: Fleet, named: Container[Gap] = ()) -> list[Gap]:
    """One for each reason, unless all its releases are named."""
    by_reason = defaultdict(list)
    for each in (each for cluster in fleet.summaries for each in cluster.unrendered):
        by_reason[each.lack].append(each)
    return [_grouped(alike) for alike in by_reason.values() if not all(_named(each) in named for each in alike)]


def _named(each: Unrendered) -> Gap:
    return Gap(each.home, msg("this change touches HelmRelease {}, but {}", each.name, each.lack))


def _grouped(alike: list[Unrendered]) -> Gap:
    names = sorted({each.name for each in alike})
    noun = msg("HelmRelease") if len(names) == 1 else msg("HelmReleases")
    return Gap(min(each.home for each in alike), msg("{} {}: {}", noun, listing(names), alike[0].lack))


def _sources(fleet: Fleet) -> dict[str, dict[Reference, Object]]:
    return {
        cluster.name: {each.reference: each for each in cluster.objects if each.group == FLUX_SOURCES}
        for cluster in fleet.affected
    }


def _inputs(release: Release, sources: Mapping[Reference, Object]) -> object:
    wanted = WantedChart.of(release.declaration, sources)
    specs = [
        {key: value for key, value in each.items() if key not in _TIMING} for each in (wanted.spec, wanted.source_spec)
    ]
    files = {name: file.blob.digest for name, file in release.files.items()}
    return release.declaration.data, release.choice, release.values.data, release.values.unread, files, specs
