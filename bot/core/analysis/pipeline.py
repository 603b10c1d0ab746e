"""Analyses a head beside its base, and tells what the change brings."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import starmap

from msgspec.structs import replace

from bot.core.analysis.analyser import Analyser, with_changes_since, with_comments_checked
from bot.core.analysis.cache.clusters import ClusterCache
from bot.core.analysis.cache.fixes import FixCache, Fixes
from bot.core.analysis.compare import Comparison, compare, compare_with_unseen
from bot.core.analysis.context import Context
from bot.core.analysis.diff.changes import Changes
from bot.core.analysis.new_clusters import NewClusters
from bot.core.analysis.not_in_git import left_out, with_advice
from bot.core.analysis.plain_findings import result_of
from bot.core.analysis.presenting.present import Presenter
from bot.core.analysis.proving.proof import Proposal
from bot.core.analysis.proving.prove import Prover
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.report import Diagnostic, NotInGit
from bot.core.analysis.tree_result import FindingGroup, TreeResult, grouped_findings, unconfirmed
from bot.core.analysis.unseen.chart_gaps import touched_releases
from bot.core.analysis.unseen.coverage import gaps_of_fleet, moved_submodules
from bot.core.errors import ExhaustedError, LimitError, PrefluxError
from bot.core.flux.build.result import BlockedStep
from bot.core.flux.fleet import Fleet
from bot.core.flux.gaps import Gap
from bot.core.flux.helm.idle_values import search_for
from bot.core.message import msg
from bot.core.model.change import cluster_changes
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.shared.missing_paths import gone_from_base, missing_path_of
from bot.core.settings.read import settings_digest, settings_files
from bot.core.source.merge import MergeResult, edits_in_head, merge_trees
from bot.core.source.read_tracker import Dependencies, ReadTracker
from bot.core.source.tree import ROOT, Tree


class Analysis:
    def __init__(self, head: Tree, tip: Tree | None, merge_base: Tree | None, context: Context) -> None:
        self.merge = MergeResult(head, head, Tree()) if tip is None else _merge(head, tip, merge_base)
        self.base_failure: str | None = None
        """The limit that the base passes. It then counts as having no cluster, or no change could ever repair it."""
        self._analyser = analyser = Analyser(context.trusting(head if tip is None else tip))
        self.before: TreeResult | None = None
        self.changes: Changes | None = None
        if tip is None:
            self._cache = ClusterCache(analyser, head, None)
            result, self._comparison = analyser.check(self._cache.walk()), Comparison()
            self.secrets = Secrets(result.fleet)
        else:
            self._cache = ClusterCache(analyser, self.merge.base, self.merge.result)
            self.before, result = self._check_both()
            compared = compare_with_unseen if self.base_failure else compare
            self._comparison = compared(result, self.before, analyser.analyse_tree)
        if self._comparison.repaired_base:
            result = with_changes_since(self._comparison.repaired_base, result)
        self.left_open = list(self._left_open(result))
        """What the comparison could not judge. Each counts as a changed object that was not checked."""
        if self.before:
            from bot.core.analysis.unseen.strict import with_unchecked_changes

            unseen = self._unseen_in_change(result)
            base = result.base or self.before.fleet
            result = with_unchecked_changes(
                result, base, unseen, self.base_gaps + self.left_open, is_asked=context.is_strict
            )
        # With named entry points, a cluster that was left out may need a comment.
        self.result = result if context.entries else with_comments_checked(result)
        self.new: list[FindingGroup]
        self.old: list[FindingGroup]
        self._sort_findings()
        self.not_in_git = self._not_in_git(context, tip, merge_base)

    def _not_in_git(self, context: Context, tip: Tree | None, merge_base: Tree | None) -> tuple[NotInGit, ...]:
        """The findings that these files would clear also get the advice to add them."""
        if context.checkout is None:
            return ()
        head, asked, absent = self.merge.head, self._asked(), list[NotInGit]()
        untracked = sorted(head.untracked & asked.read & head.files.keys())
        if files := left_out(context.checkout, self.merge.result, asked):
            with suppress(PrefluxError):
                fuller = Analysis(head.with_more(files, set()), tip, merge_base, replace(context, checkout=None))
                needed = sorted(fuller._asked().read & files.keys())
                absent = [NotInGit(name, name not in head.untracked, is_checked=False) for name in needed]
                self.new = with_advice(self.new, [*fuller.new, *fuller.old], absent) if absent else self.new
        return *absent, *(NotInGit(name, is_ignored=False, is_checked=True) for name in untracked)

    def _asked(self) -> Dependencies:
        """The paths that the head's clusters read, listed or looked for."""
        fleet, all_of_them = self.result.fleet, ReadTracker()
        for each in fleet.unaffected:
            all_of_them.note(self._cache.results[each.name].dependencies)
        failures = (failure for cluster in fleet.affected for failure in cluster.failures)
        all_of_them.probed.update(filter(None, map(missing_path_of, failures)))
        all_of_them.read |= fleet.files_read
        return Dependencies.of([all_of_them, *(each.tracker for each in fleet.affected)])

    def asked_by_compared(self) -> Dependencies:
        """What the clusters that were compared, or that a rule looked into, asked of either tree."""
        clusters = *self.result.fleet.walked, *(self.before.fleet.affected if self.before else ())
        of_rules = ReadTracker()  # they did not run where the cache had their findings
        for each in self._cache.dependencies_of({cluster.name for cluster in clusters}):
            of_rules.note(each)
        return Dependencies.of([of_rules, *(each.tracker for each in clusters)])

    def _check_both(self) -> tuple[TreeResult, TreeResult]:
        from bot.core.analysis.diff.describe import describe  # a check with no base starts sooner without it

        analyser, cache = self._analyser, self._cache
        try:
            base = cache.walk()
        except (LimitError, ExhaustedError) as error:
            cache.results, cache.findings = {}, {}
            base, self.base_failure = replace(analyser.walk(Tree()), tree=self.merge.base), str(error)
        # The head goes first: while it waits for kustomize, it loads the builds that the two have in common.
        head = analyser.walk(self.merge.result, base, known=cache.same_in_head)
        # Meanwhile, all that needs no findings is done here. The thread starts only once the workers are forked.
        with ThreadPoolExecutor(1) as ahead, cache.checking(head) as skipped:
            base = base.with_affected(base.entries.keys() - {each.name for each in head.unaffected})
            if search := _first_value_search(head, base):
                ahead.submit(search)  # helm takes long over it, and the rules will find the result
            before = TreeResult(base, (), None) if self.base_failure else analyser.check(base, None, skipped)
            result = analyser.check(head, base, skipped)
            self.secrets = Secrets(result.fleet, base)
            self.changes = None if self.base_failure else describe(result.fleet, base, self.secrets)
        # The base can make a rule of releases stricter: only it shows that a chart is installed for the first time.
        changes = cluster_changes(result.fleet, base).items()
        with_charts = {name for name, change in changes if any(each.objects for each in touched_releases(change))}
        unjudged = {name for name in skipped if any(each.is_unjudged for each in cache.findings[name])}
        differing = skipped - (cache.with_same_findings(result.fleet) - with_charts - unjudged)
        return analyser.widened(before, differing), analyser.widened(result, differing, base)

    @property
    def base_gaps(self) -> list[Gap]:
        if not self.base_failure:
            return []
        lost = msg("so nothing shows what its repair deletes or cannot update")
        return [Gap(ROOT, msg("the base could not be analysed, {}: {}", lost, self.base_failure))]

    def _left_open(self, result: TreeResult) -> Iterator[Gap]:
        reason = msg("a fault here counts as old, but this repair is too large to tell whether it brings it")
        yield from (Gap(group[0].span.path, reason) for group in grouped_findings(self._comparison.undecided))
        if result.base:
            yield from moved_submodules(self.merge.head, self.merge.merge_base or self.merge.base)
            if any(each.objects for each in cluster_changes(result.fleet, result.base).values()):
                yield from gaps_of_fleet(result.fleet)

    def _unseen_in_change(self, result: TreeResult) -> list[Finding]:
        """What rules could not look at, if that is new. A policy that cannot judge an object misses each edit of it."""
        unseen = [each for each in result.findings if each.consequence is Consequence.UNCHECKED and self.before]
        changes = cluster_changes(result.fleet, result.base) if result.base and any(it.policy for it in unseen) else {}
        edited = {(name, each.id) for name, change in changes.items() for each in change.altered}
        return [
            it for it in unseen if it not in self._comparison.old or (it.policy and (it.cluster, it.subject) in edited)
        ]

    def _sort_findings(self) -> None:
        result, known = self.result, self._comparison.old
        names = sorted({*(each.name for each in result.fleet.unaffected), *result.skipped})
        cached = result_of(result.fleet, [each for name in names for each in self._cache.findings[name]])
        new = [each for each in result.findings if each not in known]
        old = [each for each in result.findings if each in known]
        (old if self.before else new).extend(cached.findings)
        dropped = unconfirmed([*new, *old], result.fleet.summaries)
        # If the change takes away the last match, the base did not show what its other clusters found.
        brought = {(each.rule, each.span) for each in new if each.needs_all_clusters}
        dropped.update(each for each in old if each.needs_all_clusters and (each.rule, each.span) in brought)
        is_compared = self.before is not None and not self.base_failure
        new, old = [it for it in new if is_compared or not it.is_foreign], [it for it in old if not it.is_foreign]
        self.unseen = [each for each in (*new, *old) if each.consequence is Consequence.UNCHECKED]
        self.newly_unseen = [each for each in self._unseen_in_change(result) if is_compared or not each.is_foreign]
        dropped.update(self.unseen)
        self.old = grouped_findings(it for it in old if it not in dropped)
        self._new_clusters = NewClusters(result, self.old)
        groups = grouped_findings(it for it in new if it not in dropped)
        self.new = [tuple(map(self._advised_of_base, self._new_clusters.advised(group))) for group in groups]
        self.turned_off = grouped_findings(it for it in (*result.turned_off, *cached.turned_off) if not it.is_foreign)
        self.ignored = {**result.ignored, **cached.ignored}
        was_ignored = (*self.before.ignored, *cached.ignored) if self.before else ()
        self.ignored_before = {each.identity for each in was_ignored}
        for each in [it for it in self.ignored if it.is_foreign]:
            if not is_compared or each.identity in self.ignored_before:
                del self.ignored[each]

    def _advised_of_base(self, finding: Finding) -> Finding:
        """A rule sees only the merge and the tip, so it takes a path that the base removed for one never committed."""
        merge = self.merge
        if merge.merge_base is None or finding.hook != "failure":
            return finding
        for failure in (each for cluster in self.result.fleet.affected for each in cluster.failures):
            is_other_entry = isinstance(failure.fault, BlockedStep) and failure.fault.obstacle.entry != finding.field
            is_own = failure.owner is finding.owner and not is_other_entry
            if is_own and (advice := gone_from_base(failure, merge.merge_base, merge.base)):
                return replace(finding, help=advice)
        return finding

    def diagnostics(self, presenter: Presenter) -> Iterator[Diagnostic]:
        """The new findings, with their fixes."""
        fixes = self._shown_fixes()
        return (replace(presenter.diagnostic(group), fix=fixes.get(group)) for group in self.new)

    def proposals(self, groups: Sequence[FindingGroup]) -> tuple[Prover, dict[FindingGroup, Proposal]]:
        """For each group its best fix, if that holds and can be made in the head."""
        prover, wholes = self._prover([group for group in groups if any(each.fixes for each in group)])
        fixes = prover.best_fixes(list(wholes.values()))
        return prover, {
            group: Proposal(whole, fixes[whole])
            for group, whole in wholes.items()
            if whole in fixes and edits_in_head(self.merge, fixes[whole].edits)
            if not self._new_clusters.is_misplaced(fixes[whole], group)
        }

    def _shown_fixes(self) -> Fixes:
        groups = [group for group in self.new if any(each.fixes for each in group)]
        cache = None if self.before else FixCache(self._cache, self.result.fleet.affected)
        fixes = cache.get(groups) if cache else {}
        if not (unproved := [group for group in groups if group not in fixes]):
            return fixes
        prover, proposals = self.proposals(unproved)
        presenter = Presenter(Secrets(prover.result.fleet, prover.result.base), self.merge)
        fixes |= {group: presenter.diagnostic(each.group, each.fix).fix for group, each in proposals.items()}
        if cache:
            wholes = _wholes(unproved, prover.result)
            cache.put({whole: fixes.get(group) for group, whole in wholes.items()}, prover.trackers)
        return fixes

    def _prover(self, groups: Sequence[FindingGroup]) -> tuple[Prover, dict[FindingGroup, FindingGroup]]:
        """A proof needs the clusters that have the fault, and then those that read what a candidate edits."""
        analyser, before = self._analyser, self.before
        names = self.result.skipped.union(each.cluster for group in groups for each in group)
        result = analyser.widened(self.result, names, self.result.base)
        findings = (each for whole in _wholes(groups, result).values() for each in whole)
        readers = self._cache.readers_of(
            {edit.path for each in findings for fix in each.candidates for edit in fix.edits}
        )
        before = before and analyser.widened(before, readers | before.skipped)
        result = analyser.widened(result, readers, before.fleet if before else None)
        return Prover(analyser, result, before, self._comparison.repaired_base), _wholes(groups, result)


