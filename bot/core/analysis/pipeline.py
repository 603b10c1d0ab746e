"""Judges a head beside its base, and tells what the change brings."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.analysis.analyser import Analyser, with_changes_since, with_comments_judged
from bot.core.analysis.cache.roster import Roster
from bot.core.analysis.compare import Comparison, compare, compare_with_unseen
from bot.core.analysis.context import Context
from bot.core.analysis.presenting.head_lines import edits_in_head
from bot.core.analysis.presenting.present import Presenter
from bot.core.analysis.proving.proof import Proposal
from bot.core.analysis.proving.prove import Prover
from bot.core.analysis.report import Diagnostic
from bot.core.analysis.tree_result import FindingGroup, TreeResult, grouped_findings
from bot.core.errors import ExhaustedError, LimitError
from bot.core.settings.model import FILE_NAME
from bot.core.settings.read import settings_digest, settings_of
from bot.core.source.merge import MergeResult, landing
from bot.core.source.tree import Tree


class Analysis:
    def __init__(self, head: Tree, tip: Tree | None, fork: Tree | None, context: Context) -> None:
        self.merge = MergeResult(head, head, Tree()) if tip is None else _landing(head, tip, fork)
        self.base_failure: str | None = None
        """The limit that the base passes. It then counts as having no cluster, or no change could ever repair it."""
        analyser, awake = Analyser(context.trusting(head if tip is None else tip)), set[str]()
        while True:
            roster, self.before, self.verdict = self._examine(analyser, awake, has_base=tip is not None)
            comparison = self._compare(analyser)
            if comparison.repaired_base:
                self.verdict = with_changes_since(comparison.repaired_base, self.verdict)
            if not context.entries:  # or a cluster that was left out may need a comment
                self.verdict = with_comments_judged(self.verdict)
            new = [each for each in self.verdict.findings if each not in comparison.old]
            old = [each for each in self.verdict.findings if each in comparison.old]
            kept = list(roster.findings())
            revived = {each.revived(): each for each in kept if each.is_preexisting}
            (old if self.before else new).extend(revived)
            self.new, self.old = grouped_findings(new), grouped_findings(old)
            self._kept_fixes = None if self.before else roster.kept_fixes(self.verdict)
            edits = {fix.edits for each in new for fix in each.candidates}
            wrongly = roster.wrongly_resting(self.verdict, edits)
            wrongly |= self._kept_fixes.recall(self.new, revived) if self._kept_fixes else set()
            if not wrongly:
                break
            awake |= wrongly
        self.undecided = grouped_findings(comparison.undecided)
        self.turned_off = grouped_findings(
            [*self.verdict.turned_off, *(each.revived() for each in kept if each.is_off)]
        )
        resting = {each.revived(): each.excuse for each in kept if each.excuse}
        self.ignored = {**self.verdict.ignored, **resting}
        self.ignored_before = {each.identity for each in (*self.before.ignored, *resting)} if self.before else set()
        self.prover = Prover(analyser, self.verdict, self.before, comparison.repaired_base)

    def _examine(
        self, analyser: Analyser, awake: set[str], *, has_base: bool
    ) -> tuple[Roster, TreeResult | None, TreeResult]:
        result, base = self.merge.result, self.merge.base
        if not has_base:
            roster = Roster(analyser.memory, result, None, awake)
            return roster, None, roster.settled(analyser.analyse_tree(result, resting=roster.in_first))
        roster = Roster(analyser.memory, base, result, awake)
        try:
            before = analyser.analyse_tree(base, more_entries=settings_of(result).entries, resting=roster.in_first)
        except (LimitError, ExhaustedError) as error:
            roster = Roster(analyser.memory, base, result, awake)  # with a cold cache, no cluster would rest either
            nothing = analyser.analyse_tree(Tree())
            before, self.base_failure = replace(nothing, fleet=replace(nothing.fleet, tree=base)), str(error)
        before = roster.settled(before)
        return roster, before, analyser.analyse_tree(result, before.fleet, resting=roster.in_head)

    def _compare(self, analyser: Analyser) -> Comparison:
        if self.before is None:
            return Comparison()
        return (compare_with_unseen if self.base_failure else compare)(self.verdict, self.before, analyser.analyse_tree)

    def diagnostics(self, presenter: Presenter) -> Iterator[Diagnostic]:
        """The new causes, with their fixes."""
        proposals = self.proposals()
        for cause in self.new:
            shown = presenter.diagnostic(cause, proposals[cause].fix if cause in proposals else None)
            if self._kept_fixes:
                fix = self._kept_fixes.settle(cause, shown.fix, all_were_tried=not self.prover.is_spent)
                shown = replace(shown, fix=fix)
            yield shown

    def proposals(self) -> dict[FindingGroup, Proposal]:
        """For each new cause, its best fix, if that holds and can be made in the head."""
        # A fix also reaches the clusters in which its cause is old, so it is proved for all of them.
        whole = {each: cause for cause in grouped_findings(self.verdict.findings) for each in cause}
        wholes = {cause: whole[cause[0]] for cause in self.new if all(each in whole for each in cause)}
        fixes = self.prover.best_fixes(list(wholes.values()))
        return {
            cause: Proposal(everywhere, fixes[everywhere])
            for cause, everywhere in wholes.items()
            if everywhere in fixes and edits_in_head(self.merge, fixes[everywhere].edits)
        }


def _landing(head: Tree, tip: Tree, fork: Tree | None) -> MergeResult:
    merge = landing(head, tip, fork)
    if merge.conflict is None:
        return merge
    # The settings are the tip's even so, and a head that left them alone has not changed them.
    is_edited = settings_digest(head) != settings_digest(merge.base)
    head = head if is_edited else _with_settings(head, tip)
    return replace(merge, head=head, result=head, base=_with_settings(merge.base, tip))


def _with_settings(tree: Tree, source: Tree) -> Tree:
    files = {name: file for name, file in tree.files.items() if name != FILE_NAME}
    return replace(tree, files=files | ({FILE_NAME: source.files[FILE_NAME]} if FILE_NAME in source.files else {}))
