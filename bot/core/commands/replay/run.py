"""Goes through a history, oldest commit first."""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from bot.core.analysis.analyser import Analyser
from bot.core.analysis.context import OFFLINE, Context
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.report import Unchecked
from bot.core.analysis.tree_result import TreeResult
from bot.core.analysis.unseen.coverage import coverage, unchecked
from bot.core.commands.replay.error_history import ErrorHistory
from bot.core.commands.replay.result import Replay, Undecided, day_of
from bot.core.errors import PrefluxError
from bot.core.flux.artifact.archiver import affected_by
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.kube.schemas.releases import FLUX, newest_flux_on
from bot.core.model.change import cluster_changes
from bot.core.settings.read import settings_digest
from bot.core.source.history import Commit, History
from bot.core.source.tree import YAML_SUFFIXES, Tree

_ALWAYS_READ = (*FILE_NAMES, ".sourceignore")
TREES_PER_ANALYSER = 100
"""An analyser keeps every build that it has made, so a long history needs a fresh one now and then."""


def replay(history: History, context: Context = OFFLINE, advance: Callable[[], object] = lambda: None) -> Replay:
    """`advance` is called after each commit. Raises PrefluxError if no commit gets a verdict."""
    # The same hosts for all commits, or a chart that comes into view would be blamed on the wrong one.
    with suppress(PrefluxError):
        context = context.trusting(history.repository.tree(history.commits[-1].sha)) if history.commits else context
    return _Run(history, context).through(advance)


class _Run:
    def __init__(self, history: History, context: Context) -> None:
        self._history, self._context = history, context
        self._analyser, self._analysed = Analyser(context), 0
        self._latest: TreeResult | None = None
        self._newest_flux = FLUX.newest
        self._replay = Replay(history.commits, history.is_cut_short)
        self._errors = ErrorHistory(history, self._replay, self._analyser)

    def through(self, advance: Callable[[], object]) -> Replay:
        replay, has_verdict = self._replay, False
        if self._history.parent:
            self._visit(self._history.parent)
        else:
            self._latest = self._analyse(Tree(), None)
        for commit in replay.commits:
            if result := self._visit(commit):
                has_verdict = True
                replay.without_cluster += not result.fleet.affected
            advance()
        if replay.undecided and not has_verdict:
            raise PrefluxError(f"no commit could be analysed: {replay.undecided[-1].reason}")
        if self._latest:
            masked = Secrets(self._latest.fleet).message
            replay.unchecked = [Unchecked(gap.path, masked(gap.reason)) for gap in unchecked(self._latest.fleet)]
        return replay

    def _visit(self, commit: Commit) -> TreeResult | None:
        try:
            tree = self._history.repository.tree(commit.sha)
            if self._latest is None or _may_change(self._latest, tree):
                self._check(commit, tree)
        except Exception as error:  # one odd commit must not cost the verdicts on all the others
            crash = f"preflux crashed with {type(error).__name__}, which is a bug"
            self._replay.undecided.append(Undecided(commit, str(error) if isinstance(error, PrefluxError) else crash))
            return None
        return self._latest

    def _check(self, commit: Commit, tree: Tree) -> None:
        before, newest_flux = self._latest, newest_flux_on(day_of(commit))
        if before is None or not before.fleet.affected:
            self._newest_flux = newest_flux
        cluster_changes.cache_clear()  # it would keep the trees of earlier commits alive
        result = self._analyse(tree, before)
        if before and before.base and _has_new_finding_that_a_base_may_excuse(result, before):
            before = self._analyser.check(before.fleet)  # as `check --base` would see the parent
        analyse_tree = partial(self._analyser.analyse_tree, newest_flux=self._newest_flux)
        self._errors.record(commit, result, before, analyse_tree)
        if before and (counted := coverage(result.fleet, before.fleet)).changed:
            self._replay.coverage[commit] = counted
        self._latest = result
        self._replay.has_fleet |= any(each.fleet_digest for each in result.fleet.entries.values())
        # The next commit is compared with this one under its own settings and Flux, and not under its parent's.
        if before and (settings_digest(tree) != settings_digest(before.fleet.tree) or newest_flux != self._newest_flux):
            self._newest_flux = newest_flux
            self._latest = self._analyse(tree, None)
            self._errors.record(commit, self._latest, None, analyse_tree)

    def _analyse(self, tree: Tree, before: TreeResult | None) -> TreeResult:
        self._analysed += 1
        if self._analysed % TREES_PER_ANALYSER == 0:
            self._analyser = Analyser(self._context)
        return self._analyser.analyse_tree(tree, before.fleet if before else None, newest_flux=self._newest_flux)


def _has_new_finding_that_a_base_may_excuse(result: TreeResult, before: TreeResult) -> bool:
    known = {each.identity for each in before.findings}
    return any(each.hook == "cluster_with_base" and each.identity not in known for each in result.findings)


def _may_change(result: TreeResult, tree: Tree) -> bool:
    """False if `tree` differs from the one last analysed only in files that nothing reads, such as docs and scripts."""
    earlier = result.fleet.tree
    if (tree.links, tree.unseen, set(tree.directories)) != (earlier.links, earlier.unseen, set(earlier.directories)):
        return True
    # Any file that comes or goes may be the one that a broken build misses.
    if tree.files.keys() != earlier.files.keys() and any(cluster.failures for cluster in result.fleet.affected):
        return True
    # The search for entry points reads these, whether or not a cluster does.
    changed = {*tree.changed_since(earlier), *earlier.changed_since(tree)}
    if any(name.endswith(YAML_SUFFIXES) or posixpath.basename(name) in _ALWAYS_READ for name in changed):
        return True
    is_affected = affected_by(earlier, tree)
    return any(is_affected(cluster.tracker.dependencies()) for cluster in result.fleet.affected)
