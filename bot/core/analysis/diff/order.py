"""The affected Kustomizations, in the order in which Flux reaches them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from bot.core.analysis.diff.changes import Affected
from bot.core.flux.objects import Kustomization, Object
from bot.core.model.flux_objects import dependencies_of


def in_order(counts: Mapping[str, int], owners: Iterable[Kustomization]) -> tuple[Affected, ...]:
    """`counts` has the affected ones. The order also runs through those of `owners` that are not."""
    before: dict[str, set[str]] = defaultdict(set)
    for owner in owners:
        before[owner.id].update(dependencies_of(owner))
        before[owner.id] |= {owner.declaration.owner.id} if isinstance(owner.declaration, Object) else set()
    earlier = {name: (_reach(name, before) & counts.keys()) - {name} for name in counts}
    return tuple(
        Affected(name, counts[name], tuple(sorted(earlier[name].difference(*map(earlier.__getitem__, earlier[name])))))
        for name in sorted(counts, key=lambda name: (len(earlier[name]), name))
    )


def _reach(start: str, before: Mapping[str, set[str]]) -> set[str]:
    reached, waiting = set[str](), [start]
    while waiting:
        found = before.get(waiting.pop(), set()) - reached
        reached |= found
        waiting += found
    return reached
