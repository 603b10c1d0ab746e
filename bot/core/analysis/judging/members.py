"""Adapts a finding to the operator, where its object is one that a ResourceSet makes."""

from __future__ import annotations

import re

from msgspec.structs import replace

from bot.core.analysis.tree_result import key_of
from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Object
from bot.core.flux.resource_sets.member import SetMember, makers_of, operator_switch
from bot.core.message import Message, msg
from bot.core.rules.finding import Finding, Fix
from bot.core.source.edits import Edit

_OF_KUSTOMIZE_CONTROLLER = ("unreadable-name", "missing-decryption")
"""These turn on that controller's version or settings."""
_ACTION = re.compile(r"<<.*?>>", re.DOTALL)


class Members:
    def __init__(self, fleet: Fleet) -> None:
        self._tree = fleet.tree
        self._objects = {
            key_of(each): each
            for each in fleet.affected_objects()
            if isinstance(each, SetMember) or each.kind == "ResourceSet"
        }

    def adapted(self, judged: Finding) -> Finding:
        if not self._objects:
            return judged
        finding, owner = judged, judged.owner
        subject = self._objects.get((owner.cluster, owner.id, finding.subject)) if owner else None
        finding = replace(finding, fixes=lambda: tuple(filter(None, map(self._adapted_fix, judged.candidates))))
        if isinstance(subject, SetMember):
            outcome = finding.outcome or msg("the Flux Operator will fail to apply {}", subject.maker.title)
            finding = replace(finding, outcome=outcome, notes=(*finding.notes, msg("{} makes it", subject.maker.title)))
        if subject and finding.severity == "error" and (doubt := _doubt(judged, subject)):
            finding = finding.doubted(doubt)
        return finding

    def _adapted_fix(self, fix: Fix) -> Fix | None:
        """An edit of a template or an input changes the ResourceSet, and what else that makes from it."""
        members = [each for each in fix.changes if isinstance(each, SetMember)]
        if members and (any(each.is_from_text for each in members) or any(map(self._replaces_action, fix.edits))):
            return None
        sets = {maker for each in members for maker in makers_of(each)} | fix.changes
        providers = {holder for each in members for holder, _ in each.inputs.written.values()}
        siblings = {each for each in self._objects.values() if not sets.isdisjoint(makers_of(each))}
        return replace(fix, changes=frozenset(sets | providers | siblings))

    def _replaces_action(self, edit: Edit) -> bool:
        """A rule saw the value for one set of inputs, and would write it in for all."""
        file = self._tree.files.get(edit.path)
        actions = _ACTION.finditer(file.text.chars) if file else ()
        return any(edit.start < each.end() and each.start() < edit.end and each[0] not in edit.text for each in actions)


def _doubt(judged: Finding, subject: Object) -> Message | None:
    is_member = isinstance(subject, SetMember)
    if is_member and judged.rule in _OF_KUSTOMIZE_CONTROLLER:
        return msg("the Flux Operator applies it, and may differ from kustomize-controller in this")
    # A ResourceSet that is paused must still be applied, but its templates are not run.
    for each in [*makers_of(subject), *([subject] if judged.rule == "invalid-template" else [])]:
        if operator_switch(each, "reconcile").lower() == "disabled":
            return msg("{} is paused; this will fail once it is resumed", each.title)
    return None
