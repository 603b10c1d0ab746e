"""Lets the clusters rest that a change cannot affect, so that work grows with the change and not with the fleet.

A cluster that has just been examined is put to rest on the same terms as one that is remembered. So the report is the
same with a cache and without.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from bot.core.analysis.cache.keepsakes import Keepsake, keepsakes, masked
from bot.core.analysis.cache.kept_fixes import KeptFixes
from bot.core.analysis.cache.memory import Memory, Record
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.tree_result import TreeResult
from bot.core.flux.entry.point import Entry
from bot.core.flux.fleet import Cluster
from bot.core.flux.summary import ClusterSummary
from bot.core.settings.model import Settings
from bot.core.settings.read import settings_digest
from bot.core.source.edits import Edit
from bot.core.source.tree import Tree


class Roster:
    def __init__(self, memory: Memory, first: Tree, head: Tree | None, awake: Collection[str]) -> None:
        """`first` is examined first and with no base: it is the base of `head`, or stands alone."""
        self._memory, self._first, self._head, self._awake = memory, first, head, awake
        self._keys: dict[str, str] = {}
        self._records: dict[str, Record] = {}
        """Of those that rest."""
        self._fresh: dict[str, Record] = {}

    def in_first(self, entry: Entry, settings: Settings) -> ClusterSummary | None:
        key = self._keys[entry.directory] = self._memory.key(entry, settings)
        record = None if entry.directory in self._awake else self._memory.recall(key, self._first)
        if not (record and self._may_rest(record)):
            return None
        self._records[entry.directory] = record
        return record.summary

    def settled(self, verdict: TreeResult) -> TreeResult:
        """Of the first tree: remembers the clusters that were examined, and puts to rest those that may."""
        self._records = {each.name: self._records[each.name] for each in verdict.fleet.resting}
        records = (self._remembered(cluster, verdict) for cluster in verdict.fleet.affected)
        self._fresh = {each.summary.name: each for each in records if each}
        tired = {name: each for name, each in self._fresh.items() if self._may_rest(each) and not self._has_fixes(each)}
        self._records |= tired
        return verdict.with_resting([each.summary for each in tired.values()])

    def in_head(self, entry: Entry, settings: Settings) -> ClusterSummary | None:
        record = self._records.get(entry.directory)
        is_alike = record and self._keys[entry.directory] == self._memory.key(entry, settings)
        return record.summary if record and is_alike else None

    def findings(self) -> Iterator[Keepsake]:
        return (each for name in sorted(self._records) for each in self._records[name].findings)

    def kept_fixes(self, verdict: TreeResult) -> KeptFixes:
        records = self._records | self._fresh
        others = [each for each in verdict.fleet.affected if each.name not in records]
        unrecorded = {path for each in others for path in (*each.files, *each.watch.read)}
        return KeptFixes(self._memory, {self._keys[name]: each for name, each in records.items()}, unrecorded)

    def wrongly_resting(self, verdict: TreeResult, fixes: Iterable[Sequence[Edit]]) -> set[str]:
        """Those that the last tree lacks or starts otherwise, and those that a candidate fix would affect."""
        still, tree = {each.name for each in verdict.fleet.resting}, verdict.fleet.tree
        paths = {edit.path for edits in fixes for edit in edits}
        edited = tree.with_edits(Edit(path, 0, 0, "#") for path in paths) if paths and still else None
        return {
            name
            for name, record in self._records.items()
            if name not in still or (edited and not self._memory.holds(record, edited))
        }

    def _may_rest(self, record: Record) -> bool:
        if record.summary.name in self._awake:
            return False
        if self._head is None:
            return not any(each.is_preexisting and each.may_reach_further for each in record.findings)
        return settings_digest(self._first) == settings_digest(self._head) and self._memory.holds(record, self._head)

    def _has_fixes(self, record: Record) -> bool:
        """With no base, every finding is shown with its fix."""
        return self._head is None and any(each.is_preexisting and each.edits for each in record.findings)

    def _remembered(self, cluster: Cluster, verdict: TreeResult) -> Record | None:
        """Rules for the whole fleet ask what a broken cluster hides, so it never rests."""
        if cluster.failures or (footprint := cluster.watch.footprint()) is None:
            return None
        secrets = Secrets(replace(verdict.fleet, affected=(cluster,), resting=()))
        findings = tuple(keepsakes(verdict, cluster.name, secrets))
        summary = masked(cluster.summary, secrets)
        return self._memory.remember(self._keys[cluster.name], self._first, footprint, summary, findings)
