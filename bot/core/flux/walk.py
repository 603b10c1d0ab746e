"""From a Tree to a Fleet: finds every cluster, and walks each."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from msgspec.structs import replace

from bot.core.flux.artifact.archiver import Archiver, WatchedArchiver
from bot.core.flux.artifact.others import Others
from bot.core.flux.cluster_walk import ClusterWalk, Tools
from bot.core.flux.entry.declared import declared_entries
from bot.core.flux.entry.guess import Survey
from bot.core.flux.entry.point import Basis, Entry
from bot.core.flux.entry.root import looks_like_cluster
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.outline import Gap, Outline
from bot.core.flux.schema_locations import with_located_schemas
from bot.core.flux.trace.locator import Tracer
from bot.core.flux.workshop import Workshop
from bot.core.prose import Prose, say
from bot.core.settings.model import Settings
from bot.core.source.tree import ROOT, Tree, is_within, parent
from bot.core.source.watch import Watch

_BUILDS_AT_ONCE = (os.cpu_count() or 1) + 2
"""More than the cores, since staging waits for the disk."""

Resting = Callable[[Entry, Settings], Outline | None]
"""Gives the outline of a cluster that need not be walked."""


def walk(tree: Tree, workshop: Workshop, settings: Settings, resting: Resting | None = None) -> Fleet:
    with ThreadPoolExecutor(_BUILDS_AT_ONCE) as pool:
        search = _Search(tree, Tools(Archiver(tree), Others(workshop.remote), workshop, pool), settings, resting)
        found = search.named(settings.entries) if settings.entries else search.unaided()
        found += search.named([name for name in settings.more_entries if name not in {each.name for each in found}])
    found.sort(key=lambda each: each.name)
    return Fleet(
        tree,
        tuple(search.walked[each] for each in found if each in search.walked),
        (*search.gaps,),
        Tracer(workshop.kustomize),
        (*search.stranded,),
        tuple(each for each in found if each not in search.walked),
        cache(partial(walk, tree, workshop, settings)),
    )


class _Search:
    def __init__(self, tree: Tree, tools: Tools, settings: Settings, resting: Resting | None) -> None:
        self._tree, self._tools, self._settings, self._resting = tree, tools, settings, resting
        self._declared = declared_entries(tree, tools.workshop.kustomize)
        self.walked: dict[Outline, Cluster] = {}
        self.gaps: list[Gap] = []
        self.stranded = [entry for entry in self._declared if not tree.is_directory(entry.directory)]

    def named(self, directories: Sequence[str]) -> list[Outline]:
        declared = {entry.directory: entry for entry in self._declared}
        present = [directory for directory in dict.fromkeys(directories) if self._tree.is_directory(directory)]
        return [self._visit(declared.get(directory) or Entry(directory, Basis.NAMED)) for directory in present]

    def unaided(self) -> list[Outline]:
        clusters = [self._visit(entry) for entry in self._declared if entry not in self.stranded]
        for entry in self.stranded:
            reason = say("a cluster is said to start from {}, which is not in this tree", entry.directory)
            self.gaps.append(Gap(entry.location.file.path if entry.location else entry.directory, reason, ROOT))
        # A part of a larger repository has none of the paths that its Kustomizations name.
        if not clusters and any(map(_is_part_of_more, self.stranded)):
            return []
        clusters = clusters or self._guessed()
        if all(each.kustomizations == 1 and each.is_tentative for each in clusters):
            clusters += self._loose(clusters)
        for start in self._unreached(clusters):
            reason = say(
                "no cluster reaches the Flux Kustomizations here; if one starts here, name it with {}", "--entry"
            )
            self.gaps.append(Gap(start, reason, start))
        if not clusters:
            reason = say("found no Flux Kustomization and no kustomization file; name a directory with {}", "--entry")
            self.gaps.append(Gap(ROOT, reason, ROOT))
        return clusters

    def _guessed(self) -> list[Outline]:
        found: dict[str, tuple[Outline, set[str]]] = {}
        starts = self._survey([]).starts()
        for start, files in sorted(starts.items(), key=lambda item: (not looks_like_cluster(item[0]), item[0])):
            if not any(files <= cluster.files for cluster, _ in found.values()):
                cluster = self._visit(Entry(start, Basis.GUESSED))
                found = {name: other for name, other in found.items() if not other[1] <= cluster.files}
                found[start] = cluster, files
        clusters = [cluster for cluster, _ in found.values()]
        return [each for each in clusters if not each.is_tentative] or clusters

    def _loose(self, clusters: list[Outline]) -> list[Outline]:
        return [self._visit(Entry(name, Basis.LOOSE)) for name in self._survey(clusters).outermost_kustomizations()]

    def _unreached(self, clusters: list[Outline]) -> list[str]:
        hidden = [gap.hides for cluster in clusters for gap in cluster.gaps if gap.hides]
        starts = self._survey(clusters).starts()
        return [start for start in sorted(starts) if not any(is_within(start, directory) for directory in hidden)]

    def _survey(self, clusters: list[Outline]) -> Survey:
        return Survey(self._tools.archiver.archive({}), frozenset().union(*(each.files for each in clusters)))

    def _visit(self, entry: Entry) -> Outline:
        if self._resting and (outline := self._resting(entry, self._settings)):
            return outline
        watch = Watch(read={entry.location.file.path} if entry.location else set())
        tools = replace(self._tools, archiver=WatchedArchiver(self._tools.archiver, watch))
        cluster = ClusterWalk(entry, tools, self._settings.stated_for(entry.directory)).run()
        cluster = with_located_schemas(cluster, self._settings.schemas, watch.over(self._tree), tools.workshop.remote)
        cluster = replace(cluster, assumptions=(*_guesses(entry, cluster), *cluster.assumptions), watch=watch)
        self.walked[cluster.outline] = cluster
        return cluster.outline


def _guesses(entry: Entry, cluster: Cluster) -> Iterator[Prose]:
    if entry.basis is Basis.LOOSE:
        yield say("no Flux Kustomization here applies this tree, so its outermost kustomizations were built")
    elif entry.basis is Basis.GUESSED and any(each.is_root and each.is_assumed for each in cluster.kustomizations):
        yield say(
            "{} is taken for a cluster's entry point, since nothing else renders its Flux Kustomizations", cluster.name
        )


def _is_part_of_more(entry: Entry) -> bool:
    """Its path is that of the directory with its bootstrap files, as seen from above or below this tree's root."""
    home = parent(parent(entry.location.file.path)) if entry.location else ROOT
    is_bootstrapped = not entry.instance
    return is_bootstrapped and (
        home == ROOT or entry.directory.endswith(f"/{home}") or home.endswith(f"/{entry.directory}")
    )
