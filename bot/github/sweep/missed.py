"""Finds the pull requests and pushes that lack a verdict, and remembers the others so as not to ask twice."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import quote

from bot.github.client.api import RefusedError
from bot.github.job import Job
from bot.github.state.check_runs import CheckRun, is_for_another_base, job_to_repeat, label_event_of
from bot.github.state.pulls import is_emergency_label
from bot.github.sweep.listing import ListedRepository, Pages, Visit, is_settled

ASK_AGAIN_SECONDS = 3600
"""A job can end with no verdict, as where the App may not write. Asking at every sweep would spend the budget."""


@dataclass(frozen=True)
class _Pull:
    """Two are equal if one verdict serves both."""

    number: int
    head: str
    base_branch: str
    labelled_at: str | None
    """While the emergency label is on, any update may mean that it was set again."""
    updated_at: str = field(compare=False)

    @classmethod
    def of(cls, data: Any) -> Self:
        labelled_at = data["updated_at"] if any(map(is_emergency_label, data["labels"])) else None
        return cls(data["number"], data["head"]["sha"], data["base"]["ref"], labelled_at, data["updated_at"])


class OpenPulls:
    def __init__(self, installed_at: str) -> None:
        self._installed_at = installed_at
        """On this repository. In UTC, as a pull request's times are, so that they sort as text."""
        self._pages: Pages = {}
        self._seen: dict[int, tuple[_Pull, float]] = {}
        """Each with the time to look at it again."""

    def wanted(self, visit: Visit, repository: ListedRepository, most_quiet: int) -> Iterator[Job]:
        """The caller adds each job before it takes the next."""
        pulls = visit.lists.read(visit.api, f"/repos/{repository.name}/pulls", self._pages, _Pull.of, state="open")
        self._seen = {pull.number: self._seen[pull.number] for pull in pulls if pull.number in self._seen}
        for pull in sorted(pulls, key=lambda pull: pull.updated_at, reverse=True):
            quiet = pull.updated_at < self._installed_at
            if quiet and most_quiet <= 0:
                break
            job = Job(visit.installation_id, repository.id, repository.name, pull.number, quiet=quiet)
            if self._needs(visit, job, pull):
                yield job
                most_quiet -= quiet
                self._seen[pull.number] = pull, time.time() + ASK_AGAIN_SECONDS

    def _needs(self, visit: Visit, job: Job, pull: _Pull) -> bool:
        before, look_again = self._seen.get(pull.number, (pull, 0))
        if before == pull and time.time() < look_again:
            return False
        # Before the runs are read: a job that ended between the two reads would seem never to have run.
        if visit.jobs.has(job):
            self._seen[pull.number] = pull, 0
            return before != pull and not visit.has_webhook  # then nothing else would supersede it
        if _has_verdict(pull, visit.runs_on(job.repository, pull.head)):
            self._seen[pull.number] = pull, math.inf
            return False
        return not visit.jobs.has(job)


def _has_verdict(pull: _Pull, runs: list[CheckRun]) -> bool:
    own = [run for run in runs if run.pull_number == pull.number]
    if not is_settled(own) or is_for_another_base(own[0].external_id, pull.base_branch):
        return False
    label_event = label_event_of(own[0].external_id)
    if pull.labelled_at and label_event == 0:  # it did not pass this head, but may have been set again since
        return own[0].completed_at >= pull.labelled_at
    return (pull.labelled_at is None) == (label_event is None)


class Tip:
    """Finds a push to the default branch that got no check. Only the branch's tip is looked at."""

    def __init__(self, installed_at: str) -> None:
        self._installed_at, self._pushed_at = installed_at, ""
        self._seen: str | None = None
        self._checked: str | None = None

    def wanted(self, visit: Visit, repository: ListedRepository) -> Iterator[Job]:
        earlier = self._seen
        if repository.pushed_at != self._pushed_at and repository.pushed_at >= self._installed_at:
            self._seen, self._pushed_at = _read_tip(visit, repository), repository.pushed_at
        if not (tip := self._seen) or tip == self._checked:
            return
        if visit.has_webhook and tip != earlier:
            self._checked = None  # its webhook may still come, and earlier commits have had theirs
            return
        if (job := self._job(visit, repository, tip)) and not visit.jobs.has(job):
            yield job
        self._checked = tip

    def _job(self, visit: Visit, repository: ListedRepository, tip: str) -> Job | None:
        commit = Job(visit.installation_id, repository.id, repository.name, tip)
        runs = [run for run in visit.runs_on(repository.name, tip) if run.is_for_push]
        if is_settled(runs):
            return None
        if runs:
            return job_to_repeat(next((run for run in runs if not run.conclusion), runs[0]).external_id, commit)
        if not (base := self._checked):
            parents = visit.lists.get(visit.api, f"/repos/{repository.name}/git/commits/{tip}")[2]["parents"]
            base = parents[0]["sha"] if parents else ""
        return replace(commit, kind="push", branch=repository.default_branch, base=base)


def _read_tip(visit: Visit, repository: ListedRepository) -> str | None:
    try:
        ref = visit.lists.get(visit.api, f"/repos/{repository.name}/git/ref/heads/{quote(repository.default_branch)}")
    except RefusedError as refusal:
        if refusal.status not in (404, 409):  # 409: the repository is empty
            raise
        return None
    return str(ref[2]["object"]["sha"])
