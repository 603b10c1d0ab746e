"""What the rules found in one tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Kustomization, Object
from bot.core.flux.summary import ClusterSummary
from bot.core.rules.finding import Finding

FindingGroup = tuple[Finding, ...]
"""Findings that stand at one place and say the same, in whichever clusters. Errors first."""


class TreeResult(Struct, frozen=True, eq=False, dict=True):
    fleet: Fleet
    findings: tuple[Finding, ...]
    base: Fleet | None
    ignored: Mapping[Finding, str]
    """Those that a comment excuses, with its reason."""
    turned_off: tuple[Finding, ...]

    @cached_property
    def objects(self) -> dict[tuple[str, str, str], Object]:
        """Those that were seen for sure, by cluster, owner and id."""
        return {key_of(each): each for each in self.fleet.affected_objects() if not each.in_doubt}

    @cached_property
    def flux_kustomizations(self) -> set[tuple[str, str]]:
        """Those that are declared, built or not, by cluster and name."""
        return {(each.owner.cluster, each.name) for each in self.fleet.affected_objects() if each.is_flux_kustomization}

    @property
    def everything(self) -> tuple[Finding, ...]:
        """Also what is ignored or turned off."""
        return *self.findings, *self.ignored, *self.turned_off

    def with_resting(self, summaries: Sequence[ClusterSummary]) -> TreeResult:
        """As if these clusters had not been examined."""
        names = {each.name for each in summaries}
        return TreeResult(
            self.fleet.with_resting(summaries),
            tuple(each for each in self.findings if each.cluster not in names),
            self.base and self.base.with_resting([each for each in self.base.summaries if each.name in names]),
            {each: reason for each, reason in self.ignored.items() if each.cluster not in names},
            tuple(each for each in self.turned_off if each.cluster not in names),
        )

    def joined(self, other: TreeResult) -> TreeResult:
        """With the other's findings too."""
        findings, turned_off = (*self.findings, *other.findings), (*self.turned_off, *other.turned_off)
        return TreeResult(self.fleet, findings, self.base, {**self.ignored, **other.ignored}, turned_off)

    def saw(self, owner: Kustomization, object_id: str) -> bool:
        """Whether it was seen for sure, in whichever namespace."""
        return (owner.cluster, owner.id, _without_namespace(object_id)) in self._names

    @cached_property
    def _names(self) -> set[tuple[str, str, str]]:
        return {(cluster, owner, _without_namespace(object_id)) for cluster, owner, object_id in self.objects}


def _without_namespace(object_id: str) -> str:
    parts = object_id.split("/", 3)
    return "/".join(parts[:2] + parts[3:])


def key_of(rendered: Object) -> tuple[str, str, str]:
    return rendered.owner.cluster, rendered.owner.id, rendered.id


def grouped_findings(findings: Iterable[Finding]) -> list[FindingGroup]:
    """Errors first, and then in the order of files and lines."""
    grouped = defaultdict(list)
    for each in sorted(findings, key=lambda each: (each.severity != "error", each.span, each.cluster)):
        # One line of a base has one fault, whatever the overlays call the object.
        grouped[each.rule, each.span, each.field].append(each)
    return [tuple(group) for group in grouped.values()]
