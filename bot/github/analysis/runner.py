"""Fetches a job's commits, decides what their analysis may reach, and runs it in an isolated process."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from bot.core.analysis.context import Context
from bot.core.analysis.report import Report
from bot.core.disk_cache import cache_directory
from bot.core.errors import PrefluxError
from bot.core.remote.access import Access, Login, read_access
from bot.core.settings.read import ORGANISATION_FILES
from bot.core.source.git import Repository
from bot.github.analysis import analyses
from bot.github.analysis.analyses import FixedFile, OrganisationCommit
from bot.github.analysis.isolation import run_isolated
from bot.github.client.api import RefusedError, UnavailableError
from bot.github.client.auth import App
from bot.github.clones.fetch import fetch, merge_base
from bot.github.job import Attempt, Commits, digest
from bot.github.state.organisation import find_home, is_home
from bot.github.state.repo import Repo
from bot.report.markdown.basis import Basis, SharedSettings

T = TypeVar("T")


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
    _organisations: dict[int, OrganisationCommit | None] = field(default_factory=dict, init=False)
    """By repository. A check must name the very commit that its analysis read."""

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

    def analyse_commits(self, repo: Repo, commits: Commits) -> Report:
        return self._run(analyses.analyse_commits, repo, commits)

    def fix(self, repo: Repo, commits: Commits) -> list[FixedFile]:
        return self._run(analyses.fix, repo, commits)

    def followed_branches(self, repo: Repo, pushed: str, default_tip: str | None) -> set[str]:
        """Both commits are asked, since a branch for one environment may be the only one to name itself."""
        repository = self._fetch(repo, Commits(pushed, default_tip))
        return self._isolated(partial(analyses.find_followed, repository, [pushed, default_tip or pushed], repo.urls))

    def followed_in(self, repo: Repo, tips: Sequence[str]) -> set[str]:
        """The branches that any of these commits names as followed."""
        directory = self.repositories / str(self.attempt.job.installation_id) / f"{repo.id}.git"
        repository = fetch(directory, repo.clone_url, self.token, {f"tips/{at}": tip for at, tip in enumerate(tips)})
        return self._isolated(partial(analyses.find_followed, repository, tips, repo.urls))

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
            commits = Commits(head, base, merge_base(repo.clone_url, self.token, base, head))
        repository, shared = self._fetch(repo, commits), self._organisation(repo)
        return self._isolated(partial(analysis, repository, commits, self._context(repo), shared))

    def _organisation(self, repo: Repo) -> OrganisationCommit | None:
        if repo.id not in self._organisations:
            self._organisations[repo.id] = self._fetch_organisation(repo)
        return self._organisations[repo.id]

    def _fetch_organisation(self, repo: Repo) -> OrganisationCommit | None:
        """`.github` itself is not held to its settings, or a mistake in them would block its own repair."""
        installation = self.attempt.job.installation_id
        if is_home(repo) or not (home := find_home(self.app, installation)):
            return None
        directory = self.repositories / str(installation) / f"{home.repo.id}.git"
        named = {"organisation/head": home.commit}
        repository = fetch(directory, home.repo.clone_url, home.token, named, self.attempt.note_progress)
        return OrganisationCommit(repository, home.commit, home.repo.is_private and not repo.is_private, home.repo)

    def _fetch(self, repo: Repo, commits: Commits) -> Repository:
        job = self.attempt.job
        # Refs are named after the pull request or the branch, so that its next fetch replaces them.
        owner = job.subject if isinstance(job.subject, int) else digest(job.branch if job.kind == "push" else job.kind)
        roles = {"head": commits.head, "base": commits.base, "merge_base": commits.merge_base}
        named = {f"{owner}/{role}": commit for role, commit in roles.items() if commit}
        directory = self.repositories / str(job.installation_id) / f"{job.repository_id}.git"
        return fetch(directory, repo.clone_url, self.token, named, self.attempt.note_progress)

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
