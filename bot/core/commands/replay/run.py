"""Goes through a history, oldest commit first."""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from bot.core.analysis.analyser import Analyser
from bot.core.analysis.context import OFFLINE, Context
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.report import Coverage, Unchecked
from bot.core.analysis.tree_result import TreeResult
from bot.core.analysis.unseen.coverage import coverage, unchecked
from bot.core.commands.replay.error_history import ErrorHistory
from bot.core.commands.replay.result import Replay, Undecided
from bot.core.errors import PrefluxError
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.kube.schemas.releases import FLUX, newest_flux_on
from bot.core.model.change import cluster_changes
from bot.core.settings.read import settings_digest
from bot.core.source.history import Commit, History
from bot.core.source.tree import YAML_SUFFIXES, Tree, is_within, parent

_ALWAYS_READ = (*FILE_NAMES, ".sourceignore")
TREES_PER_ANALYSER = 100
"""An analyser keeps every build that it has made, so a long history needs a fresh one now and then."""


def replay(history: History, context: Context = OFFLINE, advance: Callable[[], object] = lambda: None) -> Replay:
    """`advance` is called after each commit. Raises PrefluxError if no commit gets a verdict."""
    # The same hosts for all commits, or a chart that comes into view would be blamed on the wrong one.
    with suppress(PrefluxError):
        context = context.trusting(history.repository.tree(history.commits[-1].sha)) if history.commits else context
    run = _Run(history, context)
    decided = without_cluster = 0
    for commit in history.commits:
        if result := run.visit(commit):
            decided += 1
            without_cluster += not result.fleet.affected
        advance()
    if run.undecided and not decided:
        raise PrefluxError(f"no commit could be analysed: {run.undecided[-1].reason}")
    errors = run.errors
    return Replay(
        history.commits,
        errors.faults,
        errors.stopped,
        run.undecided,
        without_cluster,
        history.is_cut_short,
        errors.warnings,
        run.coverage,
        run.unchecked(),
    )


class _Run:
    def __init__(self, history: History, context: Context) -> None:
        self._repository, self._context = history.repository, context
        self._analyser, self._analysed = Analyser(context), 0
        self._latest: TreeResult | None = None
        self._newest_flux = FLUX.newest
        self.errors = ErrorHistory(history)
        self.undecided: list[Undecided] = []
        self.coverage: dict[Commit, Coverage] = {}
        if history.parent:
            self.visit(history.parent)
        else:
            self._latest = self._analyse(Tree(), None)

    def visit(self, commit: Commit) -> TreeResult | None:
        try:
            tree = self._repository.tree(commit.sha)
            if self._latest is None or _may_change(self._latest, tree):
                self._check(commit, tree)
        except PrefluxError as error:
            self.undecided.append(Undecided(commit, str(error)))
        except Exception as error:  # one odd commit must not cost the verdicts on all the others
            self.undecided.append(Undecided(commit, f"preflux crashed with {type(error).__name__}, which is a bug"))
        else:
            return self._latest
        return None

    def unchecked(self) -> list[Unchecked]:
        if self._latest is None:
            return []
        secrets = Secrets(self._latest.fleet)
        return [Unchecked(gap.path, secrets.message(gap.reason)) for gap in unchecked(self._latest.fleet)]

    def _check(self, commit: Commit, tree: Tree) -> None:
        before, newest_flux = self._latest, newest_flux_on(datetime.fromtimestamp(commit.time, UTC).date())
        if before is None or not before.fleet.affected:
            self._newest_flux = newest_flux
        cluster_changes.cache_clear()  # it would keep the trees of earlier commits alive
        result = self._analyse(tree, before)
        analyse_tree = partial(self._analyser.analyse_tree, newest_flux=self._newest_flux)
        self.errors.record(commit, result, before, analyse_tree)
        if before and (counted := coverage(result.fleet, before.fleet)).changed:
            self.coverage[commit] = counted
        self._latest = result
        # The next commit is compared with this one under its own settings and Flux, and not under its parent's.
        if before and (settings_digest(tree) != settings_digest(before.fleet.tree) or newest_flux != self._newest_flux):
            self._newest_flux = newest_flux
            self._latest = self._analyse(tree, None)
            self.errors.record(commit, self._latest, None, analyse_tree)

    def _analyse(self, tree: Tree, before: TreeResult | None) -> TreeResult:
        self._analysed += 1
        if self._analysed % TREES_PER_ANALYSER == 0:
            self._analyser = Analyser(self._context)
        return self._analyser.analyse_tree(tree, before.fleet if before else None, newest_flux=self._newest_flux)


def _may_change(result: TreeResult, tree: Tree) -> bool:
    """False if `tree` differs from the one last analysed only in files that nothing reads, such as docs and scripts."""
    earlier = result.fleet.tree
    if (tree.links, tree.unseen, set(tree.directories)) != (earlier.links, earlier.unseen, set(earlier.directories)):
        return True
    # Any file that comes or goes may be the one that a broken build misses.
    if tree.files.keys() != earlier.files.keys() and any(cluster.failures for cluster in result.fleet.affected):
        return True
    charts = [parent(name) for name in tree.files if posixpath.basename(name) == "Chart.yaml"]
    return any(
        name.endswith(YAML_SUFFIXES)
        or posixpath.basename(name) in _ALWAYS_READ
        or any(name in cluster.files or name in cluster.tracker.read for cluster in result.fleet.affected)
        or any(is_within(name, chart) for chart in charts)
        for name in {*tree.changed_since(earlier), *earlier.changed_since(tree)}
    )
