"""The run of a job that waits for a worker: queued, or passed by the emergency label. Only the API is asked.

It is the run that the job's own task would start, and that task goes on with it.
"""

from __future__ import annotations

from bot.github.client.api import UnavailableError
from bot.github.state.check_runs import CheckRun, change_run, start_run
from bot.github.state.pulls import read_pull_of
from bot.github.state.repo import Repo, read_repo
from bot.github.tasks.commit import CheckGroup
from bot.github.tasks.pull import ReviewPull
from bot.github.tasks.task import Task

_OUTPUT = {"title": "Waiting for the result", "summary": "preflux will check this commit, and give the result here."}
"""A run keeps it while in progress."""


class _ShowRun(Task):
    def _start(self, repo: Repo, commit: str, own: CheckRun | None, external_id: str, name: str) -> CheckRun:
        if own and own.external_id == external_id:
            return own
        if own:  # the id records the label and the base that the run is for
            return change_run(self.api, repo.name, own, external_id=external_id)
        self._yield_to_newer_request()
        return start_run(self.api, repo.name, commit, external_id, name, status="queued", output=_OUTPUT)


class ShowPullRun(_ShowRun, ReviewPull):
    def carry_out(self) -> None:
        pull = read_pull_of(self.api, self.job)
        if not self.job.relabelled and self._may_lag(pull):
            raise UnavailableError(f"GitHub does not show {self.job.pushed} as the head yet")
        run, label = self._run_to_finish(pull)
        if run:
            self._pass_early(pull.repo, run, label)


class ShowGroupRun(_ShowRun, CheckGroup):
    def carry_out(self) -> None:
        repo = read_repo(self.api, self.job.repository_id)
        if run := self._run_to_finish(repo):
            self._pass_early(repo, run, self._label(repo))
