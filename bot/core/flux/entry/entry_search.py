"""Finds the entry points of a tree: those that it declares, and those that its layout suggests."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from posixpath import basename

from bot.core.flux.artifact.archiver import Archiver
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.entry.declared import below_its_top, declared_entries
from bot.core.flux.entry.directory_names import (
    are_side_by_side,
    directories_beside,
    is_archived,
    looks_like_cluster,
    looks_like_environment,
)
from bot.core.flux.entry.file_index import FileIndex, Survey, is_manifest
from bot.core.flux.entry.point import Basis, EntryPoint
from bot.core.flux.file_memo import FileMemo
from bot.core.flux.fleet import ClusterSummary
from bot.core.flux.gaps import Gap
from bot.core.flux.toolchain import Toolchain
from bot.core.memo import reachable
from bot.core.message import msg
from bot.core.settings.model import FILE_NAME
from bot.core.source.tree import ROOT, YAML_SUFFIXES, ancestors, parent

Visit = Callable[[Sequence[EntryPoint]], list[ClusterSummary]]
"""Walks each entry point. Those of one call may be walked side by side."""

Candidates = Mapping[str, set[str]]
"""Possible entry points, each with its own files. One whose files another cluster reads is only a part of that."""

_LIST_IT = msg("list each cluster's directory under {} in {}", "entries", FILE_NAME)


class EntrySearch:
    def __init__(
        self, archiver: Archiver, toolchain: Toolchain, visit: Visit, of_fleet: Sequence[ClusterSummary] = ()
    ) -> None:
        """`of_fleet` has the fleet's clusters. What they read of this tree needs no entry point here."""
        self._has_fleet, self._deployed = bool(of_fleet), frozenset[str]().union(*(each.files for each in of_fleet))
        self._tree, self._archiver, self._visit = archiver.repository, archiver, visit
        self._memo = FileMemo(toolchain.store, self._tree, "entry points")
        self._declared: dict[str, EntryPoint] = {}
        self.stranded: list[EntryPoint] = []
        for entry in declared_entries(self._tree, self._memo, toolchain):
            if self._tree.is_directory(entry.directory) and entry.directory not in self._declared:
                self._declared[entry.directory] = entry
            else:
                self.stranded.append(entry)
        self.gaps: list[Gap] = []
        self._found: list[ClusterSummary] = []
        self._tried: dict[str, ClusterSummary] = {}
        """Every guess that was walked, so that none is walked twice."""

    def named(self, directories: Sequence[str]) -> list[ClusterSummary]:
        self._memo.save()
        present = filter(self._tree.is_directory, dict.fromkeys(directories))
        return self._visit([self._declared.get(name) or EntryPoint(name, Basis.NAMED) for name in present])

    def unaided(self, before: Sequence[ClusterSummary]) -> list[ClusterSummary]:
        """`before` has the base's entry points. They stay, since a change that breaks one also hides its signs."""
        absent = [entry for entry in self.stranded if entry.directory not in self._declared]
        for entry in absent:
            reason = msg("a cluster is said to start from {}, which is not in this tree", entry.directory)
            self.gaps.append(Gap(entry.location.file.path if entry.location else entry.directory, reason, ROOT))
        if not self._declared and any(map(_is_part_of_more, absent)):
            return self._visit(list(filter(None, map(below_its_top, absent))))
        self._add(self._visit(list(self._declared.values())) if self._declared else self._guessed(before))
        self._add(self._beside())
        names = {each.name for each in self._found}
        in_either = [*self._found, *(each for each in before if each.name in names)]
        are_others_listed = any(each.kustomizations > 1 for each in in_either)
        self._add(self._applied_by_hand(before, are_others_listed=are_others_listed))
        if self._has_fleet:
            are_others_listed = are_others_listed or not self._deployed.isdisjoint(self._index.flux_files)
        if not are_others_listed and all(each.is_tentative for each in in_either):
            self._add(self._visit([EntryPoint(name, Basis.LOOSE) for name in self._survey.outermost_kustomizations()]))
        self.gaps += self._unreached()
        if not self._found and not self._has_fleet:
            reason = msg(
                "found no Flux Kustomization and no kustomization file; if there is a cluster, {}",
                _LIST_IT,
            )
            self.gaps.append(Gap(ROOT, reason, ROOT))
        self._memo.save()
        return self._found

    def _add(self, clusters: list[ClusterSummary]) -> None:
        if clusters:
            self._found += clusters
            for outdated in ("_survey", "_unread_beside"):
                vars(self).pop(outdated, None)

    @cached_property
    def _index(self) -> FileIndex:
        return FileIndex(self._archiver.archive({}), self._memo)

    @cached_property
    def _survey(self) -> Survey:
        """Of the files that no entry point has read so far."""
        declarations = frozenset(entry.location.file.path for entry in self._declared.values() if entry.location)
        return Survey(self._index, declarations.union(self._deployed, *(each.files for each in self._found)))

    def _guessed(self, before: Sequence[ClusterSummary]) -> list[ClusterSummary]:
        """The clusters among the starts, or if there is none, all the outermost starts."""
        survey, known = self._survey, {each.name for each in before if each.is_cluster}
        starts = dict(sorted(survey.starts.items(), key=lambda item: (not looks_like_cluster(item[0]), item[0])))
        # Any other start could only turn out to be a part or a library, so it is not built while there is a cluster.
        likely = {
            name for name in starts if name in known or looks_like_cluster(name) or survey.may_render_itself(name)
        }
        likely = {name for name in likely if name in known or not is_archived(name)} or likely
        # What applies a cluster's directory may be its real root.
        likely = reachable(likely, self._leaders(starts).__getitem__)
        for names in (likely, starts) if len(likely) < len(starts) else (starts,):
            found = self._outermost({name: files for name, files in starts.items() if name in names}, Basis.GUESSED)
            if clusters := [each for each in found if each.is_cluster or each.name in known]:
                return clusters
        return found

    def _beside(self) -> list[ClusterSummary]:
        """Clusters with no declaration of their own: they are laid out like one that is known."""
        starts, known = self._survey.starts, [each.name for each in self._found if each.is_cluster]

        def is_like(name: str, start: str) -> bool:
            return are_side_by_side(name, start) and ("clusters" in start.split("/") or self._share_a_file(name, start))

        likely = {start: files for start, files in starts.items() if any(is_like(name, start) for name in known)}
        starts_within = defaultdict(list)
        for start in starts:
            for directory in (start, *ancestors(start)):
                starts_within[directory].append(start)
        for directory, start in self._unread_beside.items():
            inside = list(filter(looks_like_cluster, starts_within[directory]))
            # Clusters may lie at different depths, as when only some are grouped by region.
            alike = [each for each in inside if not inside[1:] or any(self._share_a_file(name, each) for name in known)]
            likely |= {each: starts[each] for each in alike}
            is_overlay = looks_like_environment(start) and start in self._index.kustomizations
            may_start = (looks_like_cluster(start) or is_overlay) and not alike and not starts_within[start]
            if may_start and (files := self._manifests_below(start)):
                likely[start] = files
        # One that is declared to start elsewhere does not start here.
        elsewhere = {name for each in self.stranded for name in (each.declared_in, *ancestors(each.declared_in))}
        names = sorted(name for name in likely.keys() - {*known, *elsewhere} if not self._survey.is_disabled(name))
        return self._outermost({name: likely[name] for name in names}, Basis.GUESSED)

    def _applied_by_hand(self, before: Sequence[ClusterSummary], *, are_others_listed: bool) -> list[ClusterSummary]:
        may_list_more = any(gap.hides for each in self._found if each.is_cluster for gap in each.gaps)
        names = set(self._survey.applied_by_hand(are_others_listed=are_others_listed or may_list_more))
        # What a cluster applied until this change has been removed from it, and is not applied by hand.
        names = {name for name in names if not any(each.is_cluster and name in each.files for each in before)}
        names |= {each.name for each in before if each.name in self._tree.files} - self._survey.read
        return self._outermost({name: {name} for name in sorted(names)}, Basis.BY_HAND)

    def _outermost(self, candidates: Candidates, basis: Basis) -> list[ClusterSummary]:
        """Walks the candidates, and leaves out those that another one turns out to read."""
        found: dict[str, ClusterSummary] = {}
        readers: dict[str, set[str]] = defaultdict(set)  # for each file, the names of those that read it
        leaders, waiting = self._leaders(candidates), dict(candidates)
        owner_of = {name: owner for owner, files in candidates.items() for name in files}

        def is_read(name: str) -> bool:
            return any(other in found for other in set.intersection(*(readers[each] for each in candidates[name])))

        while waiting := {name: files for name, files in waiting.items() if not is_read(name)}:
            batch = _next_batch({name: leaders[name] & waiting.keys() for name in waiting})
            new = [name for name in batch if name not in self._tried]
            self._tried.update(zip(new, self._visit([EntryPoint(name, basis) for name in new]), strict=True))
            for name in batch:
                cluster = self._tried[name]
                del waiting[name]
                if is_read(name):
                    continue
                for file in cluster.files & owner_of.keys():
                    readers[file].add(name)
                    if candidates[owner_of[file]] <= cluster.files:
                        found.pop(owner_of[file], None)
                found[name] = cluster
        return list(found.values())

    def _leaders(self, candidates: Candidates) -> dict[str, set[str]]:
        """For each candidate, the others that seem to lead to it: by a Flux Kustomization's path, or by a scan."""
        leading_to = defaultdict(set)
        for name in candidates:
            is_scanned = name != ROOT and name not in self._index.kustomizations
            for path in (*self._survey.paths_from(name), *([name] if is_scanned else [])):
                leading_to[path].add(name)
        return {
            name: {other for path in (name, *ancestors(name)) for other in leading_to.get(path, ()) if other != name}
            for name in candidates
        }

    @cached_property
    def _unread_beside(self) -> dict[str, str]:
        """The directories in `clusters/` or `envs/` of which nothing is read, each with its likely start."""
        tree, read = self._index.tree, self._deployed.union(*(each.files for each in self._found))
        known = [each.name for each in self._found if each.is_cluster or looks_like_environment(each.name)]
        beside = {name: start for each in known for name, start in directories_beside(each, tree).items()}
        return {name: start for name, start in beside.items() if read.isdisjoint(tree.names_below(name))}

    def _share_a_file(self, cluster: str, other: str) -> bool:
        """One of the same name, such as `apps.yaml`."""
        ours, theirs = ({basename(name) for name in self._tree.children(each)} for each in (cluster, other))
        return any(name.endswith(YAML_SUFFIXES) and name not in FILE_NAMES for name in ours & theirs)

    def _manifests_below(self, directory: str) -> set[str]:
        tree = self._index.tree
        names = (name for name in tree.names_below(directory) if name.endswith(YAML_SUFFIXES))
        return set(self._index.kustomizations.get(directory) or (it for it in names if is_manifest(tree.files[it])))

    def _unreached(self) -> Iterator[Gap]:
        declaring = {
            parent(each.declared_in) for each in self._declared.values() if each.location and not each.instance
        }
        reason = msg("no cluster reaches the Flux Kustomizations here; if one starts here, {}", _LIST_IT)
        gaps = [Gap(start, reason, start) for start in sorted(self._survey.starts.keys() - declaring)]
        reason = msg("no cluster applies the Flux Kustomizations in this file")
        gaps += [Gap(name, reason) for name in self._survey.left_out()]
        reason = msg("no cluster reads this directory; if one starts here, {}", _LIST_IT)
        listed = {name for gap in (*gaps, *self.gaps) for name in (gap.path, *ancestors(gap.path))}
        gaps += [Gap(it, reason, it) for it in self._unread_beside if it not in listed and self._manifests_below(it)]
        hidden = {gap.hides for cluster in self._found for gap in cluster.gaps}
        return (gap for gap in gaps if hidden.isdisjoint((gap.path, *ancestors(gap.path))))


def _next_batch(leaders: Mapping[str, set[str]]) -> list[str]:
    """The candidates that are sure to be needed, as far as one can tell. One that another leads to waits for it."""
    first = list(filter(looks_like_cluster, leaders)) or list(leaders)
    followers = Counter(other for others in leaders.values() for other in others)
    return [name for name in first if not leaders[name]] or [max(leaders, key=followers.__getitem__)]


def _is_part_of_more(entry: EntryPoint) -> bool:
    """Whether this tree is a directory of the repository that Flux reads, or holds that repository in a directory.

    For example, `prod/flux-system/gotk-sync.yaml` says `path: clusters/prod`, so this tree is only `clusters/`.
    """
    written_for = parent(parent(entry.location.file.path)) if entry.location else ROOT
    is_bootstrapped = not entry.instance
    return is_bootstrapped and (
        written_for == ROOT
        or entry.directory.endswith(f"/{written_for}")
        or written_for.endswith(f"/{entry.directory}")
    )
