"""What the rules found in one tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import FLUX_KUSTOMIZE, Kustomization, Object
from bot.core.flux.outline import Outline
from bot.core.rules.rule import FailureRule, Finding, Rule


class Identity(NamedTuple):
    rule: str
    cluster: str
    subject: str
    """An object's id, or else a file's path."""
    field: str


class Judged(Struct, frozen=True, eq=False):
    rule: Rule
    finding: Finding

    @property
    def cluster(self) -> str:
        return self.finding.owner.cluster if self.finding.owner else ""

    @property
    def identity(self) -> Identity:
        finding = self.finding
        return Identity(self.rule.name, self.cluster, finding.subject or finding.span.path, finding.field)

    @property
    def stops_build(self) -> bool:
        return isinstance(self.rule, FailureRule)

    @property
    def hides_others(self) -> bool:
        """It stops a build, or a Flux Kustomization whose own build may then not be seen."""
        return self.stops_build or (self.finding.fails and self.finding.subject.startswith(FLUX_KUSTOMIZE))


FindingGroup = tuple[Judged, ...]
"""Findings that stand at one place and say the same, in whichever clusters. Errors first."""


class TreeResult(Struct, frozen=True, eq=False, dict=True):
    fleet: Fleet
    findings: tuple[Judged, ...]
    base: Fleet | None
    ignored: Mapping[Judged, str]
    """Those that a comment excuses, with its reason."""
    turned_off: tuple[Judged, ...]

    @cached_property
    def objects(self) -> dict[tuple[str, str, str], Object]:
        """Those that were seen for sure, by cluster, owner and id."""
        return {key_of(each): each for each in self.fleet.objects() if not each.in_doubt}

    @cached_property
    def flux_kustomizations(self) -> set[tuple[str, str]]:
        """Those that are declared, built or not, by cluster and name."""
        return {(each.owner.cluster, each.name) for each in self.fleet.objects() if each.is_flux_kustomization}

    @property
    def everything(self) -> tuple[Judged, ...]:
        """Also what is ignored or turned off."""
        return *self.findings, *self.ignored, *self.turned_off

    def with_resting(self, outlines: Sequence[Outline]) -> TreeResult:
        """As if these clusters had not been examined."""
        names = {each.name for each in outlines}
        return TreeResult(
            self.fleet.with_resting(outlines),
            tuple(each for each in self.findings if each.cluster not in names),
            self.base and self.base.with_resting([each for each in self.base.outlines if each.name in names]),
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


def grouped_findings(findings: Iterable[Judged]) -> list[FindingGroup]:
    """Errors first, and then in the order of files and lines."""
    grouped = defaultdict(list)
    for each in sorted(findings, key=lambda each: (each.finding.severity != "error", each.finding.span, each.cluster)):
        # One line of a base has one fault, whatever the overlays call the object.
        grouped[each.rule.name, each.finding.span, each.finding.field].append(each)
    return [tuple(group) for group in grouped.values()]
