"""What the rules found in one tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Kustomization, Object
from bot.core.rules.finding import Finding

FindingGroup = tuple[Finding, ...]
"""Findings that stand at one place and say the same, in whichever clusters. Errors first."""


class TreeResult(Struct, frozen=True, eq=False, dict=True):
    fleet: Fleet
    findings: tuple[Finding, ...]
    base: Fleet | None
    ignored: Mapping[Finding, str] = field(default_factory=dict)
    """Those that a comment excuses, with its reason."""
    turned_off: tuple[Finding, ...] = ()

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

    def narrowed_to(self, names: Container[str]) -> TreeResult:
        """As if the change could affect no other cluster."""

        def narrowed(fleet: Fleet) -> Fleet:
            return fleet.with_affected({each.name for each in fleet.affected if each.name in names})

        def is_kept(finding: Finding) -> bool:
            return not finding.cluster or finding.cluster in names

        return TreeResult(
            narrowed(self.fleet),
            tuple(filter(is_kept, self.findings)),
            self.base and narrowed(self.base),
            {each: reason for each, reason in self.ignored.items() if is_kept(each)},
            tuple(filter(is_kept, self.turned_off)),
        )

    def joined(self, *others: TreeResult) -> TreeResult:
        """With the others' findings too."""
        parts = self, *others
        return replace(
            self,
            findings=tuple(each for part in parts for each in part.findings),
            ignored={each: reason for part in parts for each, reason in part.ignored.items()},
            turned_off=tuple(each for part in parts for each in part.turned_off),
        )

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
        grouped[each.rule, each.span, each.group_key or each.field].append(each)
    return [tuple(group) for group in grouped.values()]
