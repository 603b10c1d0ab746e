"""Runs the rules on a Fleet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.core.analysis.context import Context
from bot.core.analysis.judging.levels import verdict_of
from bot.core.analysis.judging.new_schemas import with_old_resources_excused
from bot.core.analysis.judging.upgrade import with_upgrade
from bot.core.analysis.judging.verdict import Judged, TreeResult
from bot.core.analysis.resting.memory import Memory
from bot.core.disk_cache import DiskCache
from bot.core.flux.fleet import Cluster, Failure, Fleet
from bot.core.flux.toolchain import Toolchain
from bot.core.flux.versions.base import with_evidence_of
from bot.core.flux.walk import Resting, walk
from bot.core.kube.schemas.releases import FLUX, Version
from bot.core.message import msg
from bot.core.rules.registry import LAST_RESORT, RULES
from bot.core.rules.rule import (
    ChangeRule,
    ClusterRule,
    CommentRule,
    FailureRule,
    ObjectRule,
    ReleaseRule,
    RepositoryRule,
)
from bot.core.rules.schema import unknown_field
from bot.core.settings.comments import comments_at
from bot.core.settings.model import Settings
from bot.core.settings.read import proposed_settings, settings_of
from bot.core.source.tree import Tree


class Analyser:
    """Gives the verdict on any number of trees, and shares their builds."""

    def __init__(self, context: Context) -> None:
        store = DiskCache(context.cache)
        self._toolchain = Toolchain.of(store, context.remote(store), context.repository_urls, context.on_build)
        self._entries, self._history = context.entries, context.history
        self.memory = Memory(context, self._toolchain)

    def analyse_tree(
        self,
        tree: Tree,
        base: Fleet | None = None,
        more_entries: Sequence[str] = (),
        newest_flux: Version = FLUX.newest,
        resting: Resting | None = None,
    ) -> TreeResult:
        """The settings are the base's, so a change cannot excuse itself. Its own levels and versions must hold too."""
        own = proposed_settings(tree, base.tree) if base else settings_of(tree)
        settings = settings_of(base.tree) if base else own
        everywhere = replace(settings.everywhere, newest_flux=newest_flux)
        settings = replace(settings, more_entries=(*more_entries, *own.entries), everywhere=everywhere)
        if self._entries:
            settings = replace(settings, entries=tuple(self._entries), more_entries=())
        fleet = self._walk(tree, base, settings, resting)
        found = _judge_clusters(fleet, base)
        for rule in RULES:
            if isinstance(rule, RepositoryRule):
                found += [Judged(rule, finding) for finding in rule.check(fleet)]
            elif isinstance(rule, ChangeRule) and base:
                found += [Judged(rule, finding) for finding in rule.check(fleet, base)]
        verdict = verdict_of(found, (settings, own), fleet, base)
        if (upgraded := settings.with_versions_of(own)) == settings:
            return verdict
        asleep = {each.name: each for each in fleet.resting}
        later = self._walk(tree, base, upgraded, lambda entry, _: asleep.get(entry.directory))
        return with_upgrade(verdict, verdict_of(_judge_clusters(later, base), (settings, own), later, base))

    def _walk(self, tree: Tree, base: Fleet | None, settings: Settings, resting: Resting | None) -> Fleet:
        fleet = walk(tree, self._toolchain, settings, resting, base.outlines if base else ())
        if base is None:
            return replace(fleet, earlier=self._history or fleet.earlier)
        earlier = base.tree  # not the fleet, or each commit of a replay would hold on to all before it
        return with_evidence_of(base, replace(fleet, earlier=lambda _: earlier))


def with_changes_since(repaired_base: TreeResult, verdict: TreeResult) -> TreeResult:
    """Adds what the rules of changes find among the objects that the broken base did not show."""
    fleet, base = verdict.fleet, verdict.base
    assert base
    asleep = {each.name for each in repaired_base.fleet.resting}
    awake = fleet.with_resting([each.outline for each in fleet.clusters if each.name in asleep])
    known = {each.identity for each in verdict.everything}
    doubt = msg("the base branch is broken here, so the cluster may hold something else")
    found = [
        Judged(rule, replace(finding, severity="warning", notes=(*finding.notes, doubt)))
        for rule in RULES
        if isinstance(rule, ChangeRule)
        for finding in rule.check(awake, repaired_base.fleet)
    ]
    more = _verdict_under_both([each for each in found if each.identity not in known], fleet, base)
    return verdict.joined(more)


