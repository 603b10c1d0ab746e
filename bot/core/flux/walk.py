"""From a Tree to a Fleet: finds every cluster, and walks each."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from bot.core.flux.artifact.archiver import Archiver
from bot.core.flux.artifact.others import Others
from bot.core.flux.build.layers import kustomization_files
from bot.core.flux.cluster_walk import ClusterWalk, Tools
from bot.core.flux.entry.declared import declared_entries
from bot.core.flux.entry.guess import Survey
from bot.core.flux.entry.point import Basis, Entry
from bot.core.flux.entry.root import looks_like_cluster
from bot.core.flux.fleet import Cluster, Fleet, Gap
from bot.core.flux.schema_locations import with_located_schemas
from bot.core.flux.trace.locator import Tracer
from bot.core.flux.workshop import Workshop
from bot.core.prose import say
from bot.core.settings.model import Settings
from bot.core.source.tree import ROOT, Tree, is_within, parent


def walk(tree: Tree, workshop: Workshop, settings: Settings) -> Fleet:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        search = _Search(tree, Tools(Archiver(tree), Others(workshop.remote), workshop, pool), settings)
        clusters = search.named(settings.entries) if settings.entries else search.unaided()
        clusters += search.named(
            [name for name in settings.more_entries if name not in {each.name for each in clusters}]
        )
    return Fleet(
        tree,
        (*sorted(clusters, key=lambda each: each.name),),
        (*search.gaps,),
        Tracer(workshop.kustomize),
        (*search.stranded,),
    )


class _Search:
    def __init__(self, tree: Tree, tools: Tools, settings: Settings) -> None:
        self._tree, self._tools, self._settings = tree, tools, settings
        self._declared = declared_entries(tree, tools.workshop.kustomize)
        self._survey = Survey(tools.archiver.archive({}))
        self.gaps: list[Gap] = []
        self.stranded = [entry for entry in self._declared if not tree.is_directory(entry.directory)]

    def named(self, directories: Sequence[str]) -> list[Cluster]:
        declared = {entry.directory: entry for entry in self._declared}
        present = [directory for directory in dict.fromkeys(directories) if self._tree.is_directory(directory)]
        return [self._walk(declared.get(directory) or Entry(directory, Basis.NAMED)) for directory in present]

    def unaided(self) -> list[Cluster]:
        clusters = [self._walk(entry) for entry in self._declared if entry not in self.stranded]
        for entry in self.stranded:
            reason = say("a cluster is said to start from {}, which is not in this tree", entry.directory)
            self.gaps.append(Gap(entry.location.file.path if entry.location else entry.directory, reason, ROOT))
        # A part of a larger repository has none of the paths that its Kustomizations name.
        if not clusters and any(map(_is_part_of_more, self.stranded)):
            return []
        clusters = clusters or self._guessed()
        if all(len(each.kustomizations) == 1 and each.kustomizations[0].is_tentative for each in clusters):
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

    def _guessed(self) -> list[Cluster]:
        found: dict[str, tuple[Cluster, set[str]]] = {}
        for start, files in sorted(self._starts().items(), key=lambda item: (not looks_like_cluster(item[0]), item[0])):
            if not any(files <= cluster.files.keys() for cluster, _ in found.values()):
                cluster = self._walk(Entry(start, Basis.GUESSED))
                found = {name: other for name, other in found.items() if not other[1] <= cluster.files.keys()}
                found[start] = cluster, files
        clusters = [cluster for cluster, _ in found.values()]
        likely = [each for each in clusters if not any(owner.is_tentative for owner in each.kustomizations)]
        return [_with_guess_stated(each) for each in likely or clusters]

    def _loose(self, clusters: list[Cluster]) -> Iterator[Cluster]:
        read = {path for cluster in clusters for path in cluster.files}
        for directory in self._survey.outermost_kustomizations():
            if not read.intersection(kustomization_files(self._tree, directory)):
                cluster = self._walk(Entry(directory, Basis.LOOSE))
                note = say("no Flux Kustomization here applies this tree, so its outermost kustomizations were built")
                yield replace(cluster, assumptions=(note, *cluster.assumptions))

    def _starts(self, but_for: frozenset[str] = frozenset()) -> dict[str, set[str]]:
        """Each directory that could be an entry point, with files that only a build of it reads."""
        starts: dict[str, set[str]] = {}
        for name in self._survey.flux_files:
            for start in self._survey.starts_of(name):
                if (own := set(kustomization_files(self._tree, start)) or {name}) - but_for:
                    starts.setdefault(start, set()).update(own)
        return starts

    def _unreached(self, clusters: list[Cluster]) -> list[str]:
        starts = self._starts(frozenset(path for cluster in clusters for path in cluster.files))
        hidden = [gap.hides for cluster in clusters for gap in cluster.gaps if gap.hides]
        return [start for start in sorted(starts) if not any(is_within(start, directory) for directory in hidden)]

    def _walk(self, entry: Entry) -> Cluster:
        cluster = ClusterWalk(entry, self._tools, self._settings.stated_for(entry.directory)).run()
        return with_located_schemas(cluster, self._settings.schemas, self._tree, self._tools.workshop.remote)


def _with_guess_stated(cluster: Cluster) -> Cluster:
    if not any(owner.is_root and owner.is_assumed for owner in cluster.kustomizations):
        return cluster
    guess = say(
        "{} is taken for a cluster's entry point, since nothing else renders its Flux Kustomizations", cluster.name
    )
    return replace(cluster, assumptions=(guess, *cluster.assumptions))


def _is_part_of_more(entry: Entry) -> bool:
    """Its path is that of the directory with its bootstrap files, as seen from above or below this tree's root."""
    home = parent(parent(entry.location.file.path)) if entry.location else ROOT
    is_bootstrapped = not entry.instance
    return is_bootstrapped and (
        home == ROOT or entry.directory.endswith(f"/{home}") or home.endswith(f"/{entry.directory}")
    )
