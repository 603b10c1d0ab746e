"""An error as it was last seen, and whether its absence from a later commit is a repair."""

from __future__ import annotations

from functools import cache

from msgspec import Struct

from bot.core.analysis.checks import check_change
from bot.core.analysis.compare import is_uncovered, owners_of
from bot.core.analysis.tree_result import TreeResult, key_of
from bot.core.flux.fleet import Fleet
from bot.core.rules.finding import Finding, Identity
from bot.core.source.tree import File


class Sighting(Struct, frozen=True, eq=False):
    fault: int
    """Its place in the ledger."""
    judged: Finding
    file: File | None
    base: Fleet | None
    """For the error of a change: what came before that change."""

    @classmethod
    def of(cls, fault: int, judged: Finding, verdict: TreeResult) -> Sighting:
        base = verdict.base if judged.needs_base else None
        return cls(fault, judged, verdict.fleet.tree.files.get(judged.span.path), base)

    def has_moved_to(self, other: Finding, verdict: TreeResult) -> bool:
        """Whether it is the same fault, in a file or a cluster that has since been renamed."""
        own, theirs = self.judged.identity, other.identity
        if (own.rule, own.field) != (theirs.rule, theirs.field):
            return False
        if own.cluster != theirs.cluster:
            is_gone = all(cluster.name != own.cluster for cluster in verdict.fleet.affected)
            return is_gone and self.judged.span == other.span
        is_gone = not self.judged.subject and own.subject not in verdict.fleet.tree.files
        return is_gone and not other.subject

    def is_hidden_in(self, verdict: TreeResult) -> bool:
        broken = owners_of(each for each in verdict.findings if each.stops_build)
        is_unseen = is_uncovered(self.judged, verdict, broken) or self._has_lost_its_cluster(verdict, broken)
        return is_unseen and not self._is_seen_to_be_gone(verdict)

    def _has_lost_its_cluster(self, verdict: TreeResult, broken: set[tuple[str, str]]) -> bool:
        """A cluster may be retired. But if no other starts either, the entry point is merely gone or broken."""
        clusters = verdict.fleet.affected
        roots = {(each.cluster, each.id) for cluster in clusters for each in cluster.kustomizations if each.is_root}
        return roots <= broken and all(cluster.name != self.judged.cluster for cluster in clusters)

    def _is_seen_to_be_gone(self, verdict: TreeResult) -> bool:
        """A broken build still shows most of its files, and so an edit that repairs one of them."""
        if self.file is None:
            return False
        fleet, path, digest = verdict.fleet, self.file.path, self.file.blob.digest
        if (file := fleet.tree.files.get(path)) is None:
            return all(other.blob.digest != digest for other in fleet.tree.files.values())
        is_read = any(path in cluster.files for cluster in fleet.affected if cluster.name == self.judged.cluster)
        if file.blob.digest == digest or not is_read or any(document.problem for document in file.blob.documents):
            return False
        if self.judged.stops_build:
            return True
        finding = self.judged
        key = self.judged.cluster, finding.owner.id if finding.owner else "", finding.subject
        is_set_aside = any(each.stops_build and each.span.path == path for each in verdict.findings)
        return not is_set_aside and key not in map(key_of, fleet.affected_objects())


def not_repaired(absent: list[Sighting], verdict: TreeResult) -> list[Sighting]:
    """Those that must be taken to be there still, although the verdict lacks them."""

    @cache
    def harm_since(base: Fleet) -> set[Identity]:
        return {each.identity for each in check_change(verdict.fleet, base) if each.fails}

    def is_not_undone(sighting: Sighting) -> bool:
        """Later commits do not repeat a harmful change, but its harm stays."""
        return sighting.base is not None and sighting.judged.identity in harm_since(sighting.base)

    return [each for each in absent if is_not_undone(each) or each.is_hidden_in(verdict)]


def without_reverts(errors: list[Finding], still_open: list[Sighting], verdict: TreeResult) -> list[Finding]:
    """To undo a change that Flux refused is its repair, though against its parent it looks like the same fault."""
    identities = {each.identity for each in errors}
    again = [each for each in still_open if each.base and each.judged.identity in identities]
    undone = {each.judged.identity for each in set(again) - set(not_repaired(again, verdict))}
    return [each for each in errors if each.identity not in undone]
