"""Checks a commit against the one before: for a push, or for a merge group. Neither gets comments."""

from __future__ import annotations

import re

from bot.core.analysis.report import Report
from bot.github.client.api import UnauthorizedError, UnavailableError
from bot.github.job import Commits
from bot.github.plan.check import CheckPolicy, plan_failure
from bot.github.state import check_runs
from bot.github.state.check_runs import CHECK_NAME, PUSH_CHECK_NAME, CheckRun, newest_by_pull
from bot.github.state.pulls import Label, find_pull, read_label
from bot.github.state.repo import Repo, read_repo, read_tip
from bot.github.tasks.task import Task
from bot.report.markdown.basis import Basis

_SETTLING_SECONDS = 1
"""Pushes come in bursts, and the push's own check fetches much that its pull requests need."""


class _CheckCommit(Task):
    @property
    def _commit(self) -> str:
        return str(self.job.subject)

    def _basis(self, repo: Repo, report: Report | None = None) -> Basis:
        """A report with no coverage had no base, since the commit before the push was gone."""
        base = None if report and not report.coverage else self.job.base or None
        return self.runner.basis(repo, Commits(self._commit, base))

    def _run_to_finish(self, repo: Repo, *, is_only_branch: bool = False) -> CheckRun | None:
        """This request's run, found or started; None if there is nothing to do. Other unfinished runs are ended."""
        runs, prefix = self._runs_on(repo, self._commit), check_runs.prefix_for_commit(self.job)
        wanted = None if self.job.withdrawn else prefix + self.attempt.request_id
        alike = [run for run in runs if run.external_id.startswith(prefix)]
        own = self._keep_only(repo, alike, wanted, next(iter(runs), None))
        if not wanted or (own and own.is_finished):
            return None
        # A push's run under the required name would also count for a pull request that has this commit as its head.
        # That is harmless only if the commit is already on the one branch that Flux follows.
        is_harmless = self.job.kind == "group" or (is_only_branch and not newest_by_pull(runs))
        name = CHECK_NAME if is_harmless else PUSH_CHECK_NAME
        return self._start(repo, self._commit, own, wanted, name)


class CheckPush(_CheckCommit):
    def carry_out(self) -> None:
        repo, branch = read_repo(self.api, self.job.repository_id), self.job.branch
        default_tip = None if branch == repo.default_branch else read_tip(self.api, repo.name, repo.default_branch)
        followed = {repo.default_branch, *self.runner.followed_branches(repo, self._commit, default_tip)}
        if branch not in followed and self._commit not in self.attempt.progress.heads:
            return
        self.attempt.remember_head(self._commit)
        if run := self._run_to_finish(repo, is_only_branch=followed == {branch}):
            self.runner.environment(repo)  # first, so that the next job need not look up the organisation's settings
            self._follow_move(repo)
            report = self._analyse(repo)
            self._yield_to_pulls(repo, run)
            self._finish(repo, run, report, CheckPolicy(report.is_advisory, basis=self._basis(repo, report)))

    def give_up(self, reason: str) -> None:
        repo = read_repo(self.api, self.job.repository_id)
        self._follow_move(repo)
        # A failure would block a pull request with this head, which a branch other than the default may get.
        if run := self._run_to_finish(repo, is_only_branch=self.job.branch == repo.default_branch):
            self._yield_to_pulls(repo, run)
            self._update_check(repo, plan_failure(reason, run, CheckPolicy(basis=self._basis(repo))))

    def _follow_move(self, repo: Repo) -> None:
        self._follow_base(repo, self.job.branch, self._commit, _SETTLING_SECONDS)

    def _analyse(self, repo: Repo) -> Report:
        try:
            return self.runner.analyse(repo, Commits(self._commit, self.job.base or None)).report
        except UnauthorizedError:
            raise
        except UnavailableError:
            # After a force push, GitHub need not keep the commit before.
            if not self.job.base or self.api.find(f"{repo.path}/git/commits/{self.job.base}"):
                raise
        return self.runner.analyse(repo, Commits(self._commit)).report

    def _yield_to_pulls(self, repo: Repo, own: CheckRun) -> None:
        """GitHub counts a commit's newest run, so a pull request whose run is older than this one needs a new one."""
        if own.name == CHECK_NAME:
            for number, run in newest_by_pull(self._runs_on(repo, self._commit)).items():
                if run.id < own.id:
                    self._review_again(repo, number)


class CheckGroup(_CheckCommit):
    def carry_out(self) -> None:
        repo = read_repo(self.api, self.job.repository_id)
        if run := self._run_to_finish(repo):
            self._pass_early(repo, run, label := self._label(repo))
            report = self.runner.analyse(repo, Commits(self._commit, self.job.base)).report
            self._finish(repo, run, report, CheckPolicy(report.is_advisory, label, basis=self._basis(repo)))

    def give_up(self, reason: str) -> None:
        repo = read_repo(self.api, self.job.repository_id)
        if run := self._run_to_finish(repo):
            policy = CheckPolicy(label=self._label(repo), basis=self._basis(repo))
            self._update_check(repo, plan_failure(reason, run, policy))

    def _label(self, repo: Repo) -> Label | None:
        """That of the one pull request which the group adds to its parent. A push to it would end the group."""
        named = re.search(r"/pr-([0-9]{1,18})-[0-9a-f]+$", self.job.branch)
        pull = find_pull(self.api, repo.name, int(named[1])) if named else None
        if not pull or not pull.has_emergency_label:
            return None
        return read_label(self.api, pull, self._runs_on(repo, pull.head))


class RepeatChecks(Task):
    """For "Re-run all checks", which names only a commit."""

    def carry_out(self) -> None:
        runs = self._runs_on(read_repo(self.api, self.job.repository_id), str(self.job.subject))
        for job in dict.fromkeys(check_runs.job_to_repeat(run.external_id, self.job) for run in reversed(runs)):
            if job:
                self.attempt.add_job(job)

    def give_up(self, reason: str) -> None:
        """There is nothing to report: the old runs remain, and each can be re-run."""
