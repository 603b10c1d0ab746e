"""Follows each error from the commit that brings it to the one that repairs it."""

from __future__ import annotations

from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from bot.core.analysis.analyser import Analyser
from bot.core.analysis.compare import Baseline, OwnerKey, compare, is_uncovered, owners_of
from bot.core.analysis.minimal_repair import AnalyseTree
from bot.core.analysis.presenting.present import Presenter
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.tree_result import FindingGroup, TreeResult, grouped_findings
from bot.core.commands.replay.result import Fault, Replay, Warned
from bot.core.flux.fleet import Fleet
from bot.core.memo import grouped
from bot.core.rules.finding import Consequence, Finding, Identity
from bot.core.source.history import Commit, History
from bot.core.source.tree import File


class _Sighting(Struct, frozen=True, eq=False):
    """An error as it was last seen."""

    fault: Fault
    finding: Finding
    file: File | None
    base: Fleet | None
    """For the error of a change: what came before that change."""

    @classmethod
    def of(cls, fault: Fault, finding: Finding, result: TreeResult) -> _Sighting:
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


def _not_repaired(absent: list[_Sighting], result: TreeResult, analyser: Analyser) -> list[_Sighting]:
    """Those that must be taken to be still there, although this commit does not show them."""

    @cache
    def harm_since(base: Fleet) -> set[Identity]:
        return {each.identity for each in analyser.check_change(result.fleet, base) if each.fails}

    def is_not_undone(sighting: _Sighting) -> bool:
        """Later commits do not repeat a harmful change, but its harm stays."""
        return sighting.base is not None and sighting.finding.identity in harm_since(sighting.base)

    broken = owners_of(each for each in result.findings if each.stops_build)
    return [each for each in absent if is_not_undone(each) or each.is_hidden_in(result, broken)]


def _without_reverts(
    errors: list[Finding], still_open: list[_Sighting], result: TreeResult, analyser: Analyser
) -> list[Finding]:
    """To undo a change that Flux refused is its repair, though against its parent it looks like the same fault."""
    identities = {each.identity for each in errors}
    again = [each for each in still_open if each.base and each.finding.identity in identities]
    undone = {each.finding.identity for each in set(again) - set(_not_repaired(again, result, analyser))}
    return [each for each in errors if each.identity not in undone]


class ErrorHistory:
    def __init__(self, history: History, replay: Replay, analyser: Analyser) -> None:
        """It adds to the `replay` its faults, its warnings and the commits that would have been stopped."""
        self._history, self._replay, self._analyser = history, replay, analyser
        self._open: list[_Sighting] = []

    def record(self, commit: Commit, result: TreeResult, before: TreeResult | None, analyse_tree: AnalyseTree) -> None:
        """With no commit before it, every error is taken to be older than the replay."""
        known = compare(result, before, analyse_tree, wants_repaired_base=False).old if before else set(result.findings)
        brought, kept = ([each for each in result.findings if (each in known) == side] for side in (False, True))
        ours = {each.finding.identity for each in self._open}  # a fault in the fleet counts if a commit here caused it
        kept = [each for each in kept if not each.is_foreign or each.identity in ours]
        new, old = (_without_reverts(_errors(each), self._open, result, self._analyser) for each in (brought, kept))
        seen, absent, unknown = self._recognise([*old, *new], result, Baseline(result, before) if before else None)
        presenter, is_new = Presenter(Secrets(result.fleet, before.fleet if before else None)), set(new).__contains__
        for fault in {each.fault for each in seen if is_new(each.finding)}:
            fault.returns += (commit,)
        for group in grouped_findings(filter(is_new, unknown)):
            seen += self._opened(Fault(presenter.diagnostic(group), commit), group, result)
        for group in grouped_findings(each for each in unknown if not is_new(each)):
            fault = Fault(presenter.diagnostic(group), None)
            seen += self._opened(self._uncovered(fault, group, commit, absent) if before else fault, group, result)
        self._open = seen + _not_repaired(absent, result, self._analyser)
        for fault in {each.fault for each in absent} - {each.fault for each in self._open}:
            fault.repaired = commit
        judged = (each for each in brought if each.consequence is not Consequence.UNCHECKED)
        warnings = [group for group in grouped_findings(judged) if not _errors(list(group))]
        self._replay.warnings += [Warned(commit, presenter.diagnostic(group)) for group in warnings]
        if new:
            self._replay.stopped.append(commit)

    def _recognise(
        self, errors: list[Finding], result: TreeResult, baseline: Baseline | None
    ) -> tuple[list[_Sighting], list[_Sighting], list[Finding]]:
        """The open faults that show again, those that do not, and the errors that belong to neither."""
        waiting = grouped(reversed(self._open), lambda each: each.finding.identity)
        seen, unmatched, unknown = [], [], []
        for finding in errors:
            same = waiting.get(finding.identity) or (baseline and waiting.get(baseline.identity_in_base(finding)))
            if same:
                seen.append(_Sighting.of(same.pop().fault, finding, result))
            else:
                unmatched.append(finding)
        left = reversed([each for group in waiting.values() for each in group])
        absent = grouped(left, lambda each: (each.finding.rule, each.finding.field))
        for finding in unmatched:
            alike = absent.get((finding.rule, finding.field), [])
            if moved := next((each for each in alike if each.may_have_become(finding, result)), None):
                alike.remove(moved)
                seen.append(_Sighting.of(moved.fault, finding, result))
            else:
                unknown.append(finding)
        return seen, [each for group in absent.values() for each in group], unknown

    def _opened(self, fault: Fault, group: FindingGroup, result: TreeResult) -> list[_Sighting]:
        self._replay.faults.append(fault)
        return [_Sighting.of(fault, finding, result) for finding in group]

    def _uncovered(self, fault: Fault, group: FindingGroup, commit: Commit, absent: list[_Sighting]) -> Fault:
        """It came while a broken build hid its place: when its line was written, or else when that build broke."""
        above = {(each.cluster, each.id) for finding in group if (owner := finding.owner) for each in owner.lineage()}
        failures = [each for each in absent if each.finding.stops_build and owners_of([each.finding]) & above]
        broke = min((each.fault.introduced for each in failures), key=self._position, default=None)
        written = self._history.author_of(fault.error.path, fault.error.line, commit)
        return replace(fault, introduced=max(broke, written, key=self._position), was_hidden=True)

    def _position(self, commit: Commit | None) -> int:
        return self._history.commits.index(commit) if commit else -1


def _errors(findings: list[Finding]) -> list[Finding]:
    return [each for each in findings if each.severity == "error"]
