"""What was not checked of the HelmReleases, and which of them a change touches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from bot.core.flux.fleet import Fleet, Gap
from bot.core.flux.gaps import home_of
from bot.core.flux.helm.release import Release
from bot.core.prose import Prose, listing, say

MOST_NAMED = 10


def touched_releases(head: Fleet, base: Fleet) -> list[Release]:
    """Also through a source, an object in `valuesFrom`, or a file of the chart."""
    return [
        release
        for key, release in head.releases.items()
        if key not in base.releases or _inputs(release) != _inputs(base.releases[key])
    ]


def named_gaps(touched: Iterable[Release]) -> list[Gap]:
    """The rest are in the groups."""
    gaps = (
        Gap(home_of(each.declaration), say("this change touches {}, but {}", each.declaration.title, lack))
        for each in touched
        for lack in _lacks(each)
    )
    return list(dict.fromkeys(gaps))[:MOST_NAMED]


def grouped_gaps(fleet: Fleet) -> Iterator[Gap]:
    """One for each reason."""
    by_reason = defaultdict(list)
    for release in fleet.releases.values():
        for lack in _lacks(release):
            by_reason[lack].append(release.declaration)
    for lack, declarations in by_reason.items():
        names = sorted({each.name for each in declarations})
        noun = say("HelmRelease") if len(names) == 1 else say("HelmReleases")
        yield Gap(min(map(home_of, declarations)), say("{} {}: {}", noun, listing(names), lack))


def _lacks(release: Release) -> list[Prose]:
    if release.unseen_because and not release.faults:
        return [say("the chart was not rendered, since {}", release.unseen_because)]
    if release.unseen_because:
        return [say("the chart does not render, so what it holds was not checked")]
    return list(release.caveats)


def _inputs(release: Release) -> object:
    files = {name: file.blob.digest for name, file in release.files.items()}
    return release.declaration.data, release.choice, release.values.data, release.values.unread, files
