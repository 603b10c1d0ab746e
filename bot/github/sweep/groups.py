"""Finds merge groups by their branches, since the REST API has no route for a merge queue.

GitHub names a group's branch `gh-readonly-queue/BASE/pr-NUMBER-PARENT`. PARENT is what the webhook gives as `base_sha`:
the tip of BASE, or the group ahead in the queue. A queue that rebases puts several commits on top of it, so it need not
be the first parent of the group's commit.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from bot.github.job import QUEUE_PREFIX, Job
from bot.github.state.check_runs import prefix_for_commit
from bot.github.sweep.visit import ListedRepository, Visit, is_settled

_GROUP = re.compile(rf"{QUEUE_PREFIX}.+/pr-[0-9]+-([0-9a-f]{{40,64}})")


class MergeGroups:
    def __init__(self) -> None:
        self._known: dict[str, Job] = {}
        """By their keys, which are those of the webhook's jobs."""

    def wanted(self, visit: Visit, repository: ListedRepository, tips: Mapping[str, str]) -> Iterator[Job]:
        """A check for each new group that has none, and the end of one whose group has left the queue."""
        jobs = (
            replace(visit.job(repository, tip), kind="group", branch=branch, base=named[1])
            for branch, tip in tips.items()
            if (named := _GROUP.fullmatch(branch))
        )
        queued = {job.key: job for job in jobs}
        for key, job in queued.items():
            # The queue is asked on both sides of the runs: a job may end, or a webhook come, while they are read.
            if key not in self._known and not (visit.jobs.has(job) or _is_judged(visit, job) or visit.jobs.has(job)):
                yield job
            self._known[key] = job
        for key in self._known.keys() - queued.keys():
            yield replace(self._known.pop(key), withdrawn=True)


def _is_judged(visit: Visit, job: Job) -> bool:
    runs = visit.runs_on(job.repository, str(job.subject))
    return is_settled([run for run in runs if run.external_id.startswith(prefix_for_commit(job))])
