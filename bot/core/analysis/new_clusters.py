"""Advice for a cluster that the change adds. It should not edit a file that works for the older clusters."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from bot.core.analysis.tree_result import FindingGroup, TreeResult
from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import Cluster
from bot.core.flux.gaps import source_file_of
from bot.core.flux.objects import Kustomization
from bot.core.message import Message, listing, msg
from bot.core.model.change import cluster_changes
from bot.core.rules.finding import Finding

_MOST_COMPARED = 3
_SHAPE_THE_BUILD = ("targetNamespace", "postBuild", "decryption", "patches", "components", "images", "commonMetadata")


class NewClusters:
    def __init__(self, result: TreeResult, old: Sequence[FindingGroup]) -> None:
        """`old` are the findings that the base has too."""
        self._fleet, self._base, self._old = result.fleet, result.base, old

    def advised(self, group: FindingGroup) -> FindingGroup:
        """Adds how the older clusters avoid the fault, if it is only in new ones."""
        if not self._is_new(group):
            return group
        first = group[0]
        note, advice = self._comparison(first)
        if note and first.lack:  # the rule may have found the same file of the same cluster
            first = replace(first, notes=tuple(each for each in first.notes if each.parts[-1] != note.parts[-1]))
        return replace(first.noted(note), place=first.span, help=advice or first.help), *group[1:]

    def is_misplaced(self, fix: Fix, group: FindingGroup) -> bool:
        """Whether it edits a file that works for the others, although the new cluster could do as they do."""
        is_shared = self._is_new(group) and any(self._readers(edit.path) for edit in fix.edits)
        return is_shared and self._comparison(group[0])[1] is not None

    def _is_new(self, group: FindingGroup) -> bool:
        base, names = self._base, {each.cluster for each in group}
        if base is None or "" in names or not names.isdisjoint(base.entries):
            return False
        changes = cluster_changes(self._fleet, base)
        return all(name in changes and changes[name].is_new for name in names)  # and not only renamed

    def _readers(self, path: str) -> list[str]:
        """The older clusters that deploy the file, if the change leaves it alone."""
        assert self._base
        was, now = self._base.tree.files.get(path), self._fleet.tree.files.get(path)
        if not (was and now and was.blob.digest == now.blob.digest):
            return []
        return [each.name for each in self._fleet.summaries if each.name in self._base.entries and path in each.files]

    def _comparison(self, finding: Finding) -> tuple[Message | None, Message | None]:
        """A note, and advice to replace the rule's own."""
        name, path = finding.cluster, finding.span.path
        old = (each for group in self._old for each in group if each.rule == finding.rule)
        if alike := sorted({each.cluster for each in old if each.span == finding.span and each.cluster}):
            return msg("{} is new, and shares this fault with {}", name, listing(alike)), None
        readers = self._readers(path)
        leave = msg("leave {} as it is, since it works for {}", path, listing(readers))
        for other in self._most_alike(name, readers):
            if (lack := finding.lack) and (home := lack.file_in(other)):
                note = msg("{} is new; {} defines {} in {}", name, other.name, lack.title, home)
                return note, msg("add {} to {} too, and {}", lack.title, name, leave) if readers else None
            twin = next((each for each in other.kustomizations if finding.owner and each.id == finding.owner.id), None)
            if readers and twin and (difference := _difference(finding, twin)):
                return msg("{} is new; {}", name, difference[0]), msg("{}, and {}", difference[1], leave)
        return msg("{} is new; this file works for {}", name, listing(readers)) if readers else None, None

    def _most_alike(self, name: str, readers: Sequence[str]) -> Sequence[Cluster]:
        """Of the `readers`, or else of all older clusters, those that share most files with the new one."""
        assert self._base
        files = {each.name: each.files for each in self._fleet.summaries}
        names = readers or [each for each in files if each in self._base.entries]
        nearest = sorted(names, key=lambda each: (-len(files[each] & files[name]), each))[:_MOST_COMPARED]
        return self._fleet.with_affected(set(nearest)).affected


def _difference(finding: Finding, twin: Kustomization) -> tuple[Message, Message] | None:
    """What another cluster's Flux Kustomization of the same name does otherwise, and the edit that would match it."""
    own = finding.owner
    if not own or not finding.depends_on_kustomization_spec or finding.lack:
        return None
    if lacking := [key for key in _SHAPE_THE_BUILD if twin.spec.get(key) and not own.spec.get(key)]:
        note = msg("{} sets {} in {}", twin.cluster, listing(lacking), source_file_of(twin))
        return note, msg("do the same in {}", source_file_of(own))
    if own.built and twin.built and (ours := own.built.layout.directory) != (theirs := twin.built.layout.directory):
        note = msg("{} deploys this file through {}", twin.cluster, theirs)
        return note, msg("do in {} what {} does", ours, theirs)
    return None
