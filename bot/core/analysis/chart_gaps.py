"""What was not checked of the HelmReleases, and which of them a change touches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container

from bot.core.flux.fleet import Fleet, Gap
from bot.core.flux.gaps import home_of
from bot.core.flux.helm.release import MissingChart, Release
from bot.core.prose import Prose, listing, say

MOST_NAMED = 10


def touched_releases(head: Fleet, base: Fleet) -> list[Release]:
    """Also through a source, an object in `valuesFrom`, or a file of the chart."""
    return [
        release
        for key, release in head.releases.items()
        if key not in base.releases or _inputs(release) != _inputs(base.releases[key])
    ]


def is_examined(release: Release, base: Fleet) -> bool:
    """It was rendered, or the change is certain to stop that. An old fault hides whatever the change does."""
    earlier = base.releases.get(release.key)
    is_certain = any(isinstance(each, MissingChart) or not each.doubt for each in release.faults)
    return release.objects is not None or (is_certain and (earlier is None or earlier.objects is not None))


def named_gaps(head: Fleet, base: Fleet) -> list[Gap]:
    """For the first few releases that the change touches."""
    touched = [each for each in touched_releases(head, base) if each.caveats or not is_examined(each, base)]
    return list(dict.fromkeys(_named(each, lack) for each in touched for lack in _lacks(each)))[:MOST_NAMED]


def grouped_gaps(fleet: Fleet, named: Container[Gap] = ()) -> list[Gap]:
    """One for each reason, unless all its releases are named."""
    by_reason = defaultdict(list)
    for release in fleet.releases.values():
        for lack in _lacks(release):
            by_reason[lack].append(release)
    return [
        _grouped(releases, lack)
        for lack, releases in by_reason.items()
        if not all(_named(each, lack) in named for each in releases)
    ]


def _named(release: Release, lack: Prose) -> Gap:
    return Gap(home_of(release.declaration), say("this change touches {}, but {}", release.declaration.title, lack))


def _grouped(releases: list[Release], lack: Prose) -> Gap:
    names = sorted({each.declaration.name for each in releases})
    noun = say("HelmRelease") if len(names) == 1 else say("HelmReleases")
    return Gap(min(home_of(each.declaration) for each in releases), say("{} {}: {}", noun, listing(names), lack))


def _lacks(release: Release) -> list[Prose]:
    if release.unseen_because and not release.faults:
        return [say("the chart was not rendered, since {}", release.unseen_because)]
    if release.unseen_because:
        return [say("the chart does not render, so what it holds was not checked")]
    return list(release.caveats)


def _inputs(release: Release) -> object:
    files = {name: file.blob.digest for name, file in release.files.items()}
    return release.declaration.data, release.choice, release.values.data, release.values.unread, files
