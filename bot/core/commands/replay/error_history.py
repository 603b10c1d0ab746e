"""Follows each error from the commit that brings it to the one that repairs it."""

from __future__ import annotations

from collections import defaultdict, deque

from msgspec.structs import replace

from bot.core.analysis.compare import Baseline, compare, owners_of
from bot.core.analysis.minimal_repair import AnalyseTree
from bot.core.analysis.presenting.present import Presenter
from bot.core.analysis.tree_result import FindingGroup, TreeResult, grouped_findings
from bot.core.commands.replay.result import Fault, Warned
from bot.core.commands.replay.sighting import Sighting, not_repaired, without_reverts
from bot.core.rules.finding import Finding, Identity
from bot.core.source.history import Commit, History


class ErrorHistory:
    def __init__(self, history: History) -> None:
        self._history = history
        self._open: list[Sighting] = []
        self.faults: list[Fault] = []
        self.stopped: list[Commit] = []
        self.warnings: list[Warned] = []

    def record(self, commit: Commit, result: TreeResult, before: TreeResult | None, analyse_tree: AnalyseTree) -> None:
        """With no commit before it, every error is taken to be older than the replay."""
        known = compare(result, before, analyse_tree, wants_repaired_base=False).old if before else set(result.findings)
        brought, kept = ([each for each in result.findings if (each in known) == side] for side in (False, True))
        new, old = (without_reverts(_errors(findings), self._open, result) for findings in (brought, kept))
        seen, absent, unknown = self._recognise([*old, *new], result, Baseline(result, before) if before else None)
        presenter, is_new = Presenter(result.fleet, before.fleet if before else None), set(new).__contains__
        for number in {each.fault for each in seen if is_new(each.finding)}:
            self.faults[number] = replace(self.faults[number], returns=(*self.faults[number].returns, commit))
        for cause in grouped_findings(filter(is_new, unknown)):
            seen += self._opened(Fault(presenter.diagnostic(cause), commit), cause, result)
        for cause in grouped_findings(each for each in unknown if not is_new(each)):
            fault = Fault(presenter.diagnostic(cause), None)
            seen += self._opened(self._uncovered(fault, cause, commit, absent) if before else fault, cause, result)
        self._open = seen + not_repaired(absent, result)
        for number in {each.fault for each in absent} - {each.fault for each in self._open}:
            self.faults[number] = replace(self.faults[number], repaired=commit)
        warnings = [cause for cause in grouped_findings(brought) if not _errors(list(cause))]
        self.warnings += [Warned(commit, presenter.diagnostic(cause)) for cause in warnings]
        if new:
            self.stopped.append(commit)

    def _recognise(
        self, errors: list[Finding], result: TreeResult, baseline: Baseline | None
    ) -> tuple[list[Sighting], list[Sighting], list[Finding]]:
        """The open faults that show again, those that do not, and the errors that belong to neither."""
        waiting: dict[Identity, deque[Sighting]] = defaultdict(deque)
        for sighting in self._open:
            waiting[sighting.finding.identity].append(sighting)
        seen, unmatched, unknown = [], [], []
        for finding in errors:
            same = waiting.get(finding.identity) or (baseline and waiting.get(baseline.identity_in_base(finding)))
            if same:
                seen.append(Sighting.of(same.popleft().fault, finding, result))
            else:
                unmatched.append(finding)
        absent = defaultdict(list)
        for each in (each for group in waiting.values() for each in group):
            absent[each.finding.rule, each.finding.field].append(each)
        for finding in unmatched:
            alike = absent[finding.rule, finding.field]
            if moved := next((each for each in alike if each.may_have_become(finding, result)), None):
                alike.remove(moved)
                seen.append(Sighting.of(moved.fault, finding, result))
            else:
                unknown.append(finding)
        return seen, [each for group in absent.values() for each in group], unknown

    def _opened(self, fault: Fault, cause: FindingGroup, result: TreeResult) -> list[Sighting]:
        self.faults.append(fault)
        return [Sighting.of(len(self.faults) - 1, finding, result) for finding in cause]

    def _uncovered(self, fault: Fault, cause: FindingGroup, commit: Commit, absent: list[Sighting]) -> Fault:
        """It came while a broken build hid its place: when its line was written, or else when that build broke."""
        above = {(each.cluster, each.id) for finding in cause if (owner := finding.owner) for each in owner.lineage()}
        covers = [each for each in absent if each.finding.stops_build and owners_of([each.finding]) & above]
        broke = min((self.faults[each.fault].introduced for each in covers), key=self._age_order, default=None)
        written = self._history.author_of(fault.error.path, fault.error.line, commit)
        return replace(fault, introduced=max(broke, written, key=self._age_order), was_hidden=True)

    def _age_order(self, commit: Commit | None) -> int:
        return self._history.commits.index(commit) if commit else -1


def _errors(findings: list[Finding]) -> list[Finding]:
    return [each for each in findings if each.severity == "error"]
