"""An error as it was last seen, and whether its absence from a later commit is a repair."""

from __future__ import annotations

from dataclasses import dataclass

from bot.core.analysis.compare import is_uncovered, owners_of
from bot.core.analysis.judge import Judged, Verdict, key_of
from bot.core.flux.fleet import Fleet
from bot.core.rules.rule import ChangeRule
from bot.core.source.tree import File


@dataclass(frozen=True, eq=False)
class Sighting:
    fault: int
    """Its place in the ledger."""
    judged: Judged
    file: File | None
    base: Fleet | None
    """For the error of a change: what came before that change."""

    @classmethod
    def of(cls, fault: int, judged: Judged, verdict: Verdict) -> Sighting:
        base = verdict.base if isinstance(judged.rule, ChangeRule) else None
        return cls(fault, judged, verdict.fleet.tree.files.get(judged.finding.span.path), base)

    def has_moved_to(self, other: Judged, verdict: Verdict) -> bool:
        """Whether it is the fault of a file that has since been renamed."""
        own = self.judged.identity
        is_gone = not self.judged.finding.subject and own.subject not in verdict.fleet.tree.files
        return is_gone and not other.finding.subject and other.identity._replace(subject=own.subject) == own

    def outlasts(self, verdict: Verdict) -> bool:
        """Whether it must be taken to be there still, although the verdict lacks it."""
        rule = self.judged.rule
        # The next commit does not repeat a harmful change, but the harm stays until the change is undone.
        if self.base and isinstance(rule, ChangeRule):
            found = (Judged(rule, finding) for finding in rule.check(verdict.fleet, self.base))
            if any(each.identity == self.judged.identity for each in found):
                return True
        broken = owners_of(each for each in verdict.findings if each.stops_build)
        return is_uncovered(self.judged, verdict, broken) and not self._is_seen_to_be_gone(verdict)

    def _is_seen_to_be_gone(self, verdict: Verdict) -> bool:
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
