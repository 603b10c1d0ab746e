"""When a fix holds: its finding goes, no other object changes, and nothing that was seen before now fails."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from bot.core.analysis.compare import is_uncovered, owners_of
from bot.core.analysis.judging.verdict import Cause, Judged, Verdict, key_of
from bot.core.flux.build.result import FailedStep
from bot.core.flux.objects import Object
from bot.core.rules.rule import Fix
from bot.core.source.edits import Edit
from bot.core.source.values import is_same


class Proposal(Struct, frozen=True, eq=False):
    cause: Cause
    fix: Fix


def edits_of(batch: Sequence[Proposal]) -> list[Edit]:
    return [edit for proposal in batch for edit in proposal.fix.edits]


def holds(batch: Sequence[Proposal], before: Verdict, after: Verdict) -> bool:
    repaired = owners_of(each for proposal in batch for each in proposal.cause if each.stops_build)
    return _findings_agree(batch, before, after, repaired) and _objects_agree(batch, before, after, repaired)


def _findings_agree(batch: Sequence[Proposal], before: Verdict, after: Verdict, repaired: set[tuple[str, str]]) -> bool:
    cured = {each for proposal in batch for each in proposal.cause}
    if {each.identity for each in cured} & _identities_not_fewer(before, after):
        return False
    # A fix may give an object a new id, so what remains is counted without ids.
    allowed = Counter(_sort_of(each) for each in before.findings if each not in cured)
    known = {each.identity for each in before.findings}
    edited = {edit.path for edit in edits_of(batch)}
    may_add = _may_add_objects(batch)
    for judged in sorted(after.findings, key=lambda each: each.identity not in known):
        if allowed[_sort_of(judged)]:
            allowed[_sort_of(judged)] -= 1
        elif not (is_uncovered(judged, before, repaired) or (may_add and _was_unbuilt(judged, before))):
            return False
    return _failed_steps(after, edited) <= _failed_steps(before, edited)


def _was_unbuilt(judged: Judged, before: Verdict) -> bool:
    """A Kustomization that a fix brings to life shows its own faults only then."""
    owner, clusters = judged.finding.owner, before.fleet.clusters
    built = {(each.cluster, each.id) for cluster in clusters for each in cluster.kustomizations}
    return owner is not None and (owner.cluster, owner.id) not in built


def _objects_agree(batch: Sequence[Proposal], before: Verdict, after: Verdict, repaired: set[tuple[str, str]]) -> bool:
    def is_free(rendered: Object) -> bool:
        """What a broken build gave was never Flux's result, so its repair may change it."""
        return any((each.cluster, each.id) in repaired for each in rendered.owner.lineage())

    meant = {key_of(each) for proposal in batch for each in proposal.fix.changes}
    meant.update(map(key_of, _declarations(batch)))
    # A Flux Kustomization that gets a new name or namespace takes its objects along.
    now = {(cluster, id_): each for (cluster, _, id_), each in after.objects.items()}
    for key, rendered in before.objects.items():
        current = after.objects.get(key) or now.get((key[0], key[2]))
        if key not in meant and not (current and is_same(current.data, rendered.data)) and not is_free(rendered):
            return False
    may_grow = bool(repaired) or _may_add_objects(batch)
    return len(after.objects) == len(before.objects) or (may_grow and len(after.objects) > len(before.objects))


def _may_add_objects(batch: Sequence[Proposal]) -> bool:
    return any(proposal.fix.may_add_objects for proposal in batch)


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
