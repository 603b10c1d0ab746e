"""Hands a job to the task for its kind, with the right to act on its repository."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.github.analysis.runner import AnalysisRunner, Policy
from bot.github.client.auth import App
from bot.github.job import Attempt, Job
from bot.github.sweep.find_pushes import FindPushes
from bot.github.tasks.apply_fixes import ApplyFixes
from bot.github.tasks.commit import CheckGroup, CheckPush, RepeatChecks
from bot.github.tasks.moved import FollowBase
from bot.github.tasks.pull import ReviewPull
from bot.github.tasks.recheck import RecheckPull
from bot.github.tasks.task import Task
from bot.github.tasks.waiting import ShowGroupRun, ShowPullRun

_TASKS: dict[str, type[Task]] = {
    "review": ReviewPull,
    "push": CheckPush,
    "group": CheckGroup,
    "fixes": ApplyFixes,
    "moved": FollowBase,
    "branches": FindPushes,
}


class Reviewer:
    def __init__(self, app: App, repositories: Path, policy: Policy) -> None:
        self._app, self._repositories, self._policy = app, repositories, policy

    def bring_up_to_date(self, attempt: Attempt) -> None:
        with self._task(attempt) as task:
            task.carry_out()

    def give_up(self, attempt: Attempt, reason: str) -> None:
        """End the job as a failed check that says why."""
        with self._task(attempt) as task:
            task.give_up(reason)

    def show_run(self, attempt: Attempt) -> None:
        """What a pull request or a merge group gets while it waits for a worker."""
        with self._task(attempt, ShowGroupRun if attempt.job.kind == "group" else ShowPullRun) as task:
            task.carry_out()

    @contextmanager
    def _task(self, attempt: Attempt, kind: type[Task] | None = None) -> Iterator[Task]:
        job = attempt.job
        with self._app.access(job.installation_id, job.repository_id) as access:
            access.api.on_request = attempt.note_progress
            runner = AnalysisRunner(self._app, self._policy, self._repositories, attempt, access.token)
            yield (kind or _task_for(job))(self._app, access, attempt, runner)


def _task_for(job: Job) -> type[Task]:
    if job.kind == "review" and isinstance(job.subject, str):
        return RepeatChecks
    return RecheckPull if job.recheck else _TASKS[job.kind]
