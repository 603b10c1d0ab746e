"""Changes to the CRDs in a chart's `crds/` directory. Helm never deletes one, and updates one only if told to."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from bot.core.flux.helm.release import ChartObject, Release
from bot.core.model.change import ClusterChange, ObjectChange
from bot.core.source.values import text_at


def crd_changes(change: ClusterChange) -> Iterator[ObjectChange]:
    """Without those that Git or a template holds too, which are in `change.objects`."""
    clusters = change.before.cluster, change.after.cluster
    rendered = cache(lambda: {each.id for cluster in clusters for each in cluster.objects_with_charts()})
    for release in (each for each in change.after.cluster.releases if each.crds or each.first_crds):
        earlier = change.earlier_release(release)
        if not earlier and not change.earlier(release.declaration) and release.declaration not in change.added:
            continue  # the base may hold the release out of sight
        if earlier and (
            earlier.objects is None or (earlier.crds, earlier.first_crds) == (release.crds, release.first_crds)
        ):
            continue
        known, updated = _crds(earlier) if earlier else {}, {text_at(each, "metadata", "name") for each in release.crds}
        for key, new in _crds(release).items():
            is_changed = key not in known or (new.name in updated and known[key].data != new.data)
            if is_changed and key not in rendered():
                yield ObjectChange(known.get(key), new)


def _crds(release: Release) -> dict[str, ChartObject]:
    maker = release.declaration
    made = (
        ChartObject(data, maker.owner, maker.position, maker=maker, template="crds")
        for data in (*release.first_crds, *release.crds)
    )
    return {each.id: each for each in made}
