"""Proves fixes by analysing the edited tree: many at a time, within a budget, and never recursively.

A batch that fails is halved. A fix that the budget does not reach is not shown.
"""

from __future__ import annotations

import posixpath
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import count, pairwise

from bot.core.analysis.analyser import Analyser
from bot.core.analysis.proving.proof import Proposal, holds, joined
from bot.core.analysis.proving.pruning import prunes_live_object
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.tree_result import FindingGroup, TreeResult
from bot.core.errors import PrefluxError
from bot.core.fixes.fix import Fix
from bot.core.flux.artifact.archiver import affected_by
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.rules.finding import Finding
from bot.core.source.edits import Edit
from bot.core.source.keys import repeated_keys
from bot.core.source.tree import File, Tree

MAX_ANALYSES, MIN_ANALYSES = 40, 5
KUSTOMIZATIONS_TO_REVISIT = 1500
"""A proof may walk every cluster that is affected, so a change to more gets fewer."""


class Prover:
    def __init__(
        self,
        analyser: Analyser,
        before: TreeResult,
        base: TreeResult | None = None,
        repaired_base: TreeResult | None = None,
    ) -> None:
        """`repaired_base` shows the live objects that a broken base hides."""
        self._repaired_base = repaired_base
        self._analyser, self.result, self._old = analyser, before, base.findings if base else ()
        self._secrets = Secrets(before.fleet)
        self._fleet_of = cache(lambda tree: analyser.analyse_tree(tree).fleet)
        self._answers: dict[frozenset[tuple[FindingGroup, Fix]], bool] = {}
        self._names = {each.name for fleet in (before.fleet, before.base) if fleet for each in fleet.affected}
        self.trackers = defaultdict(list, {each.name: [each.tracker] for each in before.fleet.affected})
        """What each cluster has read, with and without the edits."""
        size = sum(len(cluster.kustomizations) for cluster in before.fleet.affected)
        self._budget = min(MAX_ANALYSES, max(MIN_ANALYSES, KUSTOMIZATIONS_TO_REVISIT // max(size, 1)))

    def best_fixes(self, groups: Sequence[FindingGroup]) -> dict[FindingGroup, Fix]:
        """For each cause, the first of its candidates that holds. Those that can be made in one tree hold together."""
        untried = {group: [fix for fix in _candidates(group) if self._may_write(fix, group)] for group in groups}
        proved: list[Proposal] = []
        while self._budget and (waiting := [Proposal(group, fixes[0]) for group, fixes in untried.items() if fixes]):
            # The budget goes to errors first.
            batch = compatible([each for each in waiting if each.group[0].severity == "error"] or waiting)
            for proposal in batch:
                untried[proposal.group].pop(0)
            for proposal in self._those_that_hold(batch):
                proved.append(proposal)
                del untried[proposal.group]
        clashing = set(compatible(proved)).difference(self.together(proved))
        return {each.group: each.fix for each in proved if each not in clashing}

    def together(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """Fixes that hold alone may clash, as two renames to one name do. Then only the later one is left out."""
        analyses = count()

        def extended(kept: list[Proposal], more: list[Proposal]) -> list[Proposal]:
            if next(analyses) >= MAX_ANALYSES:
                return kept
            if len(batch := kept + more) <= 1 or self._hold_together(batch):
                return batch
            half = len(more) // 2
            return extended(extended(kept, more[:half]), more[half:]) if half else kept

        return extended([], compatible(proposals))

    def _hold_together(self, batch: Sequence[Proposal]) -> bool:
        key = frozenset((each.group, each.fix) for each in batch)
        if key not in self._answers:
            self._answers[key] = self._holds(
                joined([each.fix for each in batch]), {it for each in batch for it in each.group}
            )
        return self._answers[key]

    def _holds(self, fix: Fix, cured: set[Finding]) -> bool:
        tree = self.result.fleet.tree
        edited = tree.with_edits(fix.edits)
        if any(_repeats_more(tree.files.get(path), edited.files[path]) for path in {edit.path for edit in fix.edits}):
            return False
        faulty = {each.cluster for each in cured}
        is_affected = affected_by(tree, edited)
        same = {
            each.name
            for each in self.result.fleet.affected
            if not (each.failures or each.tracker.sees_other_trees or is_affected(each.tracker.dependencies()))
        }
        names = self._names - (same - faulty)
        # Most candidates that fail do so in every cluster with the fault, or in every one without it.
        sample = {min(each) for each in (names & faulty, names - faulty) if each}
        stages = [sample, names] if len(names) > 2 * len(sample) else [names]
        return all(self._holds_in(clusters, fix, cured, edited) for clusters in stages)

    def _holds_in(self, clusters: set[str], fix: Fix, cured: set[Finding], edited: Tree) -> bool:
        before = self.result.narrowed_to(clusters)
        try:
            after = self._analyser.analyse_tree(edited, before.base, skip=before.fleet.unaffected)
            for cluster in after.fleet.affected:
                self.trackers[cluster.name].append(cluster.tracker)
            bases = [before.base, *([self._repaired_base.fleet] if self._repaired_base else [])]
            prunes = (prunes_live_object([*cured], before.fleet, after.fleet, base, self._fleet_of) for base in bases)
            return holds(fix, cured, before, after, self._old) and not any(prunes)
        except PrefluxError:
            return False

    def _may_write(self, fix: Fix, group: FindingGroup) -> bool:
        return _can_edit(self.result.fleet.tree, fix) and not self._secrets.is_copied_by(fix, group[0])

    def _those_that_hold(self, batch: list[Proposal]) -> list[Proposal]:
        if not self._budget:
            return []
        self._budget -= 1
        if self._hold_together(batch):
            return batch
        half = len(batch) // 2
        return self._those_that_hold(batch[:half]) + self._those_that_hold(batch[half:]) if half else []


def compatible(proposals: Sequence[Proposal]) -> list[Proposal]:
    """As many, from the first on, as can be made in one tree."""
    chosen: list[Proposal] = []
    taken: list[Edit] = []  # sorted, so an edit can collide only with its neighbours
    for proposal in proposals:
        places = [(edit, bisect_left(taken, edit)) for edit in proposal.fix.edits]
        if not any(edit.collides_with(other) for edit, at in places for other in taken[max(at - 1, 0) : at + 1]):
            chosen.append(proposal)
            for edit in proposal.fix.edits:
                insort(taken, edit)
    return chosen


def _candidates(group: FindingGroup) -> list[Fix]:
    """A fix must cure the fault in every cluster, so it joins their candidates of the same rank."""
    informed = [each for each in group if each.needs_base and each.candidates]  # only they can know of a rename
    fixes = map(joined, zip(*(each.candidates for each in informed or group), strict=False))
    return [fix for fix in fixes if not any(one.collides_with(other) for one, other in pairwise(fix.edits))]


def _can_edit(tree: Tree, fix: Fix) -> bool:
    paths = {edit.path for edit in fix.edits}
    return all(tree.files[path].blob.editable if path in tree.files else path not in tree.links for path in paths)


def _repeats_more(old: File | None, new: File) -> bool:
    """In a kustomization the last of a repeated key wins, so a value would be lost with no error to show it."""
    is_kustomization = posixpath.basename(new.path) in FILE_NAMES
    if old is None or not is_kustomization or any(each.problem for each in old.blob.documents):
        return False
    before, after = (sum(len(repeated_keys(each.root)) for each in file.blob.documents) for file in (old, new))
    return after > before
