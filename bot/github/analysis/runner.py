"""Fetches a job's commits, decides what their analysis may reach, and runs it apart from the worker."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from bot.core.analysis.context import Context
from bot.core.remote.access import Login
from bot.core.source.git import Repository
from bot.github.analysis import analyses
from bot.github.analysis.analyses import FixedFile, Outcome
from bot.github.analysis.isolation import run_isolated
from bot.github.client.auth import App
from bot.github.clones.fetch import fetch, merge_base
from bot.github.job import Attempt, Commits, digest
from bot.github.policy import Policy
from bot.github.state.repo import Repo

T = TypeVar("T")


@dataclass(frozen=True)
class AnalysisRunner:
    app: App
    policy: Policy
    repositories: Path
    attempt: Attempt
    token: str = field(repr=False)

    def judge(self, home: Repo, commits: Commits) -> Outcome:
        commits = self._with_fork(home, commits)
        return self._apart(partial(analyses.judge, self._fetch(home, commits), commits, self._context(home)))

    def fix(self, home: Repo, commits: Commits) -> list[FixedFile]:
        commits = self._with_fork(home, commits)
        return self._apart(partial(analyses.fix, self._fetch(home, commits), commits, self._context(home)))

    def followed_branches(self, home: Repo, pushed: str, default_tip: str | None) -> set[str]:
        """Both commits are asked, since a branch for one environment may be the only one to name itself."""
        repository = self._fetch(home, Commits(pushed, default_tip))
        return self._apart(partial(analyses.find_followed, repository, [pushed, default_tip or pushed], home.urls))

    def _apart(self, call: Callable[[], T]) -> T:
        return run_isolated(call, lambda: not self.attempt.is_superseded())

    def _with_fork(self, home: Repo, commits: Commits) -> Commits:
        if commits.is_compared or not commits.base:
            return commits
        return Commits(commits.head, commits.base, merge_base(home.clone_url, self.token, commits.base, commits.head))

    def _fetch(self, home: Repo, commits: Commits) -> Repository:
        job = self.attempt.job
        # Commits come and go, so their refs are named after what lasts: one set for a pull request, one for a branch.
        owner = job.subject if isinstance(job.subject, int) else digest(job.branch if job.kind == "push" else job.kind)
        roles = {"head": commits.head, "base": commits.base, "fork": commits.fork}
        named = {f"{owner}/{role}": commit for role, commit in roles.items() if commit}
        directory = self.repositories / str(job.installation_id) / f"{job.repository_id}.git"
        return fetch(directory, home.clone_url, self.token, named)

    def _context(self, home: Repo) -> Context:
        installation, access = self.attempt.job.installation_id, self.policy.access
        if not home.is_private:
            access = access.for_the_public()
        elif self.policy.reads_siblings and not access.is_offline:
            account_url = home.clone_url.rpartition("/")[0] + "/"
            access = access.with_login(account_url, Login("x-access-token", self.app.reading_token(installation)))
        # What was fetched with a login must not come back from the cache once the repository is public.
        own = Path("installations", str(installation), f"{home.id}-{'private' if home.is_private else 'public'}")
        return Context(repository_urls=home.urls, cache=self.policy.cache and self.policy.cache / own, access=access)
