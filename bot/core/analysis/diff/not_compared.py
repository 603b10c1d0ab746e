"""Where a change reaches into something that neither side shows, so that an empty diff would mislead."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bot.core.flux.objects import FLUX_SOURCES
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange, ObjectChange
from bot.core.model.flux_objects import owner_id
from bot.core.model.side import full_name, inputs_of, not_rendered, partly_unseen, unseen_entries

_MOST_CHARTS = 20


def with_charts_joined(reasons: Sequence[Message], change: ClusterChange) -> list[Message]:
    """All charts that were not rendered share one sentence."""
    sides = (change.before, change.after) if len(reasons) > 1 else ()
    releases = (each for side in sides for each in side.cluster.objects_with_charts() if each.kind == "HelmRelease")
    names = {not_rendered(each): full_name(each) for each in releases}
    charts = sorted(names[each] for each in reasons if each in names)
    if len(charts) < 2:
        return list(reasons)
    shared = msg("the charts of HelmReleases {} were not rendered", listing(charts, _MOST_CHARTS))
    return [*(each for each in reasons if each not in names), shared]


def not_compared(change: ClusterChange, shown: Sequence[ObjectChange]) -> Iterator[Message]:
    """The builds that one side sees less of, and the unseen builds and charts that the `shown` changes feed into."""
    base, head = change.before, change.after
    yield from filter(None, (head.why_it_sees_less(owner, base) for owner in head.owners.values()))
    for owner in base.owners.values():
        if unseen_entries(owner) - unseen_entries(head.owner_like(owner)):
            yield partly_unseen(owner)
    touched = {each.reference for pair in shown for each in pair.versions}
    now, gone = [pair.new for pair in shown if pair.new], [pair.old for pair in shown if pair.old and not pair.new]
    if any(each.group == FLUX_SOURCES or each.kind in ("ConfigMap", "Secret") for each in (*now, *gone)):
        now = list(head.cluster.objects_with_charts())
    for side, objects in ((head, now), (base, gone)):
        for each in objects:
            if each.is_flux_kustomization and owner_id(each) not in side.owners:
                reason = side.not_built(owner_id(each))
            elif each.kind == "HelmRelease" and side.chart_objects(each) is None:
                reason = not_rendered(each)
            else:
                continue
            if not touched.isdisjoint([each.reference, *inputs_of(each)]):
                yield reason
