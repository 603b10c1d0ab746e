"""The base class of all tasks."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bot.core.analysis.report import Report
from bot.github.analysis.runner import AnalysisRunner
from bot.github.client.api import Api
from bot.github.client.auth import App, InstallationAccess
from bot.github.job import Attempt, Job
from bot.github.plan.check import plan_cancellation, plan_early_pass, plan_verdict
from bot.github.plan.check_policy import CheckPolicy
from bot.github.state.check_runs import CheckRun, runs_on
from bot.github.state.emergency import Label
from bot.github.state.repo import Repo
from bot.github.tasks.poster import update_check

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task(ABC):
    app: App
    access: InstallationAccess
    attempt: Attempt
    runner: AnalysisRunner
    add_job: Callable[[Job], None]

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
        return runs_on(self.api, repo.name, commit, self.app.id)

    def _keep_only(self, repo: Repo, runs: Sequence[CheckRun], external_id: str | None) -> CheckRun | None:
        """The newest run, if an earlier try at this request started it. All other unfinished runs are cancelled."""
        own = runs[0] if runs and runs[0].external_id == external_id and runs[0].conclusion != "cancelled" else None
        for run in runs:
            if run is not own and not run.completed:
                update_check(self.api, repo, plan_cancellation(run))
        return own

    def _pass_early(self, repo: Repo, run: CheckRun, label: Label | None) -> None:
        if label and label.passes and not run.completed:
            update_check(self.api, repo, plan_early_pass(run, CheckPolicy(label=label)))

    def _review_again(self, repo: Repo, number: int) -> None:
        self.add_job(Job(self.job.installation_id, repo.id, repo.name, number))

    def _finish(self, repo: Repo, run: CheckRun, report: Report, policy: CheckPolicy) -> None:
        updates = plan_verdict(report, run, policy)
        for update in updates:
            update_check(self.api, repo, update)
        log.info("%s: %s", self.job, updates[-1].title)