def with_comments_judged(verdict: TreeResult) -> TreeResult:
    """It is no part of `analyse_tree`, or a fix would bring a finding by touching a file with an unused comment."""
    fleet, base = verdict.fleet, verdict.base
    if base is None:
        return verdict
    used = {
        (comment, each.rule.name)
        for each in verdict.everything
        for comment in comments_at(fleet.tree, each.finding.span, each.rule.name)
    }
    rules = [rule for rule in RULES if isinstance(rule, CommentRule)]
    if not (found := [Judged(rule, finding) for rule in rules for finding in rule.check(fleet, base, used)]):
        return verdict
    return verdict.joined(_verdict_under_both(found, fleet, base))


def _verdict_under_both(found: list[Judged], fleet: Fleet, base: Fleet) -> TreeResult:
    """Under the settings of the base and of the head."""
    return verdict_of(found, (settings_of(base.tree), proposed_settings(fleet.tree, base.tree)), fleet, base)


def _judge_clusters(fleet: Fleet, base: Fleet | None) -> list[Judged]:
    found = [each for cluster in fleet.clusters for each in _judge_watched(cluster, fleet, base)]
    return with_old_resources_excused(found, fleet, base) if base else found


def _judge_watched(cluster: Cluster, whole: Fleet, base: Fleet | None) -> list[Judged]:
    fleet = replace(whole, tree=cluster.watch.over(whole.tree))
    found = _without_effects(list(_judge_cluster(cluster, fleet)))
    found += list(_judge_releases(cluster, fleet, base, found))
    cluster.watch.read.update(each.finding.span.path for each in found)  # a comment there may excuse it
    cluster.watch.sees_everything |= any(each.cluster != cluster.name for each in found)
    return found


def _judge_cluster(cluster: Cluster, fleet: Fleet) -> Iterator[Judged]:
    for failure in cluster.failures:
        yield from _explain(failure, fleet)
    applied = [each for each in cluster.objects if each.is_applied and not each.in_doubt]
    for rule in RULES:
        if isinstance(rule, ClusterRule):
            yield from (Judged(rule, finding) for finding in rule.check(cluster, fleet))
        elif isinstance(rule, ObjectRule):
            yield from (Judged(rule, finding) for each in applied for finding in rule.check(each, cluster, fleet))


def _judge_releases(cluster: Cluster, fleet: Fleet, base: Fleet | None, found: list[Judged]) -> Iterator[Judged]:
    """Not what merely follows from an error at the same place, or from a misspelt field of the HelmRelease."""
    errors = [each for each in found if each.finding.severity == "error"]
    misspelt = {(each.cluster, each.finding.subject) for each in errors if each.rule is unknown_field.RULE}
    taken = {(each.cluster, each.finding.span) for each in errors}
    for rule in (rule for rule in RULES if isinstance(rule, ReleaseRule)):
        for release in {each.key: each for each in cluster.releases if each.key not in misspelt}.values():
            findings = (Judged(rule, finding) for finding in rule.check(release, fleet, base))
            yield from (each for each in findings if (each.cluster, each.finding.span) not in taken)


def _explain(failure: Failure, fleet: Fleet) -> list[Judged]:
    rules = [rule for rule in RULES if isinstance(rule, FailureRule) and rule is not LAST_RESORT]
    explained = [Judged(rule, finding) for rule in rules for finding in rule.check(failure, fleet)]
    return explained or [Judged(LAST_RESORT, finding) for finding in LAST_RESORT.check(failure, fleet)]


def _without_effects(found: list[Judged]) -> list[Judged]:
    """Folds each finding that another explains into that one."""
    causes_at = {(each.finding.subject, span): each for each in found for span in each.finding.explains}
    caused = {span for each in found for span in each.finding.causes}
    found = [each for each in found if each.finding.causes or each.finding.span not in caused]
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
