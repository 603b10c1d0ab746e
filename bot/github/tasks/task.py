"""What the tries at all kinds of job have in common."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bot.core.analysis.report import Report
from bot.github.analysis.runner import AnalysisRunner
from bot.github.client.api import Api
from bot.github.client.auth import Access, App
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
    access: Access
    attempt: Attempt
    examiner: AnalysisRunner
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

    def _runs_on(self, home: Repo, commit: str) -> list[CheckRun]:
        return runs_on(self.api, home.name, commit, self.app.id)

    def _keep_only(self, home: Repo, runs: Sequence[CheckRun], external_id: str | None) -> CheckRun | None:
        """Of one subject's runs, the newest if an earlier try at this request started it. Others are ended."""
        own = runs[0] if runs and runs[0].external_id == external_id and runs[0].conclusion != "cancelled" else None
        for run in runs:
            if run is not own and not run.completed:
                update_check(self.api, home, plan_cancellation(run))
        return own

    def _pass_early(self, home: Repo, run: CheckRun, label: Label | None) -> None:
        if label and label.passes and not run.completed:
            update_check(self.api, home, plan_early_pass(run, CheckPolicy(label=label)))

    def _review_again(self, home: Repo, number: int) -> None:
        self.add_job(Job(self.job.installation_id, home.id, home.name, number))

    def _finish(self, home: Repo, run: CheckRun, report: Report, terms: CheckPolicy) -> None:
        updates = plan_verdict(report, run, terms)
        for update in updates:
            update_check(self.api, home, update)
        log.info("%s: %s", self.job, updates[-1].title)
