"""From a Tree to its findings: the walk, the rules and the severities."""

from __future__ import annotations

from collections.abc import Collection, Container, Sequence
from functools import cached_property

from msgspec import field
from msgspec.structs import asdict, astuple, replace

from bot.core.analysis.cache.units import CachingToolchain
from bot.core.analysis.checks import check_change, check_cluster, run_hook
from bot.core.analysis.context import Context
from bot.core.analysis.images import check_images
from bot.core.analysis.organisation import refuse_mistakes
from bot.core.analysis.remotes import remote_and_fleet
from bot.core.analysis.severity import both_settings, comments_on, with_severities
from bot.core.analysis.tree_result import TreeResult, unconfirmed
from bot.core.disk_cache import DiskCache
from bot.core.flux.fleet import Cluster, ClusterSummary, Fleet
from bot.core.flux.walk import Known, walk
from bot.core.kube.schemas.releases import FLUX, Version
from bot.core.message import msg
from bot.core.model.change import paired_clusters
from bot.core.rules.finding import Finding
from bot.core.settings.model import FILE_NAME, Settings
from bot.core.source.read_tracker import ReadTracker
from bot.core.source.tree import Tree


class Analyser:
    """Analyses any number of trees, and shares their builds."""

    def __init__(self, context: Context) -> None:
        store = DiskCache(context.cache)
        remote, fleet = remote_and_fleet(context, store)
        self.context = context
        self.toolchain = CachingToolchain(store, remote, context.repository_urls, context.on_build)
        self.toolchain.fleet = fleet
        if organisation := context.organisation:
            self.toolchain.compile(organisation.settings.house)
            refuse_mistakes(organisation)

    def analyse_tree(
        self,
        tree: Tree,
        base: Fleet | None = None,
        *,
        newest_flux: Version = FLUX.newest,
        skip: Sequence[ClusterSummary] = (),
    ) -> TreeResult:
        """The clusters in `skip` are taken to be as their summaries say, and get no findings."""
        result = self.check(self.walk(tree, base, newest_flux=newest_flux, known=_only(skip)), base)
        dropped = unconfirmed(result.findings, [each.summary for each in result.fleet.affected])
        return replace(result, findings=tuple(each for each in result.findings if each not in dropped))

    def walk(
        self,
        tree: Tree,
        base: Fleet | None = None,
        *,
        newest_flux: Version = FLUX.newest,
        more_entries: Sequence[str] = (),
        known: Known | None = None,
    ) -> Fleet:
        """The settings are the base's, so that a change cannot excuse itself. It may add entry points."""
        settings, own = both_settings(tree, base, self.context.organisation)
        everywhere = replace(settings.everywhere, newest_flux=newest_flux)
        settings = replace(settings, more_entries=(*more_entries, *own.entries), everywhere=everywhere)
        if self.context.entries:
            settings = replace(settings, entries=tuple(self.context.entries), more_entries=())
        for rules in {*settings.houses, *own.houses}:
            self.toolchain.compile(rules)
        return self._walk(tree, base, settings, known)

    def check(self, fleet: Fleet, base: Fleet | None = None, skipped: frozenset[str] = frozenset()) -> TreeResult:
        """Runs the rules on the repository, the change, and the affected clusters that are not `skipped`."""
        result = self._with_clusters(TreeResult(fleet, (), base, skipped=skipped), fleet, base, skipped)
        found = run_hook("repository", result.fleet) + (self.check_change(result.fleet, base) if base else [])
        result = result.joined(with_severities(found, result.fleet, base))
        # A change that states other versions of Flux or Kubernetes must pass with those too.
        proposed = both_settings(fleet.tree, base, self.context.organisation)[1]
        if (upgraded := fleet.settings.with_versions_of(proposed)) == fleet.settings:
            return result
        later = self._walk(fleet.tree, base, upgraded, _only(fleet.unaffected))
        return _with_upgrade(result, self._with_clusters(TreeResult(later, (), base), later, base, ()))

    def check_change(self, head: Fleet, base: Fleet) -> list[Finding]:
        return check_change(head, base) + check_images(head, base, self.toolchain.remote, self.toolchain.urls)

    def check_cluster(self, cluster: Cluster, fleet: Fleet, base: Fleet | None = None) -> TreeResult:
        self.toolchain.validate(cluster)
        for rules in fleet.settings.houses:
            self.toolchain.judge(cluster, rules)
        view = _TrackedFleet.of(fleet, cluster)
        return with_severities(check_cluster(cluster, view, base), view, base)

    def widened(self, result: TreeResult, names: Collection[str], base: Fleet | None = None) -> TreeResult:
        """With the findings of these clusters too, although they were skipped or the change does not affect them."""
        affected, skipped = {each.name for each in result.fleet.affected}, result.skipped.difference(names)
        fleet, checked = result.fleet.with_affected({*affected, *names}), affected - result.skipped
        return self._with_clusters(replace(result, skipped=skipped), fleet, base, checked | skipped)

    def _with_clusters(self, result: TreeResult, fleet: Fleet, base: Fleet | None, but: Container[str]) -> TreeResult:
        fleet = _with_evidence_of(base, fleet) if base else fleet
        parts = (self.check_cluster(each, fleet, base) for each in fleet.affected if each.name not in but)
        return replace(result, fleet=fleet, base=base).joined(*parts)

    def _walk(self, tree: Tree, base: Fleet | None, settings: Settings, known: Known | None) -> Fleet:
        before, finds_others = base.summaries if base else (), settings.has_locks and not self.context.entries
        fleet = walk(
            tree,
            self.toolchain,
            settings,
            known,
            before,
            finds_others=finds_others,
            is_narrowed=bool(self.context.entries),
        )
        if base is None:
            return replace(fleet, earlier=self.context.history or fleet.earlier)
        earlier = base.tree  # not the fleet, or each commit of a replay would hold on to all before it
        return replace(fleet, earlier=lambda _: earlier)


