"""The base class of all tasks, with what they all do to check runs."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import asdict

from bot.core.analysis.report import Report
from bot.github.analysis.runner import AnalysisRunner
from bot.github.client.api import Api, PostponedError, UnavailableError
from bot.github.client.auth import App, InstallationAccess
from bot.github.job import Attempt, Job, digest
from bot.github.plan.check import CheckPolicy, UpdateCheck, plan_cancellation, plan_early_pass, plan_verdict
from bot.github.state.check_runs import CheckRun, change_run, read_runs, start_run
from bot.github.state.pulls import Label
from bot.github.state.repo import Repo
from bot.github.state.verdicts import recall_verdict

_MOST_REPEATS = 12
"""The retry policy spreads them over half an hour."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task(ABC):
    app: App
    access: InstallationAccess
    attempt: Attempt
    runner: AnalysisRunner

    @abstractmethod
    def carry_out(self) -> None: ...

    @abstractmethod
    def give_up(self, reason: str) -> None:
        """Say on GitHub why the job cannot be done."""

    @property
    def api(self) -> Api:
        return self.access.api

    @property
    def job(self) -> Job:
        return self.attempt.job

    def _runs_on(self, repo: Repo, commit: str) -> list[CheckRun]:
        return read_runs(self.api, self.app.id, repo.name, commit)

    def _update_check(self, repo: Repo, update: UpdateCheck) -> None:
        output = {"title": update.title, "summary": update.summary, "annotations": [*map(asdict, update.annotations)]}
        ending = {"status": "completed", "conclusion": update.conclusion} if update.conclusion else {}
        buttons = {} if update.buttons is None else {"actions": [*map(asdict, update.buttons)]}
        self.api.send("PATCH", f"{repo.path}/check-runs/{update.id}", {"output": output, **ending, **buttons})

    def _keep_only(
        self, repo: Repo, runs: Sequence[CheckRun], external_id: str | None, last: CheckRun | None = None
    ) -> CheckRun | None:
        """The newest run, if an earlier try at this request started it. All other unfinished runs are cancelled.

        A queued run serves any request, if it is the `last` on its commit: GitHub counts no other.
        """
        own = runs[0] if runs and runs[0].external_id == external_id and runs[0].conclusion != "cancelled" else None
        if external_id and runs and runs[0] is last and last.status == "queued":
            own = last
        for run in runs:
            if run is not own and not run.completed:
                self._update_check(repo, plan_cancellation(run))
        return own

    def _start(self, repo: Repo, commit: str, own: CheckRun | None, external_id: str, name: str) -> CheckRun:
        """The request's run, in progress if it is not over. `own` is what `_keep_only` gave."""
        if own and own.status != "queued":
            return own
        self._yield_to_newer_request()
        if own:
            return change_run(self.api, repo.name, own, external_id=external_id, status="in_progress")
        return start_run(self.api, repo.name, commit, external_id, name)

    def _yield_to_newer_request(self) -> None:
        """A newer request may have its run already, and GitHub would count one that is made now in its place."""
        if self.attempt.is_superseded():
            raise PostponedError("a newer request takes over", seconds=0)

    def _pass_early(self, repo: Repo, run: CheckRun, label: Label | None) -> None:
        if label and label.passes and not run.completed:
            self._update_check(repo, plan_early_pass(run, CheckPolicy(label=label)))

    def _review_again(self, repo: Repo, number: int) -> None:
        is_quiet = (verdict := recall_verdict(self.attempt, number)) is not None and bool(verdict.untouched_at)
        self.attempt.add_job(Job(self.job.installation_id, repo.id, repo.name, number, quiet=is_quiet))

    def _follow_base(self, repo: Repo, branch: str, tip: str, delay: float) -> None:
        self.attempt.add_job(Job(self.job.installation_id, repo.id, repo.name, tip, kind="moved", branch=branch), delay)

    def _wait_out(self, reason: str) -> None:
        """Retries a recheck for longer than a review, or an outage would fail the check of every open pull request."""
        progress = self.attempt.progress
        if progress.trouble == digest(reason) and 1 < progress.repeats < _MOST_REPEATS:
            raise UnavailableError(reason)

    def _finish(self, repo: Repo, run: CheckRun, report: Report, policy: CheckPolicy) -> None:
        updates = plan_verdict(report, run, policy)
        for update in updates:
            self._update_check(repo, update)
        log.info("%s: %s", self.job, updates[-1].title)
