"""Finds the branches that have moved. Git lists them, which costs none of the API's budget.

Only a job can tell whether Flux follows a branch. So each push gets one, as it does from a webhook. At its first look
the sweeper cannot tell which have moved. It then looks at the default branch, and leaves the others to `FindPushes`.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from bot.github.clones.fetch import first_parent, list_branches
from bot.github.job import QUEUE_PREFIX, Job
from bot.github.state.check_runs import CheckRun, job_to_repeat
from bot.github.sweep.pulls import OpenPulls
from bot.github.sweep.visit import ListedRepository, Visit, is_settled


class Branches:
    """Each mapping leads from a branch to a commit."""

    def __init__(self, installed_at: str) -> None:
        self._installed_at = installed_at
        self._pushed_at: deque[str] = deque(maxlen=2)
        """GitHub's `pushed_at` at the last two listings. It counts whole seconds, so one listing can miss a push."""
        self.queued: dict[str, str] = {}
        """The branches of merge queues, which the other mappings leave out."""
        self._tips: dict[str, str] = {}
        self._earlier: dict[str, str] = {}
        """The tips at the sweep before."""
        self._checked: dict[str, str | None] = {}
        """What the next push is compared with. None stands for its first parent."""
        self._rechecked: dict[str, str] = {}
        self._wants_search = False

    def read(self, visit: Visit, repository: ListedRepository, *, has_pulls: bool) -> None:
        """GitHub does not promise that a merge queue's branches count as pushes. But a group needs a pull request."""
        self._earlier, pushed_at = self._tips, repository.pushed_at
        if pushed_at and self._pushed_at.count(pushed_at) == 2 and not has_pulls and not self.queued:
            return
        listed = list_branches(repository.clone_url, visit.token)
        self.queued = {branch: tip for branch, tip in listed.items() if branch.startswith(QUEUE_PREFIX)}
        self._tips = {branch: tip for branch, tip in listed.items() if branch not in self.queued}
        if not self._pushed_at:
            self._checked, self._rechecked = dict(self._tips), self._tips
            if not pushed_at or pushed_at >= self._installed_at:
                self._checked[repository.default_branch] = None
                self._wants_search = bool(self._tips.keys() - {repository.default_branch})
        self._pushed_at.append(pushed_at)

    def rechecks(self, visit: Visit, repository: ListedRepository, pulls: OpenPulls) -> Iterator[Job]:
        """A push's check does not show that its pull requests were rechecked, so this job is added even so."""
        for branch in pulls.bases():
            if (tip := self._tips.get(branch)) and (branch in pulls.newly_judged or tip != self._rechecked.get(branch)):
                yield replace(visit.job(repository, tip), kind="moved", branch=branch)
                pulls.newly_judged.discard(branch)
        self._rechecked = self._tips

    def pushes(self, visit: Visit, repository: ListedRepository) -> Iterator[Job]:
        """Only a branch's tip is checked."""
        self._checked = {branch: self._checked.get(branch, "") for branch in self._tips}
        if self._wants_search and (self._earlier or not visit.has_webhook):
            tip = self._tips.get(repository.default_branch, "")
            yield replace(visit.job(repository, tip), kind="branches", quiet=True)
            self._wants_search = False
        # Those that need a fetch come last, in case GitHub fails it each time.
        for branch, base in sorted(self._checked.items(), key=lambda item: item[1] is None):
            if (tip := self._tips[branch]) == base:
                continue
            if (earlier := self._earlier.get(branch)) != tip:
                if visit.has_webhook:
                    self._checked[branch] = None  # its webhook may still come, and earlier commits have had theirs
                    continue
                base = self._checked[branch] = earlier if base is None else base
            push = replace(visit.job(repository, tip), kind="push", branch=branch)
            job = unchecked(push, visit.runs_on(repository.name, tip), repository.clone_url, visit.token, base)
            if job and not visit.jobs.has(job):
                yield job
            self._checked[branch] = tip


def unchecked(push: Job, runs: list[CheckRun], url: str, token: str, base: str | None = None) -> Job | None:
    """The job that a push still needs, given the runs on its commit. With no `base`, that is its first parent."""
    jobs = {run: job for run in runs if run.is_for_push and (job := job_to_repeat(run.external_id, push))}
    own = [run for run, job in jobs.items() if job.branch == push.branch]  # a promotion puts one commit on two branches
    if own:
        return None if is_settled(own) else jobs[next((run for run in own if not run.conclusion), own[0])]
    return replace(push, base=first_parent(url, token, str(push.subject)) if base is None else base)
