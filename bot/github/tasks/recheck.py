"""Reviews a pull request whose base has moved. It analyses first, so as to write nothing where nothing changes."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.analysis.report import Report
from bot.github.client.api import UnavailableError
from bot.github.job import Commits
from bot.github.plan.check import CheckPolicy, plan_early_pass, plan_failure, plan_verdict
from bot.github.state.check_runs import CheckRun, is_for_another_base, label_event_of, runs_of_pull, start_run
from bot.github.state.pulls import Label, Pull, read_commits, read_conversation, read_pull_of
from bot.github.state.repo import Repo
from bot.github.state.verdicts import FAILED, Verdict, keep_verdict
from bot.github.tasks.cause import find_cause
from bot.github.tasks.outage import OUTAGE_RETRY_SECONDS, verdict_during_outage
from bot.github.tasks.pull import LOOKS_FOR_PUSH, ReviewPull
from bot.report.markdown.summary import title
from bot.report.version import version


class RecheckPull(ReviewPull):
    def _bring_up_to_date(self, pull: Pull, earlier: Verdict | None) -> None:
        runs = self._own_runs(pull) if pull.is_open else []
        shown = next((each for each in runs if each.has_verdict), None)
        if not shown or is_for_another_base(shown.external_id, pull.base_branch):
            super()._bring_up_to_date(pull, earlier)
            return
        # A fresh review may have ended since this job was asked for.
        is_quiet = self.job.quiet and (not earlier or earlier.untouched_at is not None)
        earlier = earlier if earlier and earlier.run_id == shown.id else None
        commits = read_commits(self.api, pull)
        is_newest = shown is runs[0]  # else an earlier try began a new run, which must be finished
        if is_newest and earlier and earlier.commits == commits and earlier.result != FAILED:
            # The API may lag behind git. Or a force push has brought the earlier base back.
            if self.job.base not in ("", commits.base) and self.attempt.progress.failures < LOOKS_FOR_PUSH:
                raise UnavailableError(f"GitHub does not show {self.job.base} as the base yet")
            keep_verdict(self.attempt, pull.number, replace(earlier, is_final=True))
            return
        report, result = analysed = self.runner.analyse(pull.repo, commits)
        if is_newest and (earlier.result.digest == result.digest if earlier else self._shows(pull, shown, report)):
            self._remember(pull, shown, commits, result, self._cause(pull, commits, result, earlier), is_quiet=is_quiet)
            return
        if is_newest and earlier and (standing := verdict_during_outage(earlier, result)):
            self._follow_base(pull.repo, pull.base_branch, commits.base or "", OUTAGE_RETRY_SECONDS)
            keep_verdict(self.attempt, pull.number, replace(standing, request_id=self.attempt.request_id))
            return
        run, label = self._run_to_finish(pull)
        if not run:
            return
        broken_by = self._cause(pull, commits, result, earlier)
        if not earlier and result.fails and shown.conclusion != "failure":
            broken_by = find_cause(self.runner, pull, commits, commits.merge_base)
        policy = CheckPolicy(report.is_advisory, label, broken_by=broken_by)
        # Dates may only suggest that nobody has touched it. If it has a review, somebody has.
        is_quiet = is_quiet and not read_conversation(self.api, pull, self.app.own_login).reviews
        self._publish(pull, run, commits, analysed, policy, is_quiet=is_quiet)

    def give_up(self, reason: str) -> None:
        self._wait_out(reason)
        pull = read_pull_of(self.api, self.job)
        if (runs := self._own_runs(pull)) and _is_failure_of_preflux(runs[0]):
            self._remember(pull, runs[0], Commits(pull.head), is_quiet=self.job.quiet)
        else:
            super().give_up(reason)

    def _start(self, repo: Repo, commit: str, own: CheckRun | None, external_id: str, name: str) -> CheckRun:
        """A run that the emergency label passes is made as completed, or it would block the merge for a moment."""
        if own or not label_event_of(external_id):
            return super()._start(repo, commit, own, external_id, name)
        self._yield_to_newer_request()
        early = plan_early_pass(CheckRun(0), CheckPolicy())
        output = {"title": early.title, "summary": early.summary}
        ending = {"status": "completed", "conclusion": early.conclusion, "output": output}
        return start_run(self.api, repo.name, commit, external_id, name, **ending)

    def _own_runs(self, pull: Pull) -> list[CheckRun]:
        return runs_of_pull(self._runs_on(pull.repo, pull.head), pull.number)

    def _shows(self, pull: Pull, run: CheckRun, report: Report) -> bool:
        """Whether a run with no record already says what the report does. Another version's title may differ."""
        label = Label() if label_event_of(run.external_id) else None
        updates = plan_verdict(report, CheckRun(run.id), CheckPolicy(report.is_advisory, label))
        planned = updates[-1].conclusion, sum(len(each.annotations) for each in updates)
        if planned != (run.conclusion, run.annotations_count) or _is_failure_of_preflux(run):
            return False
        if version() in run.summary and not run.title.endswith(title(report)):
            return False
        if report.findings and (posted := read_conversation(self.api, pull, self.app.own_login).fingerprints):
            return posted == {each.fingerprint for each in report.findings}
        return all(each.rule in run.summary and each.path in run.summary for each in report.findings)


def _is_failure_of_preflux(run: CheckRun) -> bool:
    return run.title.endswith(plan_failure("", run, CheckPolicy()).title)
