"""The base class of all tasks, and the requests that carry out a plan's writes."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, assert_never

from bot.core.analysis.report import Report
from bot.github.analysis.runner import AnalysisRunner
from bot.github.client.api import Api
from bot.github.client.auth import App, InstallationAccess
from bot.github.job import Attempt, Job
from bot.github.plan.check import CheckPolicy, plan_cancellation, plan_early_pass, plan_verdict
from bot.github.plan.writes import DeleteComment, EditComment, EditReview, NewComment, PostReview, UpdateCheck, Write
from bot.github.state.check_runs import CheckRun, runs_on
from bot.github.state.pulls import Label, Pull
from bot.github.state.repo import Repo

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


def post(api: Api, pull: Pull, write: Write) -> None:
    match write:
        case PostReview(commit, body, comments):
            # COMMENT, because REQUEST_CHANGES would outlive the fix.
            review = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": list(map(_comment, comments))}
            api.send("POST", f"{pull.path}/reviews", review)
        case EditReview():
            api.send("PUT", f"{pull.path}/reviews/{write.id}", {"body": write.body})
        case EditComment():
            api.send("PATCH", f"{pull.repo.path}/pulls/comments/{write.id}", {"body": write.body})
        case DeleteComment():
            api.send("DELETE", f"{pull.repo.path}/pulls/comments/{write.id}")
        case _:
            assert_never(write)


def update_check(api: Api, repo: Repo, update: UpdateCheck) -> None:
    output = {"title": update.title, "summary": update.summary, "annotations": [*map(asdict, update.annotations)]}
    ending = {"status": "completed", "conclusion": update.conclusion} if update.conclusion else {}
    buttons = {} if update.buttons is None else {"actions": [*map(asdict, update.buttons)]}
    api.send("PATCH", f"{repo.path}/check-runs/{update.id}", {"output": output, **ending, **buttons})


def _comment(comment: NewComment) -> dict[str, Any]:
    lines = comment.lines
    start = {"start_line": lines.first, "start_side": "RIGHT"} if lines.first < lines.last else {}
    return {"path": lines.path, "body": comment.body, "line": lines.last, "side": "RIGHT", **start}
