"""Finds a push to a repository's default branch that got no check. Only the tip is looked at."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote

from bot.github.client.errors import RefusedError
from bot.github.job import Job
from bot.github.state.external_ids import is_for_push, job_to_repeat
from bot.github.sweep.visit import ListedRepository, Visit, is_settled


class Tip:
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
        runs = [run for run in visit.runs_on(repository.name, tip) if is_for_push(run.external_id)]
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
