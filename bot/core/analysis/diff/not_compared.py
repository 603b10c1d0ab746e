"""Where a change reaches into something that neither side shows, so that an empty diff would mislead."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bot.core.analysis.diff.pairs import Comparison, Pair
from bot.core.analysis.diff.sides import full_name, partly_unseen, unrendered, unseen_parts
from bot.core.flux.objects import Object, Reference
from bot.core.message import Message, listing, msg
from bot.core.source.values import list_at, value_at

_MOST_CHARTS = 20
_INPUTS = (("sourceRef",), ("chartRef",), ("chart", "spec", "sourceRef"))


def joined(reasons: Sequence[Message], comparison: Comparison) -> list[Message]:
    """The charts share one sentence."""
    sides = (comparison.base, comparison.head) if len(reasons) > 1 else ()
    names = {unrendered(each): full_name(each) for side in sides for each in side.objects if each.kind == "HelmRelease"}
    charts = sorted(names[each] for each in reasons if each in names)
    if len(charts) < 2:
        return list(reasons)
    shared = msg("the charts of HelmReleases {} were not rendered", listing(charts, _MOST_CHARTS))
    return [*(each for each in reasons if each not in names), shared]


def not_compared(comparison: Comparison, changed: Sequence[Pair]) -> Iterator[Message]:
    yield from comparison.withheld
    base, head = comparison.base, comparison.head
    for owner in head.owners.values():
        if reason := head.why_it_sees_less(owner, base):
            yield reason
    for owner in base.owners.values():
        if unseen_parts(owner) - unseen_parts(head.owner_like(owner)):
            yield partly_unseen(owner)
    touched = {each.reference for pair in changed for each in pair.versions}
    for side, other in ((head, base), (base, head)) if touched else ():
        built = {each.id for each in side.owners.values()}
        for each in side.objects:
            is_parent = each.kind == "HelmRelease" or each.is_flux_kustomization
            if not is_parent or (side is base and each.id in other.by_id) or touched.isdisjoint(_inputs(each)):
                continue
            name = f"{each.namespace}/{each.name}"
            if each.is_flux_kustomization:
                yield from [] if name in built else [side.unbuilt(name)]
            elif not (release := side.release_like(each)) or release.objects is None:
                yield unrendered(each)


def _inputs(rendered: Object) -> Iterator[Reference]:
    spec = rendered.data.get("spec")
    yield rendered.reference
    for written in (*(value_at(spec, *field) for field in _INPUTS), *list_at(spec, "valuesFrom")):
        yield Reference.read(written, rendered.namespace)
