"""Runs the rules on a Fleet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.fleet import Cluster, Failure, Fleet
from bot.core.flux.objects import Object
from bot.core.flux.walk import walk
from bot.core.prose import say
from bot.core.render.runner import Runner
from bot.core.rules.registry import LAST_RESORT, RULES
from bot.core.rules.rule import ChangeRule, ClusterRule, FailureRule, FileRule, Finding, ObjectRule, Rule
from bot.core.source.tree import Tree


class Identity(NamedTuple):
    rule: str
    cluster: str
    subject: str
    """An object's id, or else a file's path."""
    field: str


@dataclass(frozen=True, eq=False)
class Judged:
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


Cause = tuple[Judged, ...]
"""Findings that stand at one place and say the same, in whichever clusters. Errors first."""


@dataclass(frozen=True, eq=False)
class Verdict:
    fleet: Fleet
    findings: tuple[Judged, ...]
    base: Fleet | None

    @cached_property
    def objects(self) -> dict[tuple[str, str, str], Object]:
        """Those that were seen for sure, by cluster, owner and id."""
        return {key_of(each): each for each in self.fleet.objects() if not each.in_doubt}


def key_of(rendered: Object) -> tuple[str, str, str]:
    return rendered.owner.cluster, rendered.owner.id, rendered.id


class Examiner:
    """Gives the verdict on any number of trees, and shares their builds."""

    def __init__(self, entries: Sequence[str] = (), repository_urls: Sequence[str] = ()) -> None:
        self._kustomize, self._entries, self._urls = Kustomize(Runner()), entries, repository_urls

    def examine(self, tree: Tree, base: Fleet | None = None) -> Verdict:
        fleet = walk(tree, self._kustomize, self._entries, self._urls)
        found = [each for cluster in fleet.clusters for each in _judge_cluster(cluster, fleet)]
        for rule in RULES:
            if isinstance(rule, FileRule):
                found += [Judged(rule, finding) for file in tree.files.values() for finding in rule.check(file)]
            elif isinstance(rule, ChangeRule) and base:
                found += [Judged(rule, finding) for finding in rule.check(fleet, base)]
        return Verdict(fleet, tuple(map(_tempered, found)), base)


def causes(findings: Iterable[Judged]) -> list[Cause]:
    """Errors first, and then in the order of files and lines."""
    grouped = defaultdict(list)
    for each in sorted(findings, key=lambda each: (each.finding.severity != "error", each.finding.span)):
        # One line of a base has one fault, whatever the overlays call the object.
        grouped[each.rule.name, each.finding.span, each.finding.field].append(each)
    return [tuple(group) for group in grouped.values()]


def _judge_cluster(cluster: Cluster, fleet: Fleet) -> Iterator[Judged]:
    for failure in cluster.failures:
        yield from _explain(failure, fleet)
    applied = [each for each in cluster.objects if each.is_applied and not each.in_doubt]
    for rule in RULES:
        if isinstance(rule, ClusterRule):
            yield from (Judged(rule, finding) for finding in rule.check(cluster, fleet))
        elif isinstance(rule, ObjectRule):
            yield from (Judged(rule, finding) for each in applied for finding in rule.check(each, cluster, fleet))


def _explain(failure: Failure, fleet: Fleet) -> list[Judged]:
    rules = [rule for rule in RULES if isinstance(rule, FailureRule) and rule is not LAST_RESORT]
    explained = [Judged(rule, finding) for rule in rules for finding in rule.check(failure, fleet)]
    return explained or [Judged(LAST_RESORT, finding) for finding in LAST_RESORT.check(failure, fleet)]


def _tempered(judged: Judged) -> Judged:
    finding, owner = judged.finding, judged.finding.owner
    if finding.severity != "error" or owner is None:
        return judged
    if owner.is_suspended:
        reason = say("Kustomization {} is suspended; this will fail once it is resumed", owner.id)
    elif owner.is_tentative and finding.rescuable:
        reason = say("a Flux Kustomization that is kept elsewhere may supply it")
    else:
        return judged
    return Judged(judged.rule, replace(finding, severity="warning", notes=(*finding.notes, reason)))
