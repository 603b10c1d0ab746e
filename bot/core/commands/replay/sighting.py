"""An error as it was last seen, and whether its absence from a later commit is a repair."""

from __future__ import annotations

from functools import cache

from msgspec import Struct

from bot.core.analysis.compare import is_uncovered, owners_of
from bot.core.analysis.judging.verdict import Identity, Judged, TreeResult, key_of
from bot.core.flux.fleet import Fleet
from bot.core.rules.rule import ChangeRule
from bot.core.source.tree import File


class Sighting(Struct, frozen=True, eq=False):
    fault: int
    """Its place in the ledger."""
    judged: Judged
    file: File | None
    base: Fleet | None
    """For the error of a change: what came before that change."""

    @classmethod
    def of(cls, fault: int, judged: Judged, verdict: TreeResult) -> Sighting:
        base = verdict.base if isinstance(judged.rule, ChangeRule) else None
        return cls(fault, judged, verdict.fleet.tree.files.get(judged.finding.span.path), base)

    def has_moved_to(self, other: Judged, verdict: TreeResult) -> bool:
        """Whether it is the same fault, in a file or a cluster that has since been renamed."""
        own, theirs = self.judged.identity, other.identity
        if (own.rule, own.field) != (theirs.rule, theirs.field):
            return False
        if own.cluster != theirs.cluster:
            is_gone = all(cluster.name != own.cluster for cluster in verdict.fleet.clusters)
            return is_gone and self.judged.finding.span == other.finding.span
        is_gone = not self.judged.finding.subject and own.subject not in verdict.fleet.tree.files
        return is_gone and not other.finding.subject

    def is_hidden_in(self, verdict: TreeResult) -> bool:
        broken = owners_of(each for each in verdict.findings if each.stops_build)
        is_unseen = is_uncovered(self.judged, verdict, broken) or self._has_lost_its_cluster(verdict, broken)
        return is_unseen and not self._is_seen_to_be_gone(verdict)

    def _has_lost_its_cluster(self, verdict: TreeResult, broken: set[tuple[str, str]]) -> bool:
        """A cluster may be retired. But if no other starts either, the entry point is merely gone or broken."""
        clusters = verdict.fleet.clusters
        roots = {(each.cluster, each.id) for cluster in clusters for each in cluster.kustomizations if each.is_root}
        return roots <= broken and all(cluster.name != self.judged.cluster for cluster in clusters)

    def _is_seen_to_be_gone(self, verdict: TreeResult) -> bool:
        """A broken build still shows most of its files, and so an edit that repairs one of them."""
        if self.file is None:
            return False
        fleet, path, digest = verdict.fleet, self.file.path, self.file.blob.digest
        if (file := fleet.tree.files.get(path)) is None:
            return all(other.blob.digest != digest for other in fleet.tree.files.values())
        is_read = any(path in cluster.files for cluster in fleet.clusters if cluster.name == self.judged.cluster)
        if file.blob.digest == digest or not is_read or any(document.problem for document in file.blob.documents):
            return False
        if self.judged.stops_build:
            return True
        finding = self.judged.finding
        key = self.judged.cluster, finding.owner.id if finding.owner else "", finding.subject
        is_set_aside = any(each.stops_build and each.finding.span.path == path for each in verdict.findings)
        return not is_set_aside and key not in map(key_of, fleet.objects())


def not_repaired(absent: list[Sighting], verdict: TreeResult) -> list[Sighting]:
    """Those that must be taken to be there still, although the verdict lacks them."""

    @cache
    def harm_since(base: Fleet, rule: ChangeRule) -> set[Identity]:
        errors = (finding for finding in rule.check(verdict.fleet, base) if finding.severity == "error")
        return {Judged(rule, finding).identity for finding in errors}

    def is_not_undone(sighting: Sighting) -> bool:
        """Later commits do not repeat a harmful change, but its harm stays."""
        base, rule = sighting.base, sighting.judged.rule
        return base is not None and isinstance(rule, ChangeRule) and sighting.judged.identity in harm_since(base, rule)

    return [each for each in absent if is_not_undone(each) or each.is_hidden_in(verdict)]


def without_reverts(errors: list[Judged], still_open: list[Sighting], verdict: TreeResult) -> list[Judged]:
    """To undo a change that Flux refused is its repair, though against its parent it looks like the same fault."""
    identities = {each.identity for each in errors}
    again = [each for each in still_open if each.base and each.judged.identity in identities]
    undone = {each.judged.identity for each in set(again) - set(not_repaired(again, verdict))}
    return [each for each in errors if each.identity not in undone]
