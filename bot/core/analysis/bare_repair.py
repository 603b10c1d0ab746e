"""Finds the part of a change that repairs the base, and judges the base with only that part made.

A broken build hides its faults, so the base cannot tell which of them are old. The repaired base can.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Protocol

from bot.core.analysis.judging.verdict import Judged, Verdict
from bot.core.errors import LimitError
from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Kustomization
from bot.core.flux.walk import Resting
from bot.core.source.partial_change import PartialChange
from bot.core.source.tree import Tree

MAX_ANALYSES = 24
"""Past this, what is left of the change counts as repair, and so what it shows counts as old."""


class Examine(Protocol):
    def __call__(self, tree: Tree, base: Fleet, *, resting: Resting) -> Verdict: ...


def with_only_the_repair(
    head: Verdict, base: Verdict, repaired: Sequence[Judged], uncovered: Sequence[Judged], examine: Examine
) -> Verdict:
    """`repaired` are the base's findings that hid the places of the head's `uncovered`."""
    change, clusters = PartialChange(base.fleet.tree, head.fleet.tree), {each.cluster for each in uncovered}
    resting = {each.name: each for each in head.fleet.outlines if each.name not in clusters}
    before = base.with_resting([each.outline for each in base.fleet.clusters if each.name in resting]).fleet
    owners = (owner for each in uncovered if each.finding.owner for owner in each.finding.owner.lineage())
    wanted = {_build_of(owner) for owner in set(owners) if _was_declared(owner, base, repaired)}
    tolerated = {each.identity for each in head.findings if each.hides_others}

    def is_repaired(verdict: Verdict) -> bool:
        builds = {_build_of(each) for cluster in verdict.fleet.clusters for each in cluster.kustomizations}
        hiding = {each.identity for each in verdict.findings if each.hides_others and each.cluster in clusters}
        return wanted <= builds and hiding <= tolerated

    kept, best, paths = set(change.parts()), head, {each.finding.span.path for each in repaired}
    # The repair is most likely in the files that had the faults, so all others are left out first.
    waiting = [sorted(each for each in kept if (each.path in paths) == side) for side in (True, False)]
    analyses = 0
    while waiting and analyses < MAX_ANALYSES:
        if not (parts := waiting.pop()):
            continue
        if rest := kept.difference(parts):
            analyses += 1
            try:
                verdict = examine(change.applied(rest), before, resting=lambda entry, _: resting.get(entry.directory))
            except LimitError:
                verdict = None
            if verdict and is_repaired(verdict):
                kept, best = rest, verdict
                continue
        if half := len(parts) // 2:
            waiting += [parts[:half], parts[half:]]
    return best


def _build_of(owner: Kustomization) -> tuple[str, str, str | None]:
    return owner.cluster, owner.id, owner.built.layout.directory if owner.built else None


def _was_declared(owner: Kustomization, base: Verdict, repaired: Sequence[Judged]) -> bool:
    """To delete a Kustomization, or the text that declares it, would also end its fault, but is not this repair."""
    files = (base.fleet.tree.files.get(each.finding.span.path) for each in repaired if each.stops_build)
    name = re.compile(rf"""name["']?: *["']?{re.escape(owner.name)}(?![\w.-])""")
    return (
        owner.is_root
        or any(file and name.search(file.text.chars) for file in files)
        or any(
            each.is_flux_kustomization and (each.owner.cluster, each.name) == (owner.cluster, owner.name)
            for each in base.fleet.objects()
        )
    )
