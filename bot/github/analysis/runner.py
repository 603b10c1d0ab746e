"""Fetches a job's commits, decides what their analysis may reach, and runs it in an isolated process."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from bot.core.analysis.context import Context
from bot.core.analysis.reach import Reach
from bot.core.disk_cache import cache_directory
from bot.core.errors import PrefluxError
from bot.core.remote.access import Access, Login, read_access
from bot.core.settings.read import ORGANISATION_FILES
from bot.core.source.git import Repository
from bot.github.analysis import analyses
from bot.github.analysis.analyses import Analysed, FixedFile, OrganisationCommit
from bot.github.analysis.isolation import run_isolated
from bot.github.client.api import RefusedError, UnavailableError
from bot.github.client.auth import App
from bot.github.clones.fetch import fetch, fetch_history, find_commit
from bot.github.clones.history import History
from bot.github.clones.kept import stays_locked
from bot.github.job import Attempt, Commits, digest
from bot.github.state.organisation import NAME, Home, is_home, look_up_home, recall_home
from bot.github.state.repo import Repo
from bot.github.state.verdicts import Result, Verdict
from bot.report.markdown.basis import Basis, SharedSettings
from bot.report.version import version

T = TypeVar("T")
_URGENT_WAIT_SECONDS = 1


@dataclass(frozen=True)
class Policy:
    """What the server's operator decides about analyses."""

    cache: Path | None = None
    access: Access = field(default_factory=Access)
    reads_siblings: bool = False
    """The analysis of a private repository may read the other repositories of its installation."""


def read_policy(environment: Mapping[str, str]) -> Policy:
    """Raises PrefluxError for a bad setting."""
    siblings = environment.get("PREFLUX_READ_SIBLINGS", "").strip().lower()
    if siblings not in ("", "0", "false", "1", "true"):
        raise PrefluxError("PREFLUX_READ_SIBLINGS must be 1 or 0")
    return Policy(cache_directory(environment), read_access(environment), siblings in ("1", "true"))


