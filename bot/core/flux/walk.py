"""From a Tree to a Fleet: finds every cluster, and walks each."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from posixpath import basename

from msgspec.structs import replace

from bot.core.flux.artifact.archiver import Archiver, WatchedArchiver
from bot.core.flux.artifact.external_sources import ExternalSources
from bot.core.flux.build.layers import kustomization_files
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.cluster_walk import ClusterWalk, Tools
from bot.core.flux.entry.declared import below_its_top, declared_entries
from bot.core.flux.entry.guess import Survey, is_manifest
from bot.core.flux.entry.layout import are_side_by_side, directories_beside, looks_like_cluster, looks_like_environment
from bot.core.flux.entry.point import Basis, Entry, Root
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.outline import Gap, Outline
from bot.core.flux.schema_locations import with_located_schemas
from bot.core.flux.toolchain import Toolchain
from bot.core.flux.trace.locator import Tracer
from bot.core.message import Message, msg
from bot.core.settings.model import Settings
from bot.core.source.read_tracker import ReadTracker
from bot.core.source.tree import ROOT, YAML_SUFFIXES, Tree, is_within, parent

_BUILDS_AT_ONCE = (os.cpu_count() or 1) + 2
"""More than the cores, since staging waits for the disk."""

Resting = Callable[[Entry, Settings], Outline | None]
"""Gives the outline of a cluster that need not be walked."""


def walk(
    tree: Tree, toolchain: Toolchain, settings: Settings, resting: Resting | None = None, before: Sequence[Outline] = ()
) -> Fleet:
    """`before` has the clusters of the base, if there is one."""
    with ThreadPoolExecutor(_BUILDS_AT_ONCE) as pool:
        search = _Search(
            tree, Tools(Archiver(tree), ExternalSources(toolchain.remote), toolchain, pool), settings, resting
        )
        found = search.named(settings.entries) if settings.entries else search.unaided(before)
        found += search.named([name for name in settings.more_entries if name not in {each.name for each in found}])
    found.sort(key=lambda each: each.name)
    return Fleet(
        tree,
        tuple(search.walked[each] for each in found if each in search.walked),
        (*search.gaps,),
        Tracer(toolchain.kustomize),
        (*search.stranded,),
        tuple(each for each in found if each not in search.walked),
        cache(partial(walk, tree, toolchain, settings, None, before)),
    )


class _Search:
    def __init__(self, tree: Tree, tools: Tools, settings: Settings, resting: Resting | None) -> None:
        self._tree, self._tools, self._settings, self._resting = tree, tools, settings, resting
        self._declared: dict[str, Entry] = {}
        self.stranded: list[Entry] = []
        for entry in declared_entries(tree, tools.toolchain.kustomize):
            if tree.is_directory(entry.directory) and entry.directory not in self._declared:
                self._declared[entry.directory] = entry
            else:
                self.stranded.append(entry)
        self.walked: dict[Outline, Cluster] = {}
        self.gaps: list[Gap] = []
        self._surveys: dict[tuple[Outline, ...], Survey] = {}

    def named(self, directories: Sequence[str]) -> list[Outline]:
        present = [directory for directory in dict.fromkeys(directories) if self._tree.is_directory(directory)]
        return [self._visit(self._declared.get(directory) or Entry(directory, Basis.NAMED)) for directory in present]

    def unaided(self, before: Sequence[Outline]) -> list[Outline]:
        clusters = [self._visit(entry) for entry in self._declared.values()]
        absent = [entry for entry in self.stranded if entry.directory not in self._declared]
        for entry in absent:
            reason = msg("a cluster is said to start from {}, which is not in this tree", entry.directory)
            self.gaps.append(Gap(entry.location.file.path if entry.location else entry.directory, reason, ROOT))
        if not clusters and any(map(_is_part_of_more, absent)):
            # A tree inside the repository that Flux reads lacks its paths. One that holds it has them further down.
            return [self._visit(each) for entry in absent if (each := below_its_top(entry))]
        clusters = clusters or self._guessed({each.name for each in before if each.is_cluster})
        clusters += self._beside(clusters)
        # A change that breaks a root hides its evidence. Other guesses would then bring faults that are not its doing.
        names = {each.name for each in clusters}
        known = [*clusters, *(each for each in before if each.name in names)]
        are_others_listed = any(each.kustomizations > 1 for each in known)
        is_anything_applied = are_others_listed or not all(each.is_tentative for each in known)
        may_list_more = any(gap.hides for each in clusters if each.is_cluster for gap in each.gaps)
        files = self._survey(clusters).applied_by_hand(are_others_listed=are_others_listed or may_list_more)
        # What a cluster applied until this change has been removed from it, and is not applied by hand.
        was_applied = _files_of([each for each in before if each.is_cluster])
        files = [name for name in files if name not in was_applied]
        # One whose path the change breaks has lost its signs.
        kept = {each.name for each in before if each.name in self._tree.files}
        files = sorted({*files, *(kept - _files_of(clusters))})
        clusters += self._outermost([Entry(name, Basis.BY_HAND) for name in files], {name: {name} for name in files})
        if not is_anything_applied:
            directories = self._survey(clusters).outermost_kustomizations()
            clusters += [self._visit(Entry(name, Basis.LOOSE)) for name in directories]
        self.gaps += self._unreached(clusters)
        if not clusters:
            reason = msg("found no Flux Kustomization and no kustomization file; name a directory with {}", "--entry")
            self.gaps.append(Gap(ROOT, reason, ROOT))
        return clusters

    def _guessed(self, known: set[str]) -> list[Outline]:
        starts = self._survey([]).starts()
        names = sorted(starts, key=lambda start: (not looks_like_cluster(start), start))
        found = self._outermost([Entry(name, Basis.GUESSED) for name in names], starts)
        return [each for each in found if each.is_cluster or each.name in known] or found

    def _beside(self, clusters: list[Outline]) -> list[Outline]:
        """Clusters with no declaration of their own: they are laid out like one that is known."""
        survey, known = self._survey(clusters), [each.name for each in clusters if each.is_cluster]
        starts = survey.starts()
        likely = {
            start: files
            for start, files in starts.items()
            for name in known
            if are_side_by_side(name, start) and ("clusters" in start.split("/") or self._share_a_file(name, start))
        }
        for directory, start in self._unread_beside(clusters).items():
            inside = [each for each in starts if is_within(each, directory) and looks_like_cluster(each)]
            # Clusters may lie at different depths, as when only some are grouped by region.
            alike = [each for each in inside if not inside[1:] or any(self._share_a_file(name, each) for name in known)]
            likely |= {each: starts[each] for each in alike}
            is_overlay = looks_like_environment(start) and kustomization_files(self._tree, start)
            if (
                (looks_like_cluster(start) or is_overlay)
                and not alike
                and not any(is_within(other, start) for other in starts)
            ):
                likely |= {start: files} if (files := self._manifests_below(start)) else {}
        names = sorted(name for name in likely.keys() - set(known) if not survey.is_disabled(name))
        # One that is declared to start elsewhere does not start here.
        names = [name for name in names if not any(is_within(each.declared_in, name) for each in self.stranded)]
        return self._outermost([Entry(name, Basis.GUESSED) for name in names], likely)

    def _share_a_file(self, cluster: str, other: str) -> bool:
        """One of the same name, such as `apps.yaml`."""
        ours, theirs = ({basename(name) for name in self._tree.children(each)} for each in (cluster, other))
        return any(name.endswith(YAML_SUFFIXES) and name not in FILE_NAMES for name in ours & theirs)

    def _outermost(self, entries: list[Entry], files: Mapping[str, set[str]]) -> list[Outline]:
        """Walks each entry point, and leaves out those whose own `files` another one turns out to read."""
        found: list[Outline] = []
        for entry in entries:
            if not any(files[entry.directory] <= other.files for other in found):
                cluster = self._visit(entry)
                found = [other for other in found if not files[other.name] <= cluster.files] + [cluster]
        return found

    def _unread_beside(self, clusters: list[Outline]) -> dict[str, str]:
        """The directories in `clusters/` or `envs/` of which nothing is read, each with its likely start."""
        tree = self._tools.archiver.archive({})
        known = [each.name for each in clusters if each.is_cluster or looks_like_environment(each.name)]
        beside = {name: start for each in known for name, start in directories_beside(each, tree).items()}
        read = _files_of(clusters)
        return {name: start for name, start in beside.items() if read.isdisjoint(tree.names_below(name))}

    def _manifests_below(self, directory: str) -> set[str]:
        tree = self._tools.archiver.archive({})
        names = (name for name in tree.names_below(directory) if name.endswith(YAML_SUFFIXES))
        return set(kustomization_files(tree, directory)) or {name for name in names if is_manifest(tree.files[name])}

    def _unreached(self, clusters: list[Outline]) -> Iterator[Gap]:
        hidden = [gap.hides for cluster in clusters for gap in cluster.gaps if gap.hides]
        survey = self._survey(clusters)
        homes = {parent(each.declared_in) for each in self._declared.values() if each.location and not each.instance}
        starts = sorted(survey.starts().keys() - homes)
        reason = msg("no cluster reaches the Flux Kustomizations here; if one starts here, name it with {}", "--entry")
        gaps = [Gap(start, reason, start) for start in starts]
        reason = msg("no cluster applies the Flux Kustomizations in this file")
        gaps += [Gap(name, reason) for name in survey.left_out()]
        reason = msg("no cluster reads this directory; if one starts here, name it with {}", "--entry")
        for name in self._unread_beside(clusters):
            if self._manifests_below(name) and not any(is_within(gap.path, name) for gap in (*gaps, *self.gaps)):
                gaps.append(Gap(name, reason, name))
        return (gap for gap in gaps if not any(is_within(gap.path, directory) for directory in hidden))

    def _survey(self, clusters: list[Outline]) -> Survey:
        if (key := tuple(clusters)) not in self._surveys:
            declarations = {entry.location.file.path for entry in self._declared.values() if entry.location}
            self._surveys[key] = Survey(self._tools.archiver.archive({}), _files_of(clusters) | declarations)
        return self._surveys[key]

    def _visit(self, entry: Entry) -> Outline:
        if self._resting and (outline := self._resting(entry, self._settings)):
            return outline
        watch = ReadTracker(read={entry.location.file.path} if entry.location else set())
        tools = replace(self._tools, archiver=WatchedArchiver(self._tools.archiver, watch))
        cluster = ClusterWalk(entry, tools, self._settings.stated_for(entry.directory)).run()
        cluster = with_located_schemas(cluster, self._settings.schemas, watch.over(self._tree), tools.toolchain.remote)
        cluster = replace(cluster, assumptions=(*_guesses(cluster.root), *cluster.assumptions), watch=watch)
        self.walked[cluster.outline] = cluster
        return cluster.outline


def _files_of(clusters: list[Outline]) -> frozenset[str]:
    return frozenset().union(*(each.files for each in clusters))


def _guesses(root: Root) -> Iterator[Message]:
    entry = root.entry
    if entry.artifact_root != ROOT:
        yield msg("{} is taken for the top of the artifact, since the paths start there", entry.artifact_root)
    if entry.basis is Basis.LOOSE:
        yield msg("no Flux Kustomization here applies this tree, so its outermost kustomizations were built")
    elif entry.basis is Basis.BY_HAND:
        yield msg("{} is taken to be applied by hand, since no kustomization lists it", entry.directory)
    elif entry.basis is Basis.GUESSED and root.kustomization.is_assumed:
        yield msg("{} is taken for an entry point, since nothing else renders it", entry.directory)


def _is_part_of_more(entry: Entry) -> bool:
    """Its path is that of the directory with its bootstrap files, as seen from above or below this tree's root."""
    home = parent(parent(entry.location.file.path)) if entry.location else ROOT
    is_bootstrapped = not entry.instance
    return is_bootstrapped and (
        home == ROOT or entry.directory.endswith(f"/{home}") or home.endswith(f"/{entry.directory}")
    )
