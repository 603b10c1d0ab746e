"""What was not checked of the HelmReleases, and which of them a change touches."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping

from bot.core.flux.fleet import Cluster, Fleet, unrendered
from bot.core.flux.gaps import Gap, Unrendered
from bot.core.flux.helm.release import MissingChart, Release, WantedChart
from bot.core.flux.objects import FLUX_SOURCES, Object, Reference
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange, cluster_changes
from bot.core.source.tree import is_external
from bot.core.source.values import Data

MOST_NAMED = 10
_TIMING = ("interval", "timeout")
"""Of a source. They cannot change which chart it gives."""


@once_for_each
def touched_releases(change: ClusterChange) -> list[Release]:
    """Also through a source, an object in `valuesFrom`, or a file of the chart."""
    has_source_edit = any(each.group == FLUX_SOURCES for pair in change.objects for each in pair.versions)
    before, after = (_sources(side.cluster) if has_source_edit else {} for side in (change.before, change.after))

    def is_touched(release: Release) -> bool:
        earlier = change.earlier_release(release)
        if earlier is None or _inputs(release) != _inputs(earlier):
            return True
        if release.files is not earlier.files and _digests(release) != _digests(earlier):
            return True
        if not has_source_edit:
            return False
        return release.choice != earlier.choice or _source_specs(release, after) != _source_specs(earlier, before)

    return list(filter(is_touched, change.after.cluster.releases))


def is_examined(release: Release, change: ClusterChange) -> bool:
    """Its objects were checked, or the change is certain to break it. An old fault hides whatever the change does."""
    earlier = change.earlier_release(release)
    is_certain = any(isinstance(each, MissingChart) or not each.doubt for each in release.faults)
    return release.is_judged or (is_certain and (earlier is None or not earlier.faults))


def named_gaps(head: Fleet, base: Fleet) -> list[Gap]:
    """For the first few releases that the change touches."""
    touched = ((each, change) for change in cluster_changes(head, base).values() for each in touched_releases(change))
    unchecked = (each for each, change in touched if each.caveats or not is_examined(each, change))
    return list(dict.fromkeys(_named(each) for release in unchecked for each in unrendered(release)))[:MOST_NAMED]


def grouped_gaps(fleet: Fleet, named: Container[Gap] = ()) -> list[Gap]:
    """One for each reason, unless all its releases are named."""
    return [_grouped(alike) for alike in _by_reason(fleet) if not all(_named(each) in named for each in alike)]


def old_grouped_gaps(head: Fleet, base: Fleet) -> list[Gap]:
    """Those of the head whose reason each cluster had in the base."""
    known = {(cluster.name, each.lack) for cluster in base.summaries for each in cluster.unrendered}
    new = {it.lack for each in head.summaries for it in each.unrendered if (each.name, it.lack) not in known}
    return [_grouped(alike) for alike in _by_reason(head) if alike[0].lack not in new]


def _by_reason(fleet: Fleet) -> Iterable[list[Unrendered]]:
    every = (each for cluster in fleet.summaries for each in cluster.unrendered)
    return grouped(every, lambda each: (each.lack, is_external(each.home))).values()


def _named(each: Unrendered) -> Gap:
    return Gap(each.home, touches(msg("{} {}", msg("HelmRelease"), each.name), each.lack))


def touches(title: Message, lack: Message) -> Message:
    return msg("this change touches {}, but {}", title, lack)


def _grouped(alike: list[Unrendered]) -> Gap:
    names = sorted({each.name for each in alike})
    noun = msg("HelmRelease") if len(names) == 1 else msg("HelmReleases")
    return Gap(min(each.home for each in alike), msg("{} {}: {}", noun, listing(names), alike[0].lack))


def _inputs(release: Release) -> object:
    resolved = release.prepared and release.prepared.version
    return release.declaration.data, resolved, release.values.data, release.values.unread


def _digests(release: Release) -> dict[str, str]:
    return {name: file.blob.digest for name, file in release.files.items()}


def _sources(cluster: Cluster) -> dict[Reference, Object]:
    return {each.reference: each for each in cluster.objects_with_charts() if each.group == FLUX_SOURCES}


def _source_specs(release: Release, sources: Mapping[Reference, Object]) -> list[Data]:
    wanted = WantedChart.of(release.declaration, sources)
    return [{key: spec[key] for key in spec if key not in _TIMING} for spec in (wanted.spec, wanted.source_spec)]
