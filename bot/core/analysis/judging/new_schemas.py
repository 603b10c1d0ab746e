"""A chart that only the head could render shows faults in custom resources that may have had them all along."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.analysis.judging.verdict import Judged, key_of
from bot.core.flux.fleet import Fleet
from bot.core.message import msg
from bot.core.rules.rule import ObjectRule
from bot.core.source.values import text_at


def with_old_resources_excused(found: list[Judged], head: Fleet, base: Fleet) -> list[Judged]:
    kinds = {
        (key[0], text_at(crd, "spec", "group"), text_at(crd, "spec", "names", "kind"))
        for key, release in head.releases.items()
        if key in base.releases and base.releases[key].objects is None
        for crd in release.crds + release.first_crds
    }
    if not kinds:
        return found
    before = {key_of(each): each.data for each in base.objects()}
    untouched = {
        (each.owner.cluster, each.id)
        for each in head.objects()
        if (each.owner.cluster, each.group, each.kind) in kinds and before.get(key_of(each)) == each.data
    }
    note = msg("the chart with its CRD was not rendered before this change, so the fault may be old")
    return [
        Judged(each.rule, replace(each.finding, severity="warning", notes=(*each.finding.notes, note)))
        if isinstance(each.rule, ObjectRule)
        and each.finding.severity == "error"
        and (each.cluster, each.finding.subject) in untouched
        else each
        for each in found
    ]
