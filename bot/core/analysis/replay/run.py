"""Goes through a history, oldest commit first."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from bot.core.analysis.context import OFFLINE, Context
from bot.core.analysis.judging.judge import Examiner
from bot.core.analysis.judging.verdict import Verdict
from bot.core.analysis.masking.secrets import Secrets
from bot.core.analysis.replay.ledger import Ledger
from bot.core.analysis.replay.relevance import may_change
from bot.core.analysis.replay.result import Replay, Undecided
from bot.core.analysis.report import Coverage, Unchecked
from bot.core.analysis.unseen.coverage import coverage, unchecked
from bot.core.errors import PrefluxError
from bot.core.schemas.releases import FLUX, newest_flux_on
from bot.core.settings.read import settings_digest
from bot.core.source.history import Commit, History
from bot.core.source.tree import Tree

TREES_PER_EXAMINER = 100
"""An examiner keeps every build that it has made, so a long history needs a fresh one now and then."""


def replay(history: History, context: Context = OFFLINE, advance: Callable[[], object] = lambda: None) -> Replay:
    """`advance` is called after each commit. Raises PrefluxError if no commit gets a verdict."""
    # The same hosts for all commits, or a chart that comes into view would be blamed on the wrong one.
    with suppress(PrefluxError):
        context = context.trusting(history.repository.tree(history.commits[-1].sha)) if history.commits else context
    run = _Run(history, context)
    decided = without_cluster = 0
    for commit in history.commits:
        if verdict := run.visit(commit):
            decided += 1
            without_cluster += not verdict.fleet.clusters
        advance()
    if run.undecided and not decided:
        raise PrefluxError(f"no commit could be analysed: {run.undecided[-1].reason}")
    ledger = run.ledger
    return Replay(
        history.commits,
        ledger.faults,
        ledger.stopped,
        run.undecided,
        without_cluster,
        history.is_cut_short,
        ledger.warnings,
        run.coverage,
        run.unchecked(),
    )


class _Run:
    def __init__(self, history: History, context: Context) -> None:
        self._repository, self._context = history.repository, context
        self._examiner, self._examined = Examiner(context), 0
        self._latest: Verdict | None = None
        self._newest_flux = FLUX.newest
        self.ledger = Ledger(history)
        self.undecided: list[Undecided] = []
        self.coverage: dict[Commit, Coverage] = {}
        if history.parent:
            self.visit(history.parent)
        else:
            self._latest = self._examine(Tree(), None)

    def visit(self, commit: Commit) -> Verdict | None:
        try:
            tree = self._repository.tree(commit.sha)
            if self._latest is None or may_change(self._latest, tree):
                self._judge(commit, tree)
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
        return [Unchecked(gap.path, secrets.prose(gap.reason)) for gap in unchecked(self._latest.fleet)]

    def _judge(self, commit: Commit, tree: Tree) -> None:
        before, newest_flux = self._latest, newest_flux_on(datetime.fromtimestamp(commit.time, UTC).date())
        if before is None or not before.fleet.clusters:
            self._newest_flux = newest_flux
        verdict = self._examine(tree, before)
        examine = partial(self._examiner.examine, newest_flux=self._newest_flux)
        self.ledger.record(commit, verdict, before, examine)
        if before and (counted := coverage(verdict.fleet, before.fleet)).changed:
            self.coverage[commit] = counted
        self._latest = verdict
        # The next commit is compared with this one under its own settings and Flux, and not under its parent's.
        if before and (settings_digest(tree) != settings_digest(before.fleet.tree) or newest_flux != self._newest_flux):
            self._newest_flux = newest_flux
            self._latest = self._examine(tree, None)
            self.ledger.record(commit, self._latest, None, examine)

    def _examine(self, tree: Tree, before: Verdict | None) -> Verdict:
        self._examined += 1
        if self._examined % TREES_PER_EXAMINER == 0:
            self._examiner = Examiner(self._context)
        return self._examiner.examine(tree, before.fleet if before else None, newest_flux=self._newest_flux)
