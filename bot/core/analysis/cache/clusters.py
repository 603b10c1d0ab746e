"""Keeps each cluster's summary and findings, so that work grows with the change and not with the fleet.

A cluster that was only just walked is reported from its new entry too, so the cache cannot change a report.

An affected cluster is first checked on each side alone, and both results are kept, since a head is often the next base.
It is checked again with its base only if that may tell more, as when its findings differ. Workers take the clusters
that the cache lacks. Affected ones are walked in this process, since the comparison needs their objects.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from bot.core.analysis.analyser import Analyser
from bot.core.analysis.cache.store import ResultStore
from bot.core.analysis.plain_findings import PlainFinding, plain_findings
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.workers import in_workers
from bot.core.disk_cache import code_fingerprint
from bot.core.flux.artifact.archiver import IGNORE_FILE, Archiver, affected_by
from bot.core.flux.entry.point import EntryPoint
from bot.core.flux.fleet import Cluster, ClusterSummary, Fleet
from bot.core.flux.toolchain import CORES
from bot.core.flux.walk import walk_cluster
from bot.core.memo import digest_of
from bot.core.settings.ignore_comments import comments_in
from bot.core.settings.model import Settings
from bot.core.settings.read import settings_digest, settings_of
from bot.core.source.edits import Edit
from bot.core.source.read_tracker import Dependencies
from bot.core.source.tree import YAML_SUFFIXES, Tree
from bot.core.tools.programs import KUSTOMIZE, executable

FILES_WORTH_WORKERS, OBJECTS_WORTH_WORKERS = 100, 1000
"""With fewer, the work is done before they would pay off."""
_CHOOSES_CHART = re.compile(rb"kind: (?:HelmRelease|OCIRepository)")


class ClusterResult(Struct, frozen=True):
    dependencies: Dependencies
    summary: ClusterSummary
    findings: tuple[PlainFinding, ...]
    """With the values of Secrets masked, since that takes the cluster's objects."""