class _TrackedFleet(Fleet, frozen=True, eq=False, dict=True):
    """The fleet as one cluster's rules get it. It answers as the fleet does, and notes what their findings rest on.

    A rule that asks for `clusters`, or goes through the whole tree, makes its cluster depend on every file. So a rule
    should do either only once it has found a fault.
    """

    tracker: ReadTracker = field(default_factory=ReadTracker)

    @classmethod
    def of(cls, fleet: Fleet, cluster: Cluster) -> Fleet:
        def earlier(path: str) -> Tree | None:
            found = fleet.earlier(path)
            if found:
                old, new = found.files.get(path), fleet.tree.files.get(path)
                tracker.sees_other_trees |= not (old and new and old.blob.digest == new.blob.digest)
            return found

        tracker = cluster.tracker
        others = tuple(each for each in fleet.summaries if each.name != cluster.name)
        alone = replace(fleet, tree=tracker.over(fleet.tree), affected=(cluster,), unaffected=others, earlier=earlier)
        return cls(**asdict(alone), tracker=tracker)

    def clusters_reading(self, path: str) -> tuple[Cluster, ...]:
        self.tracker.shared.add(path)
        return Fleet(*astuple(self)[:-1]).clusters_reading(path)

    @cached_property
    def summaries(self) -> list[ClusterSummary]:
        """Every other way to another cluster leads through here, and any file may make one come or go."""
        self.tracker.sees_everything = True
        return super().summaries


def with_changes_since(repaired_base: TreeResult, result: TreeResult) -> TreeResult:
    """Adds what the rules of changes find among the objects that the broken base did not show."""
    skipped = {each.name for each in repaired_base.fleet.unaffected}
    fleet = result.fleet.with_affected({each.name for each in result.fleet.affected} - skipped)
    known = {each.identity for each in result.everything}
    doubt = msg("the base branch is broken here, so the cluster may hold something else")
    found = [each.doubted(doubt) for each in check_change(fleet, repaired_base.fleet) if each.identity not in known]
    return result.joined(with_severities(found, result.fleet, result.base))


def with_comments_checked(result: TreeResult) -> TreeResult:
    """It is no part of `check`, or a fix would bring a finding by touching a file with an unused comment."""
    fleet, base = result.fleet, result.base
    if base is None:
        return result
    used = {(it, name) for each in result.everything for it in comments_on(each, fleet) for name in each.names}
    return result.joined(with_severities(run_hook("comments", fleet, base, used), fleet, base))


def _with_upgrade(result: TreeResult, upgraded: TreeResult) -> TreeResult:
    """Adds what is found only with the new versions, or is an error only with those."""
    seen = {each.identity for each in result.everything}
    mild = {each.identity for each in result.findings if not each.fails}
    worse = {each.identity for each in upgraded.findings if each.fails and each.identity in mild}
    note = msg("this is with the versions that the change sets in {}", FILE_NAME)
    added = replace(
        upgraded,
        findings=tuple(it.noted(note) for it in upgraded.findings if it.identity in worse or it.identity not in seen),
        ignored={each: reason for each, reason in upgraded.ignored.items() if each.identity not in seen},
        turned_off=tuple(each for each in upgraded.turned_off if each.identity not in seen),
    )
    return replace(result, findings=tuple(it for it in result.findings if it.identity not in worse)).joined(added)


def _with_evidence_of(base: Fleet, head: Fleet) -> Fleet:
    """What the base already runs is the best evidence for a version of Flux or Kubernetes that is not stated."""

    def informed(old: Cluster | None, new: Cluster) -> Cluster:
        installation = new.installation.after(old.installation) if old else new.installation
        return new if installation.releases == new.installation.releases else replace(new, installation=installation)

    affected = tuple(informed(old, new) for old, new in paired_clusters(head, base) if new)
    return head if affected == head.affected else replace(head, affected=affected)


def _only(summaries: Sequence[ClusterSummary]) -> Known:
    by_name = {each.name: each for each in summaries}
    return lambda *_: by_name
