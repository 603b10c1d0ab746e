"""Reviews a pull request: reads GitHub, analyses the merge, plans and posts."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from bot.github.analysis.analyses import Analysed
from bot.github.client.api import Api, PostponedError, RefusedError, UnavailableError
from bot.github.job import Commits, digest
from bot.github.plan.check import SHARED_HEAD_TITLE, CheckPolicy, plan_failure
from bot.github.plan.review import (
    MOST_COMMENTS,
    DeleteComment,
    EditComment,
    EditReview,
    NewComment,
    PostReview,
    Write,
    plan_review,
)
from bot.github.state import pulls
from bot.github.state.check_runs import CHECK_NAME, CheckRun, for_pull, newest_by_pull, runs_of_pull
from bot.github.state.conversation import Conversation
from bot.github.state.diff import Diff
from bot.github.state.pulls import Label, Pull, read_pull_of
from bot.github.state.repo import read_tip
from bot.github.state.verdicts import FAILED, Result, Verdict, keep_verdict, recall_verdict
from bot.github.tasks.cause import find_cause
from bot.github.tasks.task import Task
from bot.report.markdown.basis import BaseMove

LOOKS_FOR_PUSH = 4
"""The retry policy spreads them over 30 seconds. After that, the sweep finds the head."""

log = logging.getLogger(__name__)


class ReviewPull(Task):
    def carry_out(self) -> None:
        # Before the base is read: a push that comes later then sees that the record may change, and asks again.
        if earlier := recall_verdict(self.attempt, int(self.job.subject)):
            keep_verdict(self.attempt, int(self.job.subject), replace(earlier, is_final=False))
        pull = read_pull_of(self.api, self.job)
        self._bring_up_to_date(pull, earlier)
        # After the review: it may be the webhook that is out of date, and then the head that GitHub shows is right.
        if self._may_lag(pull):
            raise UnavailableError(f"GitHub does not show {self.job.pushed} as the head yet")

    def _may_lag(self, pull: Pull) -> bool:
        """The API may still show the old head when the webhook for the new one arrives."""
        pushed, looks = self.job.pushed, self.attempt.progress.failures
        if not pull.is_open or pushed in ("", pull.head) or looks >= LOOKS_FOR_PUSH:
            return False
        try:
            return pull.number not in newest_by_pull(self._runs_on(pull.repo, pushed))
        except RefusedError:  # it does not know the commit either
            return True

    def _bring_up_to_date(self, pull: Pull, earlier: Verdict | None) -> None:
        run, label = self._run_to_finish(pull)
        if run:
            self._pass_early(pull.repo, run, label)
            commits = pulls.read_commits(self.api, pull)
            report, result = analysed = self.runner.analyse(pull.repo, commits)
            policy = CheckPolicy(report.is_advisory, label, broken_by=self._cause(pull, commits, result, earlier))
            self._publish(pull, run, commits, analysed, policy, is_quiet=self.job.quiet)

    def _cause(self, pull: Pull, commits: Commits, result: Result, earlier: Verdict | None) -> BaseMove | None:
        """The push to the base that made this head fail. A re-run or the label's review names it too."""
        if not result.fails or not earlier or not earlier.is_for(pull):
            return None
        if earlier.result.fails:
            return earlier.broken_by
        return find_cause(self.runner, pull, commits, earlier.commits.base)

    def _publish(
        self, pull: Pull, run: CheckRun, commits: Commits, analysed: Analysed, policy: CheckPolicy, *, is_quiet: bool
    ) -> None:
        report, result = analysed
        diff = pulls.read_diff(self.api, pull, commits) if report.findings and not is_quiet else Diff()
        # After the diff, which GitHub gives for whatever the head is by now.
        if Pull.of(self.api.get(pull.path)) != pull:
            raise PostponedError("the pull request changed during the analysis", seconds=0)
        if not is_quiet:
            # The review goes first: whoever sees the red check finds the comments there.
            self._post_review(pull, partial(plan_review, report, pull.head, diff, broken_by=policy.broken_by))
        may_pass = not policy.is_waived and not policy.blocks(report)
        on_head = newest_by_pull(self._runs_on(pull.repo, pull.head)) if may_pass else {}
        policy = replace(
            policy,
            fails_in=self._failing_pull_with_same_head(pull, run, on_head),
            may_commit=self.access.may_commit and not pull.is_from_fork,
            basis=self.runner.basis(pull.repo, commits, pull.base_branch),
        )
        self._finish(pull.repo, run, report, policy)
        self._remember(pull, run, commits, result, policy.broken_by, is_quiet=is_quiet)
        for number, other in on_head.items() if not policy.fails_in else ():
            if other.title.startswith(SHARED_HEAD_TITLE) and self._is_open_at(pull, number, pull.head):
                self._review_again(pull.repo, number)  # it failed only because this one did

    def _remember(
        self,
        pull: Pull,
        run: CheckRun,
        commits: Commits,
        result: Result = FAILED,
        broken_by: BaseMove | None = None,
        *,
        is_quiet: bool,
    ) -> None:
        environment = "" if result == FAILED else self.runner.environment(pull.repo)
        request_id, untouched_at = self.attempt.request_id, time.time() if is_quiet else None
        verdict = Verdict(
            request_id, run.id, digest(pull.base_branch), commits, result, environment, untouched_at, broken_by
        )
        keep_verdict(self.attempt, pull.number, verdict)

    def give_up(self, reason: str) -> None:
        pull = read_pull_of(self.api, self.job)
        run, label = self._run_to_finish(pull)
        if run:
            commits = Commits(pull.head)
            with suppress(RefusedError, UnavailableError):
                commits = Commits(pull.head, read_tip(self.api, pull.repo.name, pull.base_branch))
            basis = self.runner.basis(pull.repo, commits, pull.base_branch)
            self._update_check(pull.repo, plan_failure(reason, run, CheckPolicy(label=label, basis=basis)))
            self._remember(pull, run, Commits(pull.head), is_quiet=self.job.quiet)

    def _run_to_finish(self, pull: Pull) -> tuple[CheckRun | None, Label | None]:
        """This request's run, found or started; None if there is nothing to do. Other unfinished runs are ended."""
        for head in set(self.attempt.progress.heads) - {pull.head}:
            self._cancel_runs(pull, head)
        if not pull.is_open:
            self._cancel_runs(pull, pull.head)
            return None, None
        all_runs = self._runs_on(pull.repo, pull.head)
        runs = runs_of_pull(all_runs, pull.number)
        label = pulls.read_label(self.api, pull, runs, self.job.head)
        label_event = None if label is None else label.event_id if label.passes else 0
        wanted = for_pull(pull.number, self.attempt.request_id, pull.base_branch, label_event)
        own = self._keep_only(pull.repo, runs, wanted, next(iter(all_runs), None))
        if own and own.is_finished:
            return None, None
        self.attempt.remember_head(pull.head)
        return self._start(pull.repo, pull.head, own, wanted, CHECK_NAME), label

    def _cancel_runs(self, pull: Pull, head: str) -> None:
        """Its runs there must not go on blocking another pull request with that head."""
        runs = self._runs_on(pull.repo, head)
        own = runs_of_pull(runs, pull.number)
        self._keep_only(pull.repo, own, None)
        for number, run in newest_by_pull(runs).items():
            is_affected = own and (run.id < own[0].id or run.title.startswith(SHARED_HEAD_TITLE))
            if number != pull.number and is_affected and self._is_open_at(pull, number, head):
                self._review_again(pull.repo, number)

    def _is_open_at(self, pull: Pull, number: int, head: str) -> bool:
        other = pulls.find_pull(self.api, pull.repo.name, number)
        return other is not None and other.is_open and other.head == head

    def _failing_pull_with_same_head(self, pull: Pull, own: CheckRun, newest: Mapping[int, CheckRun]) -> int | None:
        """Another open pull request that fails with this head. GitHub would give it this run's verdict."""
        for number, run in newest.items():
            fails = run.conclusion == "failure" and not run.title.startswith(SHARED_HEAD_TITLE)
            is_awaited = not run.completed and run.id < own.id  # a newer run looks at this one instead
            if number != pull.number and (fails or is_awaited) and self._is_open_at(pull, number, pull.head):
                if is_awaited:
                    raise UnavailableError(f"pull request {number} has the same head, and no verdict yet")
                return number
        return None

    def _post_review(
        self, pull: Pull, plan: Callable[[Conversation, int], list[Write]], most_comments: int = MOST_COMMENTS
    ) -> None:
        shown = pulls.read_conversation(self.api, pull, self.app.own_login)
        for write in plan(shown, most_comments):
            try:
                _post(self.api, pull, write)
            except RefusedError as refusal:
                # A locked conversation or a deleted comment must not cost the verdict, which the check carries.
                log.warning("%s: %s", self.job, refusal)
                if isinstance(write, PostReview) and write.comments:
                    # One comment sinks a whole review, and GitHub does not say which. Put all in the body.
                    self._post_review(pull, plan, most_comments=0)
                    return


def _post(api: Api, pull: Pull, write: Write) -> None:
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


def _comment(comment: NewComment) -> dict[str, Any]:
    lines = comment.lines
    start = {"start_line": lines.first, "start_side": "RIGHT"} if lines.first < lines.last else {}
    return {"path": lines.path, "body": comment.body, "line": lines.last, "side": "RIGHT", **start}
