"""Carries out a job: reads GitHub, analyses, plans and posts. It can be stopped anywhere and run again."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from bot.core.analysis.analyse import analyse
from bot.core.analysis.context import Context
from bot.core.analysis.report import Report
from bot.github.api import Api
from bot.github.auth import Access, App
from bot.github.check_runs import CheckRun, external_id, pull_number_of, runs_on, start_run
from bot.github.diff import Diff
from bot.github.errors import PostponedError, RefusedError
from bot.github.fetch import fetch
from bot.github.job import Job
from bot.github.plan.check import plan_cancellation, plan_failure, plan_verdict
from bot.github.plan.review import MOST_COMMENTS, plan_review
from bot.github.policy import Policy
from bot.github.poster import post
from bot.github.pulls import Pull, read_conversation, read_diff, read_merge_base, read_pull
from bot.github.writes import PostReview

log = logging.getLogger(__name__)


class Attempt(Protocol):
    """A job, with what must be remembered from one try to the next."""

    @property
    def job(self) -> Job: ...

    @property
    def request_id(self) -> str:
        """The same for each try, and new when the job is asked for again."""

    @property
    def heads(self) -> Collection[str]:
        """The commits on which a check may have been left running."""

    def remember_head(self, head: str) -> None: ...

    def is_superseded(self) -> bool:
        """Whether the job has been asked for again since this try began."""


class Reviewer:
    def __init__(self, app: App, repositories: Path, add_job: Callable[[Job], None], policy: Policy) -> None:
        self._policy = policy
        self._app, self._repositories, self._add_job = app, repositories, add_job

    def bring_up_to_date(self, attempt: Attempt) -> None:
        job = attempt.job
        with self._app.access(job.installation_id, job.repository_id) as access:
            if isinstance(job.subject, str):
                self._add_pulls_checked_on(access.api, job, job.subject)
                return
            pull = read_pull(access.api, job.repository, job.subject)
            if run := self._run_to_finish(access.api, pull, attempt):
                self._publish(access.api, pull, run, self._analyse(access, pull, job))

    def give_up(self, attempt: Attempt, reason: str) -> None:
        """End the job as a failed check that says why."""
        job = attempt.job
        if isinstance(job.subject, int):
            with self._app.access(job.installation_id, job.repository_id) as access:
                pull = read_pull(access.api, job.repository, job.subject)
                if run := self._run_to_finish(access.api, pull, attempt):
                    post(access.api, pull, plan_failure(reason, run))

    def _add_pulls_checked_on(self, api: Api, job: Job, commit: str) -> None:
        for number in {pull_number_of(run.external_id) for run in runs_on(api, job.repository, commit, self._app.id)}:
            if number:
                self._add_job(replace(job, subject=number))

    def _run_to_finish(self, api: Api, pull: Pull, attempt: Attempt) -> CheckRun | None:
        """This request's run, found or started; None if there is nothing to do. Other unfinished runs are ended."""
        wanted, own = external_id(pull.number, attempt.request_id), None
        for head in {*attempt.heads, pull.head}:
            for run in runs_on(api, pull.repository, head, self._app.id):
                if pull.is_open and not own and (head, run.external_id) == (pull.head, wanted):
                    own = run
                elif not run.completed and pull_number_of(run.external_id) == pull.number:
                    post(api, pull, plan_cancellation(run))
        if not pull.is_open or (own and own.completed):
            return None
        attempt.remember_head(pull.head)
        return own or start_run(api, pull.repository, pull.head, wanted)

    def _analyse(self, access: Access, pull: Pull, job: Job) -> Report:
        base = read_merge_base(access.api, pull)
        directory = self._repositories / str(job.installation_id) / f"{job.repository_id}.git"
        commits = {f"{pull.number}/head": pull.head, f"{pull.number}/base": base}
        repository = fetch(directory, pull.clone_url, access.token, commits)
        return analyse(repository.tree(pull.head), repository.tree(base), Context(repository_urls=[pull.clone_url]))

    def _publish(self, api: Api, pull: Pull, run: CheckRun, report: Report) -> None:
        diff = read_diff(api, pull) if report.findings else Diff()
        # After the diff, which GitHub gives for whatever the head is by now.
        if read_pull(api, pull.repository, pull.number) != pull:
            raise PostponedError("the pull request changed during the analysis", seconds=0)
        # The review goes first: whoever sees the red check finds the comments there.
        self._converse(api, pull, report, diff)
        updates = plan_verdict(report, run)
        for update in updates:
            post(api, pull, update)
        log.info("%s#%d at %.7s: %s", pull.repository, pull.number, pull.head, updates[-1].title)

    def _converse(self, api: Api, pull: Pull, report: Report, diff: Diff, most_comments: int = MOST_COMMENTS) -> None:
        shown = read_conversation(api, pull, self._app.login())
        for write in plan_review(report, pull.head, diff, shown, most_comments):
            try:
                post(api, pull, write)
            except RefusedError as refusal:
                # A locked conversation or a deleted comment must not cost the verdict, which the check carries.
                log.warning("%s#%d: %s", pull.repository, pull.number, refusal)
                if isinstance(write, PostReview) and write.comments:
                    # One comment sinks a whole review, and GitHub does not say which. Put all in the body.
                    self._converse(api, pull, report, diff, most_comments=0)
                    return
