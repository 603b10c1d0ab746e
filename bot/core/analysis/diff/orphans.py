"""Of the objects that are no longer rendered, those that Flux leaves in the cluster."""

from __future__ import annotations

from collections.abc import Set

from bot.core.analysis.diff.changes import DEFINITION
from bot.core.analysis.diff.pairs import Comparison
from bot.core.analysis.diff.sides import Side
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import MadeObject, Object
from bot.core.message import Message, msg
from bot.core.model.flux_objects import is_suspended
from bot.core.rules.changes.support.data_loss import deletes_its_objects, is_paused, is_prunable
from bot.core.rules.changes.support.removals import prunes
from bot.core.source.values import text_at


def orphans(comparison: Comparison) -> dict[Object, Message]:
    """Each with the reason why it stays."""
    gone = {pair.old for pair in comparison.pairs if pair.old and not pair.new}
    # A directory that is applied from elsewhere may be part of a scan, which prunes it when it goes.
    is_part_of_more = any(each.is_tentative for each in comparison.base.owners.values())
    if not comparison.head.owners and not is_part_of_more:
        return dict.fromkeys(gone, msg("removing a cluster's directory deletes nothing in it"))
    # One deletion brings the next, so all are taken to stay until something is seen to delete them.
    staying = gone
    while True:
        emptied = {_scope_of(each) for each in gone - staying}
        spared = (each for each in staying if emptied.isdisjoint([each.namespace or None, (each.group, each.kind)]))
        reasons = {each: reason for each in spared if (reason := _why_it_stays(each, comparison.head, staying))}
        if len(reasons) == len(staying):
            return reasons
        staying = set(reasons)


def _scope_of(deleted: Object) -> str | tuple[str, str]:
    """The namespace, or the group and kind, all of whose objects the API server deletes along with it."""
    if deleted.kind == DEFINITION:
        return text_at(deleted.data, "spec", "group"), text_at(deleted.data, "spec", "names", "kind")
    return deleted.name if (deleted.group, deleted.kind) == ("", "Namespace") else ""


def _why_it_stays(gone: Object, head: Side, staying: Set[Object]) -> Message | None:
    if isinstance(gone, ChartObject):
        if text_at(gone.data, "metadata", "annotations", "helm.sh/resource-policy").strip().lower() == "keep":
            return msg("the chart sets {}", "helm.sh/resource-policy: keep")
    elif not is_prunable(gone):
        return msg("a label or an annotation turns pruning off")
    if isinstance(gone, MadeObject):
        return None if gone.maker.id in head.by_id else _why_it_outlives(gone.maker, staying)
    if owner := head.owner_like(gone.owner):
        # A Kustomization gets the new revision and its own new spec apart, so either spec may be the one in force.
        return None if prunes(owner) or prunes(gone.owner) else msg("Kustomization {} does not prune", owner.id)
    parent = gone.owner.declaration
    return _why_it_outlives(parent, staying) if isinstance(parent, Object) else None


def _why_it_outlives(parent: Object, staying: Set[Object]) -> Message | None:
    """`parent` is the Kustomization, HelmRelease or ResourceSet that applied it, and is no longer rendered either."""
    if parent in staying:
        return msg("{} is not deleted either", parent.title)
    if is_suspended(parent) or is_paused(parent):
        return msg("{} is removed while suspended", parent.title)
    if parent.is_flux_kustomization and not deletes_its_objects(parent):
        return msg("{} does not prune when it is removed", parent.title)
    return None