class ClusterCache:
    def __init__(self, analyser: Analyser, tree: Tree, head: Tree | None) -> None:
        """`tree` is the base of `head`, or stands alone."""
        self._analyser, self._toolchain, self.tree, self._head = analyser, analyser.toolchain, tree, head
        self._is_affected = affected_by(tree, head) if head else lambda _: False
        self._archiver, self.store = Archiver(tree), ResultStore(analyser.toolchain)
        self._known: dict[ClusterSummary, ClusterResult] = {}
        self._in_head: dict[Cluster, ClusterResult | None] = {}
        self._heads: dict[EntryPoint, Future[None]] = {}
        self.keys: dict[str, str] = {}
        self.findings: dict[str, tuple[PlainFinding, ...]] = {}
        """Of each cluster of `tree` that has a result."""
        self.results: dict[str, ClusterResult] = {}
        """By name, of the clusters that are the same in the head. `walk` fills it in."""

    def walk(self) -> Fleet:
        """It loads no cluster that has an entry in the cache."""
        more_entries = settings_of(self._head).entries if self._head else ()
        with ThreadPoolExecutor(1) as ahead:
            fleet = self._analyser.walk(self.tree, more_entries=more_entries, known=partial(self._look_up, ahead))
            self.keys = {name: self._key(entry, fleet.settings) for name, entry in fleet.entries.items()}
            results = [self._known[each] for each in fleet.unaffected]
            for cluster in filter(self._may_render_anew, fleet.affected):
                self._start_head(ahead, fleet.entries[cluster.name], fleet.settings)
            for cluster in fleet.affected:
                if new := _check(self._analyser, cluster, fleet):
                    results.append(self._put(self.keys[cluster.name], new, self.tree))
        self.findings = {each.summary.name: each.findings for each in results}
        self.results = {each.summary.name: each for each in results if self._is_same_in_head(each.dependencies)}
        affected = tuple(each for each in fleet.affected if each.name not in self.findings)
        return replace(fleet, affected=affected, unaffected=tuple(each.summary for each in results))

    @contextmanager
    def checking(self, head: Fleet) -> Iterator[frozenset[str]]:
        """Checks the head's clusters with no base while the block runs, and keeps the results for when it is one.

        It gives their names. `with_same_findings` then tells which of them need no check against their base.
        """
        tree, touched = head.tree, head.tree.changed_since(self.tree, YAML_SUFFIXES)
        # A plain finding has no effects, and so would not show that a comment at one of them is in use.
        is_apt = self._is_same_in_head(Dependencies()) and not any(any(comments_in(tree.files[it])) for it in touched)
        clusters = [each for each in head.affected if is_apt and each.name in self.findings]
        keys = {each: self._key(head.entries[each.name], head.settings) for each in clusters}
        self._in_head = {each: self._load(key, tree) for each, key in keys.items()}
        missing = [each for each in clusters if not self._in_head[each]]
        shared = missing if sum(len(each.objects) for each in missing) >= OBJECTS_WORTH_WORKERS else []
        with in_workers(lambda each, _: _check(self._analyser, each, head), shared, self._toolchain) as made:
            yield frozenset(each.name for each in clusters)
        for each in missing:
            if new := made[each] if each in made else _check(self._analyser, each, head):
                self._in_head[each] = self._put(keys[each], new, tree)

    def with_same_findings(self, head: Fleet) -> set[str]:
        """The clusters whose findings all stand as they do in the base, in files that the change leaves alone."""
        changed = set(head.tree.changed_since(self.tree))
        return {
            each.name
            for each in head.affected  # one whose versions the base has told more of is no longer the same object
            if (result := self._in_head.get(each)) and result.findings == self.findings[each.name]
            if changed.isdisjoint(finding.span.path for finding in result.findings)
        }

    def same_in_head(self, entries: Sequence[EntryPoint], settings: Settings) -> dict[str, ClusterSummary]:
        names = (each.directory for each in entries if self.keys.get(each.directory) == self._key(each, settings))
        return {name: self.results[name].summary for name in names if name in self.results}

    def dependencies_of(self, names: Collection[str]) -> list[Dependencies]:
        """Of the results that these clusters have, in the base or in the head."""
        results = (*self._known.values(), *filter(None, self._in_head.values()))
        return [each.dependencies for each in results if each.summary.name in names]

    def readers_of(self, paths: Collection[str]) -> set[str]:
        """Of the clusters with a result, those that an edit of these files would affect."""
        tree = self._head or self.tree
        if all(path in tree.files and not path.endswith(IGNORE_FILE) for path in paths):
            return {name for name, each in self.results.items() if each.dependencies.reads_any(paths)}
        is_affected = affected_by(tree, tree.with_edits(Edit(path, 0, 0, "#") for path in paths))
        return {name for name, each in self.results.items() if is_affected(each.dependencies)}

    def _look_up(self, ahead: Executor, entries: Sequence[EntryPoint], settings: Settings) -> dict[str, ClusterSummary]:
        keys = {entry: self._key(entry, settings) for entry in entries}
        found = {entry: self._load(key, self.tree) for entry, key in keys.items()}
        missing = [each for each in entries if not found[each]]
        shared = missing if len(missing) > 1 and len(self.tree.files) >= FILES_WORTH_WORKERS else []
        if shared:
            wait(self._heads.values())  # no thread may run during a fork
        elif len(missing) == 1 and not self._heads and self._may_bump_chart():
            self._start_head(ahead, missing[0], settings)
        with in_workers(partial(self._check_alone, settings), shared, self._toolchain) as made:
            pass
        found |= {entry: self._put(keys[entry], result, self.tree) for entry, result in made.items() if result}
        self._known |= {each.summary: each for each in found.values() if each}
        return {each.summary.name: each.summary for each in found.values() if each}

    def _check_alone(self, settings: Settings, entry: EntryPoint, pool: Executor) -> ClusterResult | None:
        """In a worker, which knows no other cluster. None if a rule asked for them."""
        toolchain = self._toolchain
        cluster = walk_cluster(entry, self._archiver, toolchain, settings, pool)
        fleet = Fleet(self.tree, settings, toolchain.tracer, (cluster,), (), {cluster.name: entry}, lambda _: [])
        fleet = replace(fleet, earlier=self._analyser.context.history or fleet.earlier)
        result = _check(self._analyser, cluster, fleet)
        return None if cluster.tracker.sees_everything else result

    def _may_render_anew(self, cluster: Cluster) -> bool:
        return any(each.prepared for each in cluster.releases) and self._is_affected(cluster.tracker.dependencies())

    def _may_bump_chart(self) -> bool:
        """A guess from the edited files, for the time before any cluster is walked."""
        if not (head := self._head):
            return False
        edited = head.changed_since(self.tree, YAML_SUFFIXES)
        return any(it.endswith("Chart.yaml") or _CHOOSES_CHART.search(head.files[it].blob.data) for it in edited)

    def _start_head(self, ahead: Executor, entry: EntryPoint, settings: Settings) -> None:
        if entry not in self._heads:
            self._heads[entry] = ahead.submit(self._render_head, entry, settings)

    def _render_head(self, entry: EntryPoint, settings: Settings) -> None:
        """So that helm runs while the base is analysed. The real walk finds its output, and meets any error again."""
        assert self._head
        with ThreadPoolExecutor(CORES) as pool:
            walk_cluster(entry, Archiver(self._head), self._toolchain, settings, pool)

    def _is_same_in_head(self, dependencies: Dependencies) -> bool:
        has_same_settings = settings_digest(self.tree) == settings_digest(self._head or self.tree)
        return has_same_settings and not self._is_affected(dependencies)

    def _key(self, entry: EntryPoint, settings: Settings) -> str:
        """Of all that a cluster's result depends on, but for the tree and other hosts."""
        context = self._analyser.context
        return digest_of(
            (replace(entry, location=None), entry.location and entry.location.file.path),
            (settings.stated_for(entry.directory), settings.digest_of_rules, settings.schemas, settings.catalog),
            context.entries,  # a rule may ask what the other clusters read
            (context.repository_urls, context.access, executable(KUSTOMIZE, self._toolchain.store), code_fingerprint()),
        )

    def _load(self, key: str, tree: Tree) -> ClusterResult | None:
        kept = self.store.get(key, tree, tuple[ClusterSummary, tuple[PlainFinding, ...]])
        return kept and ClusterResult(kept[0], *kept[1])

    def _put(self, key: str, result: ClusterResult, tree: Tree) -> ClusterResult:
        self.store.put(key, tree, result.dependencies, (result.summary, result.findings))
        return result


def _check(analyser: Analyser, cluster: Cluster, fleet: Fleet) -> ClusterResult | None:
    """None if it cannot be reused. A broken cluster cannot, since rules for the whole fleet ask what it hides."""
    from bot.core.analysis.diff.rollout import versions_in  # a check that finds all in the cache starts sooner

    if cluster.failures:
        return None
    result = analyser.check_cluster(cluster, fleet)
    secrets = Secrets(replace(fleet, affected=(cluster,), unaffected=()))
    if (findings := plain_findings(result, secrets.finding)) is None:
        return None
    summary = secrets.summary(cluster.summary, (each.span.path for each in findings))
    summary = replace(summary, versions=versions_in(cluster, secrets))
    cluster.tracker.read.update(each.span.path for each in findings)  # a comment there may excuse it
    cluster.tracker.sees_everything |= bool(cluster.tracker.shared)  # any edit may give such a file another reader
    if cluster.tracker.sees_other_trees or analyser.toolchain.runner.was_cut_short:
        return None
    return ClusterResult(cluster.tracker.dependencies(), summary, findings)