def _wholes(groups: Sequence[FindingGroup], result: TreeResult) -> dict[FindingGroup, FindingGroup]:
    """A fix also reaches the clusters in which the same fault is old, so it is proved for all of them."""
    wholes = {(each.identity, each.span): whole for whole in grouped_findings(result.findings) for each in whole}
    return {group: whole for group in groups if (whole := wholes.get((group[0].identity, group[0].span)))}


def _first_value_search(head: Fleet, base: Fleet) -> Callable[[], object] | None:
    """The rules run any others side by side."""
    earlier = {each.key: each for cluster in base.affected for each in cluster.releases if each.install}
    pairs = ((it, earlier[it.key]) for cluster in head.affected for it in cluster.releases if it.key in earlier)
    return next(filter(None, starmap(search_for, pairs)), None)


def _merge(head: Tree, tip: Tree, merge_base: Tree | None) -> MergeResult:
    merge = merge_trees(head, tip, merge_base)
    if merge.conflict is None:
        return merge
    # The settings are the tip's even so, and a head that left them alone has not changed them.
    is_edited = settings_digest(head) != settings_digest(merge.base)
    head = head if is_edited else _with_settings(head, tip)
    return replace(merge, head=head, result=head, base=_with_settings(merge.base, tip))


def _with_settings(tree: Tree, source: Tree) -> Tree:
    old = settings_files(tree)
    return replace(
        tree, files={name: it for name, it in tree.files.items() if name not in old} | settings_files(source)
    )
