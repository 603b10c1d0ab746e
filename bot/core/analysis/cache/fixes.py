"""Keeps proved fixes. With no base every finding is shown with its fix, and would be proved again in each run."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from bot.core.analysis.cache.clusters import ClusterCache, Inputs
from bot.core.analysis.cache.encoding import digest_of
from bot.core.analysis.report import ProvedFix
from bot.core.analysis.tree_result import FindingGroup
from bot.core.disk_cache import code_fingerprint
from bot.core.flux.fleet import Cluster
from bot.core.source.read_tracker import Dependencies, ReadTracker


class _CacheEntry(Struct, frozen=True):
    fix: ProvedFix | None
    """None if no candidate holds."""
    paths: frozenset[str]
    """The files that the candidates edit, or whose readers shaped them."""
    clusters: dict[str, str]
    """The keys of those that have the fault or read these files."""
    dependencies: Dependencies
    inputs: Inputs


class FixCache:
    def __init__(self, cache: ClusterCache, uncached: Sequence[Cluster]) -> None:
        self._cache, self._uncached = cache, uncached

    def get(self, groups: Sequence[FindingGroup]) -> dict[FindingGroup, ProvedFix | None]:
        """Only for the groups whose proof still holds."""
        found = {}
        for group in groups:
            if data := self._cache.get(_key(group)):
                entry = msgspec.msgpack.decode(data, type=_CacheEntry)
                is_same = entry.clusters == self._clusters(group, entry.paths)
                if is_same and self._cache.still_has(entry.dependencies, entry.inputs):
                    found[group] = entry.fix
        return found

    def put(self, group: FindingGroup, fix: ProvedFix | None, trackers: Mapping[str, Sequence[ReadTracker]]) -> None:
        """`trackers` are those of each cluster's walks, before the edits and after."""
        paths = frozenset(edit.path for each in group for candidate in each.candidates for edit in candidate.edits)
        paths = paths.union(*(tracker.shared for each in group for tracker in trackers.get(each.cluster, ())))
        if (clusters := self._clusters(group, paths)) is None:
            return
        used = [tracker for name in clusters for tracker in trackers.get(name, ())]
        if any(tracker.sees_other_trees for tracker in used):
            return
        dependencies = Dependencies.of(used)
        with suppress(UnicodeEncodeError):  # a file's name that is not text
            entry = _CacheEntry(fix, paths, clusters, dependencies, self._cache.inputs(dependencies))
            self._cache.put(_key(group), msgspec.msgpack.encode(entry))

    def _clusters(self, group: FindingGroup, paths: Collection[str]) -> dict[str, str] | None:
        """None if the proof involves one that is not cached."""
        names = {each.cluster for each in group}
        is_read = any(path in each.tracker.read for each in self._uncached for path in paths)
        if is_read or not names <= self._cache.results.keys():
            return None
        return {name: self._cache.keys[name] for name in names | self._cache.readers_of(paths)}


def _key(group: FindingGroup) -> str:
    return f"fix/{digest_of(sorted(each.identity for each in group), group[0].span, code_fingerprint())}"
