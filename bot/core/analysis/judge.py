"""Runs the rules on a Fleet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.fleet import Cluster, Failure, Fleet
from bot.core.flux.objects import Object
from bot.core.flux.walk import walk
from bot.core.prose import say
from bot.core.render.runner import Runner
from bot.core.rules import invalid_settings
from bot.core.rules.registry import LAST_RESORT, RULES
from bot.core.rules.rule import (
    ChangeRule,
    ClusterRule,
    FailureRule,
    Finding,
    ObjectRule,
    RepositoryRule,
    Rule,
    Severity,
)
from bot.core.settings.comments import ignore_reason
from bot.core.settings.model import FILE_NAME, Settings
from bot.core.settings.read import settings_of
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
    ignored: Mapping[Judged, str]
    """Those that a comment excuses, with its reason."""
    turned_off: tuple[Judged, ...]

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

    def examine(self, tree: Tree, base: Fleet | None = None, more_entries: Sequence[str] = ()) -> Verdict:
        """The settings are the base's, so that a change cannot excuse itself."""
        own = settings_of(tree)
        settings = settings_of(base.tree) if base else own
        settings = replace(settings, more_entries=(*more_entries, *own.entries))
        if self._entries:
            settings = replace(settings, entries=tuple(self._entries), more_entries=())
        fleet = walk(tree, self._kustomize, settings, self._urls)
        found = [each for cluster in fleet.clusters for each in _without_effects(list(_judge_cluster(cluster, fleet)))]
        for rule in RULES:
            if isinstance(rule, RepositoryRule):
                found += [Judged(rule, finding) for finding in rule.check(fleet)]
            elif isinstance(rule, ChangeRule) and base:
                found += [Judged(rule, finding) for finding in rule.check(fleet, base)]
        return _after_settings(list(map(_tempered, found)), settings, fleet, base)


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


def _without_effects(found: list[Judged]) -> list[Judged]:
    """Folds each finding that another explains into that one."""
    causes_at = {(each.finding.subject, span): each for each in found for span in each.finding.explains}
    kept = {each: each for each in found}
    for effect in found if causes_at else ():
        cause = None if effect.finding.explains else causes_at.get((effect.finding.subject, effect.finding.span))
        if cause:
            del kept[effect]
            if effect.finding.severity == "error" and kept[cause].finding.severity != "error":
                notes = (*cause.finding.notes, effect.finding.message)
                worse = replace(cause.finding, severity="error", flux_says=effect.finding.flux_says, notes=notes)
                kept[cause] = Judged(cause.rule, worse)
    return list(kept.values())


def _after_settings(found: list[Judged], settings: Settings, fleet: Fleet, base: Fleet | None) -> Verdict:
    standing, ignored, turned_off = [], {}, []
    for judged in found:
        rule, finding = judged.rule, judged.finding
        is_fixed = rule is invalid_settings.RULE
        level = None if is_fixed else settings.rules.get(rule.name)
        reason = None if is_fixed else ignore_reason(fleet.tree, finding.span, rule.name)
        if level == "off":
            turned_off.append(judged)
        elif reason:
            ignored[judged] = reason
        else:
            if level and level != finding.severity:
                severity: Severity = "error" if level == "error" else "warning"
                note = say("{} sets this rule to {}", FILE_NAME, level)
                finding = replace(finding, severity=severity, notes=(*finding.notes, note))
            if reason == "":
                finding = replace(finding, notes=(*finding.notes, say("an ignore comment counts only with a reason")))
            standing.append(Judged(rule, finding))
    return Verdict(fleet, tuple(standing), base, ignored, tuple(turned_off))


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
