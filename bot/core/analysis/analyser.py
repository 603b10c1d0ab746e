"""From a Tree to its findings: the walk, the rules and the severities."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from bot.core.analysis.cache.memory import Memory
from bot.core.analysis.checks import check_change, check_cluster, check_repository, run_hook
from bot.core.analysis.context import Context
from bot.core.analysis.judging.new_schemas import with_old_resources_excused
from bot.core.analysis.judging.upgrade import with_upgrade
from bot.core.analysis.severity import verdict_of
from bot.core.analysis.tree_result import TreeResult
from bot.core.disk_cache import DiskCache
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.toolchain import Toolchain
from bot.core.flux.versions.base import with_evidence_of
from bot.core.flux.walk import Resting, walk
from bot.core.kube.schemas.releases import FLUX, Version
from bot.core.message import msg
from bot.core.rules.finding import Finding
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
        found += check_repository(fleet) + (check_change(fleet, base) if base else [])
        verdict = verdict_of(found, (settings, own), fleet, base)
        if (upgraded := settings.with_versions_of(own)) == settings:
            return verdict
        asleep = {each.name: each for each in fleet.resting}
        later = self._walk(tree, base, upgraded, lambda entry, _: asleep.get(entry.directory))
        return with_upgrade(verdict, verdict_of(_judge_clusters(later, base), (settings, own), later, base))

    def _walk(self, tree: Tree, base: Fleet | None, settings: Settings, resting: Resting | None) -> Fleet:
        fleet = walk(tree, self._toolchain, settings, resting, base.summaries if base else ())
        if base is None:
            return replace(fleet, earlier=self._history or fleet.earlier)
        earlier = base.tree  # not the fleet, or each commit of a replay would hold on to all before it
        return with_evidence_of(base, replace(fleet, earlier=lambda _: earlier))


def with_changes_since(repaired_base: TreeResult, verdict: TreeResult) -> TreeResult:
    """Adds what the rules of changes find among the objects that the broken base did not show."""
    fleet, base = verdict.fleet, verdict.base
    assert base
    asleep = {each.name for each in repaired_base.fleet.resting}
    awake = fleet.with_resting([each.summary for each in fleet.affected if each.name in asleep])
    known = {each.identity for each in verdict.everything}
    doubt = msg("the base branch is broken here, so the cluster may hold something else")
    found = [each.doubted(doubt) for each in check_change(awake, repaired_base.fleet)]
    more = _verdict_under_both([each for each in found if each.identity not in known], fleet, base)
    return verdict.joined(more)


def with_comments_judged(verdict: TreeResult) -> TreeResult:
    """It is no part of `analyse_tree`, or a fix would bring a finding by touching a file with an unused comment."""
    fleet, base = verdict.fleet, verdict.base
    if base is None:
        return verdict
    used = {
        (comment, each.rule) for each in verdict.everything for comment in comments_at(fleet.tree, each.span, each.rule)
    }
    if not (found := run_hook("comments", fleet, base, used)):
        return verdict
    return verdict.joined(_verdict_under_both(found, fleet, base))


def _verdict_under_both(found: list[Finding], fleet: Fleet, base: Fleet) -> TreeResult:
    """Under the settings of the base and of the head."""
    return verdict_of(found, (settings_of(base.tree), proposed_settings(fleet.tree, base.tree)), fleet, base)


def _judge_clusters(fleet: Fleet, base: Fleet | None) -> list[Finding]:
    found = [each for cluster in fleet.affected for each in _judge_watched(cluster, fleet, base)]
    return with_old_resources_excused(found, fleet, base) if base else found


def _judge_watched(cluster: Cluster, whole: Fleet, base: Fleet | None) -> list[Finding]:
    fleet = replace(whole, tree=cluster.watch.over(whole.tree))
    found = check_cluster(cluster, fleet, base)
    cluster.watch.read.update(each.span.path for each in found)  # a comment there may excuse it
    cluster.watch.sees_everything |= any(each.cluster != cluster.name for each in found)
    return found