@dataclass(frozen=True)
class AnalysisRunner:
    app: App
    policy: Policy
    repositories: Path
    attempt: Attempt
    token: str = field(repr=False)

    def basis(self, repo: Repo, commits: Commits, merged_into: str = "") -> Basis:
        """Also for a job that failed, perhaps because the organisation's settings cannot be fetched."""
        basis = Basis(repo.name, commits.head, commits.base, merged_into, follows_base=True)
        basis = replace(basis, is_offline=self.policy.access.is_offline)
        try:
            shared = self._organisation(repo)
            listing = ("ls-tree", "--name-only", shared.commit, "--", *ORGANISATION_FILES) if shared else ()
            names = shared.repository.lines(*listing) if shared else []
        except (PrefluxError, RefusedError, UnavailableError):
            return replace(basis, unnamed_settings=True)
        if not shared or not names or shared.is_hidden:
            return replace(basis, unnamed_settings=bool(names))
        home = shared.home
        return replace(basis, organisation=SharedSettings(home.name, home.clone_url, shared.commit, names[0]))

    def analyse(self, repo: Repo, commits: Commits) -> Analysed:
        return self._run(analyses.analyse_commits, repo, commits)

    def result(self, repo: Repo, commits: Commits) -> Result:
        """For a report that nobody will read, and so needs no fixes."""
        return self._run(partial(analyses.analyse_commits, with_fixes=False), repo, commits).result

    def fix(self, repo: Repo, commits: Commits) -> list[FixedFile]:
        return self._run(analyses.fix, repo, commits)

    def followed_branches(self, repo: Repo, pushed: str, default_tip: str | None) -> set[str]:
        """Both commits are asked, since a branch for one environment may be the only one to name itself."""
        repository = self._fetch(repo, Commits(pushed, default_tip))
        return self._isolated(partial(analyses.find_followed, repository, [pushed, default_tip or pushed], repo.urls))

    def followed_in(self, repo: Repo, tips: Sequence[str]) -> set[str]:
        """The branches that any of these commits names as followed."""
        repository = self._fetch_named(repo, {f"tips/{at}": tip for at, tip in enumerate(tips)})
        return self._isolated(partial(analyses.find_followed, repository, tips, repo.urls))

    def history(self, repo: Repo, commits: Sequence[str]) -> History:
        directory = self._clone(repo, "-history")
        return fetch_history(directory, repo.clone_url, self.token, commits, self.attempt.note_progress)

    def reaches(self, repo: Repo, verdicts: Mapping[int, Verdict], tip: str) -> dict[int, Reach]:
        """One fetch brings the commits of all."""
        old = (each.commits for each in verdicts.values())
        commits = {tip, *(it for each in old for it in (each.head, each.merge_base, each.base) if it)}
        repository = self._fetch_named(repo, {f"moved/{at}": commit for at, commit in enumerate(sorted(commits))})
        return self._isolated(partial(analyses.find_reaches, repository, verdicts, tip))

    def environment(self, repo: Repo) -> str:
        """A digest of what decides a verdict besides its commits and other hosts."""
        home = None if is_home(repo) else self._home
        return digest(version(), home.commit if home else "", repo.is_private, *repo.urls)

    @cached_property
    def _home(self) -> Home | None:
        """Looked up once, since a check must name the very commit that its analysis read.

        The many analyses that follow a push must cost no request, so they take what the push's own check found.
        """
        return (recall_home if self.attempt.job.kind == "moved" else look_up_home)(self.app, self.attempt)

    def _clone(self, repo: Repo, suffix: str = "") -> Path:
        """A clone takes one fetch at a time. An urgent job does not wait for a long one, but uses a second clone."""
        job = self.attempt.job
        directory = self.repositories / str(job.installation_id) / f"{repo.id}{suffix}.git"
        is_busy = job.is_urgent and stays_locked(directory, _URGENT_WAIT_SECONDS)
        return directory.with_stem(f"{directory.stem}-urgent") if is_busy else directory

    def _isolated(self, call: Callable[[], T]) -> T:
        return run_isolated(call, lambda: not self.attempt.is_superseded())

    def _run(
        self,
        analysis: Callable[[Repository, Commits, Context, OrganisationCommit | None], T],
        repo: Repo,
        commits: Commits,
    ) -> T:
        head, base = commits.head, commits.base
        if base and not commits.is_compared:
            commits = self.history(repo, [base, head]).merging(head, base)
            if not commits.merge_base:
                raise PrefluxError("this change shares no history with its base branch")
        repository, shared = self._fetch(repo, commits), self._organisation(repo)
        return self._isolated(partial(analysis, repository, commits, self._context(repo), shared))

    def _organisation(self, repo: Repo) -> OrganisationCommit | None:
        """`.github` itself is not held to its settings, or a mistake in them would block its own repair."""
        if is_home(repo) or not (home := self._home):
            return None
        directory, on_wait = self._clone(home.repo), self.attempt.note_progress
        if not (repository := find_commit(directory, home.commit, on_wait)):  # a token would cost a request
            with self.app.access_by_name(self.attempt.job.installation_id, NAME) as access:
                named = {"organisation/head": home.commit}
                repository = fetch(directory, home.repo.clone_url, access.token, named, on_wait)
        return OrganisationCommit(repository, home.commit, home.repo.is_private and not repo.is_private, home.repo)

    def _fetch(self, repo: Repo, commits: Commits) -> Repository:
        job = self.attempt.job
        # Refs are named after the pull request or the branch, so that its next fetch replaces them.
        owner = job.subject if isinstance(job.subject, int) else digest(job.branch if job.kind == "push" else job.kind)
        roles = {"head": commits.head, "base": commits.base, "merge_base": commits.merge_base}
        return self._fetch_named(repo, {f"{owner}/{role}": commit for role, commit in roles.items() if commit})

    def _fetch_named(self, repo: Repo, commits: Mapping[str, str]) -> Repository:
        return fetch(self._clone(repo), repo.clone_url, self.token, commits, self.attempt.note_progress)

    def _context(self, repo: Repo) -> Context:
        installation, access = self.attempt.job.installation_id, self.policy.access
        if not repo.is_private:
            access = access.for_the_public()
        elif self.policy.reads_siblings and not access.is_offline:
            account_url = repo.clone_url.rpartition("/")[0] + "/"
            access = access.with_login(account_url, Login("x-access-token", self.app.reading_token(installation)))
        # What was fetched with a login must not come back from the cache once the repository is public.
        own = Path("installations", str(installation), f"{repo.id}-{'private' if repo.is_private else 'public'}")
        return Context(repository_urls=repo.urls, cache=self.policy.cache and self.policy.cache / own, access=access)
