"""When a fix holds: its finding goes, it brings no other, and no other object changes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from bot.core.analysis.compare import is_uncovered, owners_of
from bot.core.analysis.tree_result import FindingGroup, TreeResult
from bot.core.fixes.fix import Fix
from bot.core.flux.build.result import FailedStep
from bot.core.flux.objects import Object
from bot.core.model.change import cluster_changes
from bot.core.rules.changes import deleted_data, empty_build, immutable_field, moved_object
from bot.core.rules.finding import Finding
from bot.core.source.edits import Edit
from bot.core.source.text import Span
from bot.core.source.values import is_same

_Owners = set[tuple[str, str]]
"""Kustomizations, by cluster and id."""
_SET_OFF = {each.RULE.name for each in (deleted_data, empty_build, immutable_field, moved_object)}
"""A broken build holds these back. Its repair does not merely uncover them, but has Flux delete something."""


class Proposal(Struct, frozen=True, eq=False):
    group: FindingGroup
    fix: Fix


def edits_of(batch: Sequence[Proposal]) -> list[Edit]:
    return [edit for proposal in batch for edit in proposal.fix.edits]


def holds(batch: Sequence[Proposal], before: TreeResult, after: TreeResult, old: Sequence[Finding]) -> bool:
    """`old` are the findings of the base."""
    repaired = owners_of(each for proposal in batch for each in proposal.group if each.stops_build)
    return _findings_agree(batch, before, after, old, repaired) and _objects_agree(batch, before, after, repaired)


def _findings_agree(
    batch: Sequence[Proposal], before: TreeResult, after: TreeResult, old: Sequence[Finding], repaired: _Owners
) -> bool:
    cured = {each for proposal in batch for each in proposal.group}
    if {each.identity for each in cured} & _identities_not_fewer(before, after):
        return False
    # A fix may give an object a new id, so what remains is counted without ids.
    allowed = Counter(_sort_of(each) for each in before.findings if each not in cured)
    known = {each.identity for each in before.findings}
    # A fault can hide one that the base had. That one is not new when it comes back.
    hidden = {(each.identity, each.severity) for each in old if each.identity not in known}
    edited = {edit.path for edit in edits_of(batch)}
    may_add, written = _may_add_objects(batch), _written(edits_of(batch))
    for finding in sorted(after.findings, key=lambda each: each.identity not in known):
        if (finding.identity, finding.severity) in hidden:
            continue
        if allowed[_sort_of(finding)]:
            allowed[_sort_of(finding)] -= 1
            continue
        was_hidden = is_uncovered(finding, before, repaired) or (may_add and _was_unbuilt(finding, before))
        if not was_hidden or finding.rule in _SET_OFF or _is_on(finding.span, written):
            return False
    return _failed_steps(after, edited) <= _failed_steps(before, edited)


def _written(edits: Sequence[Edit]) -> list[Span]:
    """Where the text of each edit stands once all are made."""
    spans, growth = [], Counter[str]()
    for edit in sorted(set(edits)):
        start = edit.start + growth[edit.path]
        spans.append(Span(edit.path, start, start + len(edit.text)))
        growth[edit.path] += len(edit.text) - (edit.end - edit.start)
    return spans


def _is_on(span: Span, written: Sequence[Span]) -> bool:
    """A finding that starts in what the fix wrote is the fix's own, even where the place was hidden before."""
    return any(each.path == span.path and each.start <= span.start < each.end for each in written)


def _was_unbuilt(finding: Finding, before: TreeResult) -> bool:
    """A Kustomization that was declared, and could not be built, shows its own faults only once it is repaired.

    One that the fix adds to the cluster is another matter: its faults come with the fix.
    """
    clusters = [cluster for cluster in before.fleet.affected if cluster.name == finding.cluster]
    built = {each.id for cluster in clusters for each in cluster.kustomizations}
    declared = {each.name for cluster in clusters for each in cluster.objects if each.kind == "Kustomization"}
    lineage = finding.owner.lineage() if finding.owner else ()
    return any(each.id not in built and each.name in declared for each in lineage)


def _objects_agree(batch: Sequence[Proposal], before: TreeResult, after: TreeResult, repaired: _Owners) -> bool:
    def is_free(rendered: Object) -> bool:
        """What a broken build gave was never Flux's result, so its repair may change it."""
        return any((each.cluster, each.id) in repaired for each in rendered.owner.lineage())

    named = (*(each for proposal in batch for each in proposal.fix.changes), *_declarations(batch))
    meant = {(it.owner.cluster, it.id) for each in named for it in (each, *each.made_from())}
    for change in cluster_changes(after.fleet, before.fleet).values():
        for old in change.before.cluster.objects:
            new = change.later(old)
            is_kept = new and not new.in_doubt and is_same(new.data, old.data)
            if not (is_kept or old.in_doubt or (old.owner.cluster, old.id) in meant or is_free(old)):
                return False
    was, now = (sum(not each.in_doubt for each in side.fleet.affected_objects()) for side in (before, after))
    return now == was or (now > was and (bool(repaired) or _may_add_objects(batch)))


def _may_add_objects(batch: Sequence[Proposal]) -> bool:
    return any(proposal.fix.may_add_objects for proposal in batch)


def _declarations(batch: Sequence[Proposal]) -> list[Object]:
    """The Flux Kustomizations above each repaired build. Their paths and patches are part of it."""
    owners = [each.owner for proposal in batch for each in proposal.group if each.stops_build]
    above = (each for owner in owners if owner for each in owner.lineage())
    return [each.declaration for each in above if isinstance(each.declaration, Object)]


def _sort_of(finding: Finding) -> tuple[str, ...]:
    return finding.rule, finding.cluster, finding.field, finding.severity


def _identities_not_fewer(before: TreeResult, after: TreeResult) -> set[object]:
    earlier, now = (Counter(each.identity for each in result.findings) for result in (before, after))
    return {identity for identity, count in now.items() if count >= earlier[identity]}


def _failed_steps(result: TreeResult, paths: set[str]) -> int:
    """How often kustomize fails on one of these files as a whole. A repair must not merely parse, but build."""
    count = 0
    for failure in (failure for cluster in result.fleet.affected for failure in cluster.failures):
        if isinstance(failure.fault, FailedStep) and (step := failure.fault.step) and failure.owner.built:
            files = [failure.owner.built.layout.artifact.files[name] for name in step.reads]
            count += any(file.path in paths for file in files + ([step.location.file] if step.location else []))
    return count
