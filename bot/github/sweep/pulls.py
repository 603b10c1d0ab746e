"""Finds the open pull requests whose head, base branch or emergency label has no verdict."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

from msgspec import Struct

from bot.github.client.api import Pages
from bot.github.job import Job
from bot.github.state.check_runs import CheckRun, is_for_another_base, label_event_of, runs_of_pull
from bot.github.state.pulls import is_emergency_label
from bot.github.sweep.visit import ListedRepository, Visit, is_settled

ASK_AGAIN_SECONDS = 3600
"""A job can end with no verdict, as where the App may not write. Asking at every sweep would spend the budget."""


class _Pull(Struct, frozen=True):
    number: int
    head: str
    base_branch: str
    labelled_at: str | None
    """While the emergency label is on, any update may mean that it was set again."""
    updated_at: str

    def shares_verdict(self, other: _Pull) -> bool:
        return (self.head, self.base_branch, self.labelled_at) == (other.head, other.base_branch, other.labelled_at)

    @classmethod
    def of(cls, data: Any) -> Self:
        labelled_at = data["updated_at"] if any(map(is_emergency_label, data["labels"])) else None
        return cls(data["number"], data["head"]["sha"], data["base"]["ref"], labelled_at, data["updated_at"])


class OpenPulls:
    """It remembers those that have their verdict, so as not to ask twice."""

    def __init__(self, installed_at: str) -> None:
        self._installed_at = installed_at
        """When the App came to this repository. In UTC, as a pull request's times are, so that they sort as text."""
        self._pages: Pages = {}
        self._seen: dict[int, tuple[_Pull, float]] = {}
        """Each with the time to look at it again."""
        self.newly_judged: set[str] = set()
        """The base branches of newly found verdicts. They may have moved unseen, as while a pull request was closed."""

    def bases(self) -> set[str]:
        return {pull.base_branch for pull, _ in self._seen.values()}

    def wanted(self, visit: Visit, repository: ListedRepository, most_quiet: int) -> Iterator[Job]:
        pulls = visit.api.get_all(f"/repos/{repository.name}/pulls", kept=self._pages, item=_Pull.of, state="open")
        self._seen = {pull.number: self._seen.get(pull.number, (pull, 0)) for pull in pulls}
        for pull in sorted(pulls, key=lambda pull: pull.updated_at, reverse=True):
            quiet = pull.updated_at < self._installed_at
            if quiet and most_quiet <= 0:
                break
            if job := self._needed(visit, replace(visit.job(repository, pull.number), quiet=quiet), pull):
                yield job
                most_quiet -= quiet
                self._seen[pull.number] = pull, time.time() + ASK_AGAIN_SECONDS

    def _needed(self, visit: Visit, job: Job, pull: _Pull) -> Job | None:
        before, look_again = self._seen[pull.number]
        if pull.shares_verdict(before) and time.time() < look_again:
            return None
        # Before the runs are read: a job that ended between the two reads would seem never to have run.
        if visit.jobs.has(job):
            self._seen[pull.number] = pull, 0
            if pull.shares_verdict(before) or visit.has_webhook:  # whose delivery supersedes that job
                return None
            had_label = before.labelled_at is not None
        else:
            runs = runs_of_pull(visit.runs_on(job.repository, pull.head), pull.number)
            if _has_verdict(pull, runs):
                self._seen[pull.number] = pull, math.inf
                self.newly_judged.add(pull.base_branch)
                return None
            if visit.jobs.has(job):
                return None
            had_label = any(label_event_of(run.external_id) is not None for run in runs[:1])
        return replace(job, relabelled=not job.quiet and (had_label or pull.labelled_at is not None))


def _has_verdict(pull: _Pull, runs: list[CheckRun]) -> bool:
    if not is_settled(runs) or is_for_another_base(runs[0].external_id, pull.base_branch):
        return False
    label_event = label_event_of(runs[0].external_id)
    if pull.labelled_at and label_event == 0:  # it did not pass this head, but may have been set again since
        return runs[0].completed_at >= pull.labelled_at
    return (pull.labelled_at is None) == (label_event is None)
