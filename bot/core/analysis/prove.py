"""Proves fixes by analysing the edited tree: many at a time, within a budget, and never recursively.

A fix holds if its finding goes, no other object changes, and nothing that was seen before now fails.
"""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from bot.core.analysis.compare import is_uncovered, owners_of
from bot.core.analysis.judge import Examiner
from bot.core.analysis.verdict import Cause, Judged, Verdict, key_of
from bot.core.errors import PrefluxError
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.build.result import FailedStep
from bot.core.flux.objects import Object
from bot.core.rules.rule import Fix
from bot.core.source.edits import Edit
from bot.core.source.keys import repeated_keys
from bot.core.source.tree import File, Tree

MAX_ANALYSES, MIN_ANALYSES = 40, 5
KUSTOMIZATIONS_TO_REVISIT = 1500
"""Each proof walks the whole fleet, so a larger one gets fewer."""


@dataclass(frozen=True, eq=False)
class Proposal:
    cause: Cause
    fix: Fix


class Prover:
    def __init__(self, examiner: Examiner, before: Verdict) -> None:
        self._examiner, self._before = examiner, before
        size = sum(len(cluster.kustomizations) for cluster in before.fleet.clusters)
        self._budget = min(MAX_ANALYSES, max(MIN_ANALYSES, KUSTOMIZATIONS_TO_REVISIT // max(size, 1)))

    def best_fixes(self, causes: Sequence[Cause]) -> dict[Cause, Fix]:
        """For each cause, the first of its candidates that holds."""
        tree = self._before.fleet.tree
        untried = {cause: [fix for fix in _candidates(cause) if _can_edit(tree, fix)] for cause in causes}
        proved: dict[Cause, Fix] = {}
        while self._budget and (waiting := [Proposal(cause, fixes[0]) for cause, fixes in untried.items() if fixes]):
            # The budget goes to errors first.
            batch = compatible([each for each in waiting if each.cause[0].finding.severity == "error"] or waiting)
            for proposal in batch:
                untried[proposal.cause].pop(0)
            for proposal in self._those_that_hold(batch):
                proved[proposal.cause] = proposal.fix
                del untried[proposal.cause]
        return proved

    def hold_together(self, batch: Sequence[Proposal]) -> bool:
        tree = self._before.fleet.tree
        edited = tree.with_edits(edits_of(batch))
        if any(
            _repeats_more(tree.files.get(path), edited.files[path]) for path in {edit.path for edit in edits_of(batch)}
        ):
            return False
        try:
            after = self._examiner.examine(edited, self._before.base)
        except PrefluxError:
            return False
        repaired = owners_of(each for proposal in batch for each in proposal.cause if each.stops_build)
        return self._findings_agree(batch, after, repaired) and self._objects_agree(batch, after, repaired)

    def _those_that_hold(self, batch: list[Proposal]) -> list[Proposal]:
        if not self._budget:
            return []
        self._budget -= 1
        if self.hold_together(batch):
            return batch
        half = len(batch) // 2
        return self._those_that_hold(batch[:half]) + self._those_that_hold(batch[half:]) if half else []

    def _findings_agree(self, batch: Sequence[Proposal], after: Verdict, repaired: set[tuple[str, str]]) -> bool:
        cured = {each for proposal in batch for each in proposal.cause}
        if {each.identity for each in cured} & _identities_not_fewer(self._before, after):
            return False
        # A fix may give an object a new id, so what remains is counted without ids.
        allowed = Counter(_sort_of(each) for each in self._before.findings if each not in cured)
        known = {each.identity for each in self._before.findings}
        edited = {edit.path for edit in edits_of(batch)}
        may_add = _may_add_objects(batch)
        for judged in sorted(after.findings, key=lambda each: each.identity not in known):
            if allowed[_sort_of(judged)]:
                allowed[_sort_of(judged)] -= 1
            elif not (is_uncovered(judged, self._before, repaired) or (may_add and self._was_unbuilt(judged))):
                return False
        return _failed_steps(after, edited) <= _failed_steps(self._before, edited)

    def _was_unbuilt(self, judged: Judged) -> bool:
        """A Kustomization that a fix brings to life shows its own faults only then."""
        owner, clusters = judged.finding.owner, self._before.fleet.clusters
        built = {(each.cluster, each.id) for cluster in clusters for each in cluster.kustomizations}
        return owner is not None and (owner.cluster, owner.id) not in built

    def _objects_agree(self, batch: Sequence[Proposal], after: Verdict, repaired: set[tuple[str, str]]) -> bool:
        def is_free(rendered: Object) -> bool:
            """What a broken build gave was never Flux's result, so its repair may change it."""
            return any((each.cluster, each.id) in repaired for each in rendered.owner.lineage())

        before = self._before.objects
        meant = {key_of(each) for proposal in batch for each in proposal.fix.changes}
        meant.update(map(key_of, _declarations(batch)))
        # A Flux Kustomization that gets a new name or namespace takes its objects along.
        now = {(cluster, id_): each for (cluster, _, id_), each in after.objects.items()}
        for key, rendered in before.items():
            current = after.objects.get(key) or now.get((key[0], key[2]))
            if key not in meant and (current is None or current.data != rendered.data) and not is_free(rendered):
                return False
        may_grow = bool(repaired) or _may_add_objects(batch)
        return len(after.objects) == len(before) or (may_grow and len(after.objects) > len(before))


def compatible(proposals: Sequence[Proposal]) -> list[Proposal]:
    """As many, from the first on, as can be made in one tree."""
    chosen: list[Proposal] = []
    taken: dict[str, list[Edit]] = {}
    for proposal in proposals:
        if not any(edit.collides_with(other) for edit in proposal.fix.edits for other in taken.get(edit.path, ())):
            chosen.append(proposal)
            for edit in proposal.fix.edits:
                taken.setdefault(edit.path, []).append(edit)
    return chosen


def edits_of(batch: Sequence[Proposal]) -> list[Edit]:
    return [edit for proposal in batch for edit in proposal.fix.edits]


def _may_add_objects(batch: Sequence[Proposal]) -> bool:
    fixes = [proposal.fix for proposal in batch]
    return any(fix.adds_objects or any(each.is_flux_kustomization for each in fix.changes) for fix in fixes)


def _declarations(batch: Sequence[Proposal]) -> list[Object]:
    """The Flux Kustomizations above each repaired build. Their paths and patches are part of it."""
    owners = [each.finding.owner for proposal in batch for each in proposal.cause if each.stops_build]
    return [
        each.declaration
        for owner in owners
        if owner
        for each in owner.lineage()
        if isinstance(each.declaration, Object)
    ]


def _candidates(cause: Cause) -> list[Fix]:
    """A cause's fix must cure it in every cluster, so it joins their candidates of the same rank."""
    joined = []
    for fixes in zip(*(each.finding.fixes for each in cause), strict=False):
        edits = tuple(sorted({edit for fix in fixes for edit in fix.edits}))
        if not any(one.collides_with(other) for one, other in combinations(edits, 2)):
            changes = frozenset(each for fix in fixes for each in fix.changes)
            joined.append(replace(fixes[0], edits=edits, safe=all(fix.safe for fix in fixes), changes=changes))
    return joined


def _can_edit(tree: Tree, fix: Fix) -> bool:
    paths = {edit.path for edit in fix.edits}
    return all(tree.files[path].blob.editable if path in tree.files else path not in tree.links for path in paths)


def _repeats_more(old: File | None, new: File) -> bool:
    """In a kustomization the last of a repeated key wins, so a value would be lost with no error to show it."""
    if (
        old is None
        or posixpath.basename(new.path) not in FILE_NAMES
        or any(each.problem for each in old.blob.documents)
    ):
        return False
    before, after = (sum(len(repeated_keys(each.root)) for each in file.blob.documents) for file in (old, new))
    return after > before


def _sort_of(judged: Judged) -> tuple[str, ...]:
    return judged.rule.name, judged.cluster, judged.finding.field, judged.finding.severity


def _identities_not_fewer(before: Verdict, after: Verdict) -> set[object]:
    earlier, now = (Counter(each.identity for each in verdict.findings) for verdict in (before, after))
    return {identity for identity, count in now.items() if count >= earlier[identity]}


def _failed_steps(verdict: Verdict, paths: set[str]) -> int:
    """How often kustomize fails on one of these files as a whole. A repair must not merely parse, but build."""
    count = 0
    for failure in (failure for cluster in verdict.fleet.clusters for failure in cluster.failures):
        if isinstance(failure.fault, FailedStep) and (step := failure.fault.step) and failure.owner.built:
            files = [failure.owner.built.layout.artifact.files[name] for name in step.reads]
            count += any(file.path in paths for file in files + ([step.location.file] if step.location else []))
    return count
