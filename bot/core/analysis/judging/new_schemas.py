"""A chart that only the head could render shows faults in custom resources that may have had them all along."""

from __future__ import annotations

from bot.core.analysis.tree_result import key_of
from bot.core.flux.fleet import Fleet
from bot.core.message import msg
from bot.core.rules.finding import Finding
from bot.core.source.values import text_at


def with_old_resources_excused(found: list[Finding], head: Fleet, base: Fleet) -> list[Finding]:
    kinds = {
        (key[0], text_at(crd, "spec", "group"), text_at(crd, "spec", "names", "kind"))
        for key, release in head.releases.items()
        if key in base.releases and base.releases[key].objects is None
        for crd in release.crds + release.first_crds
    }
    if not kinds:
        return found
    before = {key_of(each): each.data for each in base.affected_objects()}
    untouched = {
        (each.owner.cluster, each.id)
        for each in head.affected_objects()
        if (each.owner.cluster, each.group, each.kind) in kinds and before.get(key_of(each)) == each.data
    }
    note = msg("the chart with its CRD was not rendered before this change, so the fault may be old")
    return [
        each.doubted(note)
        if each.hook == "object" and each.severity == "error" and (each.cluster, each.subject) in untouched
        else each
        for each in found
    ]
