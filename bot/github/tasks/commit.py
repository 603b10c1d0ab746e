"""Checks a commit against the one before: for a push, or for a merge group. Neither gets comments."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bot.github.analysis.analyses import Outcome
from bot.github.client.errors import UnauthorizedError, UnavailableError
from bot.github.job import Commits
from bot.github.plan.check import plan_failure
from bot.github.plan.check_policy import CheckPolicy
from bot.github.state.check_runs import CHECK_NAME, PUSH_CHECK_NAME, CheckRun, newest_by_pull, start_run
from bot.github.state.emergency import Label, read_label
from bot.github.state.external_ids import job_to_repeat, prefix_for_commit
from bot.github.state.pulls import find_pull
from bot.github.state.repo import Repo, read_home, read_tip
from bot.github.tasks.poster import update_check
from bot.github.tasks.task import Task


class _CheckCommit(Task):
    @property
    def _commit(self) -> str:
        return str(self.job.subject)

    def _run_to_finish(self, home: Repo, runs: Sequence[CheckRun], name: str) -> CheckRun | None:
        """This request's run, found or started; None if there is nothing to do. Other unfinished runs are ended."""
        prefix = prefix_for_commit(self.job)
        wanted = None if self.job.withdrawn else prefix + self.attempt.request_id
        own = self._keep_only(home, [run for run in runs if run.external_id.startswith(prefix)], wanted)
        if not wanted or (own and own.is_finished):
            return None
        return own or start_run(self.api, home.name, self._commit, wanted, name)


class CheckPush(_CheckCommit):
    def carry_out(self) -> None:
        home, branch = read_home(self.api, self.job.repository_id), self.job.branch
        default_tip = None if branch == home.default_branch else read_tip(self.api, home, home.default_branch)
        followed = {home.default_branch, *self.examiner.followed_branches(home, self._commit, default_tip)}
        if branch not in followed and self._commit not in self.attempt.heads:
            return
        runs = self._runs_on(home, self._commit)
        # A run under the required name could pass a pull request that has this commit as its head, now or later.
        # That lets nothing through only if the commit is on the one branch that Flux follows already.
        is_harmless = followed == {branch} and not newest_by_pull(runs)
        self.attempt.remember_head(self._commit)
        if run := self._run_to_finish(home, runs, CHECK_NAME if is_harmless else PUSH_CHECK_NAME):
            outcome = self._judge(home)
            self._yield_to_pulls(home, run)
            self._finish(home, run, outcome.report, CheckPolicy(outcome.is_advisory))

    def give_up(self, reason: str) -> None:
        home = read_home(self.api, self.job.repository_id)
        runs = self._runs_on(home, self._commit)
        # A failure passes nothing, but would block a pull request with this head. Other branches are apt to have one.
        is_harmless = self.job.branch == home.default_branch and not newest_by_pull(runs)
        if run := self._run_to_finish(home, runs, CHECK_NAME if is_harmless else PUSH_CHECK_NAME):
            self._yield_to_pulls(home, run)
            update_check(self.api, home, plan_failure(reason, run, CheckPolicy()))

    def _judge(self, home: Repo) -> Outcome:
        try:
            return self.examiner.judge(home, Commits(self._commit, self.job.base or None))
        except UnauthorizedError:
            raise
        except UnavailableError:
            # After a force push, GitHub need not keep the commit before.
            if not self.job.base or self.api.find(f"{home.path}/git/commits/{self.job.base}"):
                raise
        return self.examiner.judge(home, Commits(self._commit))

    def _yield_to_pulls(self, home: Repo, own: CheckRun) -> None:
        """A pull request's run may have begun just before this one. The newest counts, so it needs another."""
        if own.name == CHECK_NAME:
            for number, run in newest_by_pull(self._runs_on(home, self._commit)).items():
                if run.id < own.id:
                    self._review_again(home, number)


class CheckGroup(_CheckCommit):
    def carry_out(self) -> None:
        home = read_home(self.api, self.job.repository_id)
        if run := self._run_to_finish(home, self._runs_on(home, self._commit), CHECK_NAME):
            self._pass_early(home, run, label := self._label(home))
            outcome = self.examiner.judge(home, Commits(self._commit, self.job.base))
            self._finish(home, run, outcome.report, CheckPolicy(outcome.is_advisory, label))

    def give_up(self, reason: str) -> None:
        home = read_home(self.api, self.job.repository_id)
        if run := self._run_to_finish(home, self._runs_on(home, self._commit), CHECK_NAME):
            update_check(self.api, home, plan_failure(reason, run, CheckPolicy(label=self._label(home))))

    def _label(self, home: Repo) -> Label | None:
        """A group adds one pull request to its parent, and ends if that is pushed to. So that one's label holds."""
        named = re.search(r"/pr-([0-9]{1,18})-[0-9a-f]+$", self.job.branch)
        pull = find_pull(self.api, home.name, int(named[1])) if named else None
        if not pull or not pull.has_emergency_label:
            return None
        return read_label(self.api, pull, self._runs_on(home, pull.head))


class RepeatChecks(Task):
    """For "Re-run all checks", which names only a commit."""

    def carry_out(self) -> None:
        runs = self._runs_on(read_home(self.api, self.job.repository_id), str(self.job.subject))
        for job in dict.fromkeys(job_to_repeat(run.external_id, self.job) for run in reversed(runs)):
            if job:
                self.add_job(job)

    def give_up(self, reason: str) -> None:
        """The old verdicts stand, each with its own button."""
