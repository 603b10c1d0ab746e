"""Runs the rules, each through its hooks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from bot.core.analysis.folding import folded
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.model.change import changes
from bot.core.rules.finding import Finding, Hook
from bot.core.rules.registry import LAST_RESORT, RULES
from bot.core.rules.shared.violations import violations_of


def run_hook(hook: Hook, *arguments: Any) -> list[Finding]:
    return [finding for rule in RULES for finding in rule.run(hook, *arguments)]


def check_repository(fleet: Fleet) -> list[Finding]:
    return run_hook("repository", fleet)


def check_change(head: Fleet, base: Fleet) -> list[Finding]:
    found = [each for it in changes(head, base) for each in folded(run_hook("change", it), it.after.cluster)]
    return found + run_hook("fleet_change", head, base)


def check_cluster(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> list[Finding]:
    """It looks at no other cluster."""
    return folded([*_check_failures(cluster, fleet), *_check_objects(cluster, fleet, base)], cluster)


def _check_failures(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for failure in cluster.failures:
        explained = [each for rule in RULES if rule is not LAST_RESORT for each in rule.run("failure", failure, fleet)]
        yield from explained or LAST_RESORT.run("failure", failure, fleet)


def _check_objects(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    manifests = [each for each in cluster.objects if each.is_applied and not each.in_doubt]
    of_charts = [each for release in cluster.releases for each in release.objects or () if not each.in_doubt]
    objects: dict[Hook, list[Object]] = {
        "object": manifests + of_charts,
        "manifest": manifests,
        "invalid": [each for each in manifests if violations_of(each, cluster)],
    }
    releases = {each.key: each for each in cluster.releases}.values()
    for rule in RULES:
        yield from rule.run("cluster", cluster, fleet)
        yield from rule.run("cluster_with_base", cluster, fleet, base)
        for hook in (hook for hook in objects if getattr(rule, hook)):
            for each in objects[hook]:
                yield from rule.run(hook, each, cluster, fleet)
        for release in releases if rule.release else ():
            yield from rule.run("release", release, fleet, base)
