"""Keeps proved fixes. With no base every finding is shown with its fix, and would be proved again in each run.

The findings of the same clusters share one entry. Each would otherwise hold its own list of all that those read.
A fix that the budget for proofs did not reach stays absent until its clusters change.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from bot.core.analysis.cache.clusters import ClusterCache
from bot.core.analysis.report import ProvedFix
from bot.core.analysis.tree_result import FindingGroup
from bot.core.disk_cache import code_fingerprint
from bot.core.flux.fleet import Cluster
from bot.core.memo import digest_of, grouped
from bot.core.source.read_tracker import Dependencies, ReadTracker

Fixes = dict[FindingGroup, ProvedFix | None]
"""None where no candidate holds."""


class _CacheEntry(Struct, frozen=True):
    fixes: list[ProvedFix | None]
    paths: frozenset[str]
    """The files that the candidates edit, or whose readers shaped them."""
    clusters: dict[str, str]
    """The keys of those that have the faults or read these files."""


class FixCache:
    def __init__(self, cache: ClusterCache, uncached: Sequence[Cluster]) -> None:
        self._cache, self._tree, self._uncached = cache, cache.tree, uncached

    def get(self, groups: Iterable[FindingGroup]) -> Fixes:
        """Only for the groups whose proof still holds."""
        found: Fixes = {}
        for names, batch in grouped(groups, _clusters_of).items():
            kept = self._cache.store.get(_key(batch), self._tree, _CacheEntry)
            if kept and kept[1].clusters == self._involved(names, kept[1].paths):
                found.update(zip(batch, kept[1].fixes, strict=True))
        return found

    def put(self, fixes: Fixes, trackers: Mapping[str, Sequence[ReadTracker]]) -> None:
        """`trackers` are those of each cluster's walks, before the edits and after."""
        for names, batch in grouped(fixes, _clusters_of).items():
            edited = (edit.path for group in batch for each in group for fix in each.candidates for edit in fix.edits)
            paths = frozenset(edited).union(*(each.shared for name in names for each in trackers.get(name, ())))
            clusters = self._involved(names, paths)
            used = [tracker for name in clusters for tracker in trackers.get(name, ())]
            if clusters and not any(tracker.sees_other_trees for tracker in used):
                entry = _CacheEntry([fixes[group] for group in batch], paths, clusters)
                self._cache.store.put(_key(batch), self._tree, Dependencies.of(used), entry)

    def _involved(self, names: frozenset[str], paths: Collection[str]) -> dict[str, str]:
        """The key of each cluster that the proofs involve. Empty if one of them is not cached."""
        is_read = any(not each.tracker.read.isdisjoint(paths) for each in self._uncached)
        if is_read or not names <= self._cache.results.keys():
            return {}
        return {name: self._cache.keys[name] for name in names | self._cache.readers_of(paths)}


def _clusters_of(group: FindingGroup) -> frozenset[str]:
    return frozenset(each.cluster for each in group)


def _key(batch: Sequence[FindingGroup]) -> str:
    groups = [(sorted(each.identity for each in group), group[0].span) for group in batch]
    return f"fix/{digest_of(groups, code_fingerprint())}"
