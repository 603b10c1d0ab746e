"""Runs the rules, each through its hooks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Failure, Fleet
from bot.core.model.change import changes
from bot.core.rules.finding import Finding, Hook
from bot.core.rules.registry import LAST_RESORT, RULES
from bot.core.rules.schema import unknown_field


def run_hook(hook: Hook, *arguments: Any) -> list[Finding]:
    return [finding for rule in RULES for finding in rule.run(hook, *arguments)]


def check_repository(fleet: Fleet) -> list[Finding]:
    return run_hook("repository", fleet)


def check_change(head: Fleet, base: Fleet) -> list[Finding]:
    found = [finding for change in changes(head, base) for finding in run_hook("change", change)]
    return found + run_hook("fleet_change", head, base)


def check_cluster(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> list[Finding]:
    found = _without_effects(list(_check_objects(cluster, fleet)))
    return found + list(_check_releases(cluster, fleet, base, found))


def _check_objects(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for failure in cluster.failures:
        yield from _explain(failure, fleet)
    applied = [each for each in cluster.objects if each.is_applied and not each.in_doubt]
    for rule in RULES:
        yield from rule.run("cluster", cluster, fleet)
        for each in applied if rule.object else ():
            yield from rule.run("object", each, cluster, fleet)


def _check_releases(cluster: Cluster, fleet: Fleet, base: Fleet | None, found: list[Finding]) -> Iterator[Finding]:
    """Not what merely follows from an error at the same place, or from a misspelt field of the HelmRelease."""
    errors = [each for each in found if each.fails]
    misspelt = {(each.cluster, each.subject) for each in errors if each.rule == unknown_field.RULE.name}
    taken = {(each.cluster, each.span) for each in errors}
    for rule in (rule for rule in RULES if rule.release):
        for release in {each.key: each for each in cluster.releases if each.key not in misspelt}.values():
            findings = rule.run("release", release, fleet, base)
            yield from (each for each in findings if (each.cluster, each.span) not in taken)


def _explain(failure: Failure, fleet: Fleet) -> list[Finding]:
    explained = [each for rule in RULES if rule is not LAST_RESORT for each in rule.run("failure", failure, fleet)]
    return explained or LAST_RESORT.run("failure", failure, fleet)


def _without_effects(found: list[Finding]) -> list[Finding]:
    """Folds each finding that another explains into that one."""
    causes_at = {(each.subject, span): each for each in found for span in each.explains}
    caused = {span for each in found for span in each.causes}
    found = [each for each in found if each.causes or each.span not in caused]
    kept = {each: each for each in found}
    for effect in found if causes_at else ():
        cause = None if effect.explains else causes_at.get((effect.subject, effect.span))
        if cause:
            del kept[effect]
            if effect.fails and not kept[cause].fails:
                notes = (*cause.notes, effect.message)
                kept[cause] = replace(
                    cause, consequence=effect.consequence, doubts=(), flux_says=effect.flux_says, notes=notes
                )
    return list(kept.values())
