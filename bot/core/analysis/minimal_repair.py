"""Finds the part of a change that repairs the base, and checks the base with only that part made.

A broken build hides its objects and faults, so the base cannot tell what else a change does. The repaired base can.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence, Set
from typing import NamedTuple, Protocol

from bot.core.analysis.tree_result import TreeResult
from bot.core.errors import ExhaustedError, LimitError
from bot.core.flux.fleet import ClusterSummary, Fleet
from bot.core.flux.objects import Kustomization
from bot.core.rules.finding import Finding, Identity
from bot.core.source.partial_change import PartialChange
from bot.core.source.tree import File, Tree

MAX_ANALYSES = 30


class AnalyseTree(Protocol):
    def __call__(self, tree: Tree, base: Fleet, *, skip: Sequence[ClusterSummary] = ()) -> TreeResult: ...


class RepairedBase(NamedTuple):
    result: TreeResult
    """That of the repaired base. It is the head's own result if all of the change is needed."""
    is_minimal: bool = True
    """False if the search gave up, so that more than the repair may have been made."""


def with_builds_repaired(
    head: TreeResult, base: TreeResult, faults: Sequence[Finding], owners: Set[Kustomization], analyse_tree: AnalyseTree
) -> RepairedBase:
    """`faults` are the base's findings that hid what the head's `owners` build."""
    lineage = {each for owner in owners for each in owner.lineage()}
    names = {(each.cluster, each.id) for each in lineage}
    clusters = {name for name, _ in names}
    skip = [each for each in head.fleet.summaries if each.name not in clusters]
    before = base.fleet.with_affected({each.name for each in base.fleet.affected} - {each.name for each in skip})
    declared = {(it.owner.cluster, it.name) for it in base.fleet.affected_objects() if it.is_flux_kustomization}
    files = [base.fleet.tree.files.get(each.span.path) for each in faults if each.stops_build]
    # What the base declares must still be built: deleting it would end its fault too, but is no repair.
    wanted = {
        _build_of(each)
        for each in lineage
        if each.is_root or (each.cluster, each.name) in declared or _is_named_in(each, files)
    }

    def if_repaired(tree: Tree) -> TreeResult | None:
        result = analyse_tree(tree, before, skip=skip)
        builds = {_build_of(each) for cluster in result.fleet.affected for each in cluster.kustomizations}
        own = (each for each in result.findings if each.owner and (each.cluster, each.owner.id) in names)
        return result if wanted <= builds and _hiding(own) <= _hiding(head.findings) else None

    return _bisected(head, base.fleet.tree, {each.span.path for each in faults}, if_repaired)


def within_the_limits(head: TreeResult, base: TreeResult, analyse_tree: AnalyseTree) -> RepairedBase:
    """For a base that preflux cannot analyse at all."""

    def if_repaired(tree: Tree) -> TreeResult | None:
        result = analyse_tree(tree, base.fleet)
        return result if _hiding(result.findings) <= _hiding(head.findings) else None

    return _bisected(head, base.fleet.tree, set(), if_repaired)


def _hiding(findings: Iterable[Finding]) -> set[Identity]:
    return {each.identity for each in findings if each.hides_others}


def _bisected(
    head: TreeResult, base: Tree, likely: Set[str], if_repaired: Callable[[Tree], TreeResult | None]
) -> RepairedBase:
    """Leaves out as much of the change as the repair can do without, starting outside the `likely` files."""
    change = PartialChange(base, head.fleet.tree)
    kept, best, analyses = set(change.parts()), head, 0
    waiting = [sorted(each for each in kept if (each.path in likely) == side) for side in (True, False)]
    while waiting:
        if not (parts := waiting.pop()):
            continue
        if rest := kept.difference(parts):
            if (analyses := analyses + 1) > MAX_ANALYSES:
                return RepairedBase(best, is_minimal=False)
            try:
                result = if_repaired(change.applied(rest))
            except (LimitError, ExhaustedError):
                result = None
            if result:
                kept, best = rest, result
                continue
        if half := len(parts) // 2:
            waiting += [parts[:half], parts[half:]]
    return RepairedBase(best)


def _build_of(owner: Kustomization) -> tuple[str, str, str | None]:
    return owner.cluster, owner.id, owner.built.layout.directory if owner.built else None


def _is_named_in(owner: Kustomization, files: Iterable[File | None]) -> bool:
    name = re.compile(rf"""name["']?: *["']?{re.escape(owner.name)}(?![\w.-])""")
    return any(file and name.search(file.text.chars) for file in files)
