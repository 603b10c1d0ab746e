"""Finds the entry points of a tree: those that it declares, and those that its layout suggests."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from posixpath import basename

from bot.core.flux.artifact.archiver import Archiver
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.build.layers import kustomization_files
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.entry.declared import below_its_top, declared_entries
from bot.core.flux.entry.guess import Survey, is_manifest
from bot.core.flux.entry.layout import are_side_by_side, directories_beside, looks_like_cluster, looks_like_environment
from bot.core.flux.entry.point import Basis, Entry
from bot.core.flux.summary import ClusterSummary, Gap
from bot.core.message import msg
from bot.core.source.tree import ROOT, YAML_SUFFIXES, is_within, parent

Visit = Callable[[Sequence[Entry]], list[ClusterSummary]]
"""Walks each entry point. Those of one call may be walked side by side."""


class Search:
    def __init__(self, archiver: Archiver, kustomize: Kustomize, visit: Visit) -> None:
        self._tree, self._archiver, self._visit_all = archiver.repository, archiver, visit
        self._declared: dict[str, Entry] = {}
        self.stranded: list[Entry] = []
        for entry in declared_entries(self._tree, kustomize):
            if self._tree.is_directory(entry.directory) and entry.directory not in self._declared:
                self._declared[entry.directory] = entry
            else:
                self.stranded.append(entry)
        self.gaps: list[Gap] = []
        self._surveys: dict[tuple[ClusterSummary, ...], Survey] = {}

    def named(self, directories: Sequence[str]) -> list[ClusterSummary]:
        present = [directory for directory in dict.fromkeys(directories) if self._tree.is_directory(directory)]
        return [self._visit(self._declared.get(directory) or Entry(directory, Basis.NAMED)) for directory in present]

    def unaided(self, before: Sequence[ClusterSummary]) -> list[ClusterSummary]:
        clusters = self._visit_all(list(self._declared.values()))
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

    def _guessed(self, known: set[str]) -> list[ClusterSummary]:
        starts = self._survey([]).starts()
        names = sorted(starts, key=lambda start: (not looks_like_cluster(start), start))
        found = self._outermost([Entry(name, Basis.GUESSED) for name in names], starts)
        return [each for each in found if each.is_cluster or each.name in known] or found

    def _beside(self, clusters: list[ClusterSummary]) -> list[ClusterSummary]:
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

    def _outermost(self, entries: list[Entry], files: Mapping[str, set[str]]) -> list[ClusterSummary]:
        """Walks each entry point, and leaves out those whose own `files` another one turns out to read."""
        found: list[ClusterSummary] = []
        for entry in entries:
            if not any(files[entry.directory] <= other.files for other in found):
                cluster = self._visit(entry)
                found = [other for other in found if not files[other.name] <= cluster.files] + [cluster]
        return found

    def _unread_beside(self, clusters: list[ClusterSummary]) -> dict[str, str]:
        """The directories in `clusters/` or `envs/` of which nothing is read, each with its likely start."""
        tree = self._archiver.archive({})
        known = [each.name for each in clusters if each.is_cluster or looks_like_environment(each.name)]
        beside = {name: start for each in known for name, start in directories_beside(each, tree).items()}
        read = _files_of(clusters)
        return {name: start for name, start in beside.items() if read.isdisjoint(tree.names_below(name))}

    def _manifests_below(self, directory: str) -> set[str]:
        tree = self._archiver.archive({})
        names = (name for name in tree.names_below(directory) if name.endswith(YAML_SUFFIXES))
        return set(kustomization_files(tree, directory)) or {name for name in names if is_manifest(tree.files[name])}

    def _unreached(self, clusters: list[ClusterSummary]) -> Iterator[Gap]:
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

    def _survey(self, clusters: list[ClusterSummary]) -> Survey:
        if (key := tuple(clusters)) not in self._surveys:
            declarations = {entry.location.file.path for entry in self._declared.values() if entry.location}
            self._surveys[key] = Survey(self._archiver.archive({}), _files_of(clusters) | declarations)
        return self._surveys[key]

    def _visit(self, entry: Entry) -> ClusterSummary:
        return self._visit_all([entry])[0]


def _files_of(clusters: list[ClusterSummary]) -> frozenset[str]:
    return frozenset().union(*(each.files for each in clusters))


def _is_part_of_more(entry: Entry) -> bool:
    """Its path is that of the directory with its bootstrap files, as seen from above or below this tree's root."""
    home = parent(parent(entry.location.file.path)) if entry.location else ROOT
    is_bootstrapped = not entry.instance
    return is_bootstrapped and (
        home == ROOT or entry.directory.endswith(f"/{home}") or home.endswith(f"/{entry.directory}")
    )
