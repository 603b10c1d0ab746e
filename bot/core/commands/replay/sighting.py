"""An error as it was last seen, and whether its absence from a later commit is a repair."""

from __future__ import annotations

from functools import cache

from msgspec import Struct

from bot.core.analysis.checks import check_change
from bot.core.analysis.compare import OwnerKey, is_uncovered, owners_of
from bot.core.analysis.tree_result import TreeResult
from bot.core.flux.fleet import Fleet
from bot.core.rules.finding import Finding, Identity
from bot.core.source.tree import File


class Sighting(Struct, frozen=True, eq=False):
    fault: int
    """Its position in `ErrorHistory.faults`."""
    finding: Finding
    file: File | None
    base: Fleet | None
    """For the error of a change: what came before that change."""

    @classmethod
    def of(cls, fault: int, finding: Finding, result: TreeResult) -> Sighting:
        base = result.base if finding.needs_base else None
        return cls(fault, finding, result.fleet.tree.files.get(finding.span.path), base)

    def may_have_become(self, other: Finding, result: TreeResult) -> bool:
        """Of an error of the same rule and field. A cluster or a file may be renamed while a broken build hides it."""
        own = self.finding
        if own.cluster != other.cluster:
            return own.cluster not in result.fleet.entries and own.span == other.span
        return not own.subject and not other.subject and own.span.path not in result.fleet.tree.files

    def is_hidden_in(self, result: TreeResult, broken: set[OwnerKey]) -> bool:
        is_unseen = is_uncovered(self.finding, result, broken) or self._has_lost_its_cluster(result, broken)
        return is_unseen and not self._is_seen_to_be_gone(result)

    def _has_lost_its_cluster(self, result: TreeResult, broken: set[OwnerKey]) -> bool:
        """A cluster may be retired. But if no other starts either, the entry point is merely gone or broken."""
        clusters = result.fleet.affected
        roots = {(each.cluster, each.id) for cluster in clusters for each in cluster.kustomizations if each.is_root}
        return roots <= broken and all(cluster.name != self.finding.cluster for cluster in clusters)

    def _is_seen_to_be_gone(self, result: TreeResult) -> bool:
        """A broken build still shows most of its files, and so an edit that repairs one of them."""
        if self.file is None:
            return False
        fleet, path, digest = result.fleet, self.file.path, self.file.blob.digest
        if (file := fleet.tree.files.get(path)) is None:
            return all(other.blob.digest != digest for other in fleet.tree.files.values())
        clusters = [each for each in fleet.affected if each.name == self.finding.cluster]
        is_read = any(path in cluster.files for cluster in clusters)
        if file.blob.digest == digest or not is_read or any(document.problem for document in file.blob.documents):
            return False
        if self.finding.stops_build:
            return True
        is_set_aside = any(each.stops_build and each.span.path == path for each in result.findings)
        owner, subject = self.finding.owner, self.finding.subject
        held = (each for cluster in clusters for each in cluster.objects if owner and each.owner.id == owner.id)
        return not is_set_aside and all(each.id != subject for each in held)


def not_repaired(absent: list[Sighting], result: TreeResult) -> list[Sighting]:
    """Those that must be taken to be still there, although this commit does not show them."""

    @cache
    def harm_since(base: Fleet) -> set[Identity]:
        return {each.identity for each in check_change(result.fleet, base) if each.fails}

    def is_not_undone(sighting: Sighting) -> bool:
        """Later commits do not repeat a harmful change, but its harm stays."""
        return sighting.base is not None and sighting.finding.identity in harm_since(sighting.base)

    broken = owners_of(each for each in result.findings if each.stops_build)
    return [each for each in absent if is_not_undone(each) or each.is_hidden_in(result, broken)]


def without_reverts(errors: list[Finding], still_open: list[Sighting], result: TreeResult) -> list[Finding]:
    """To undo a change that Flux refused is its repair, though against its parent it looks like the same fault."""
    identities = {each.identity for each in errors}
    again = [each for each in still_open if each.base and each.finding.identity in identities]
    undone = {each.finding.identity for each in set(again) - set(not_repaired(again, result))}
    return [each for each in errors if each.identity not in undone]
