"""Finds the owner's repository `.github`, which may hold the settings of all its repositories."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import quote

from bot.github.client.api import RefusedError, UnavailableError
from bot.github.client.auth import App
from bot.github.job import Attempt
from bot.github.state.repo import Repo
from bot.github.state.verdicts import keep, recall

NAME = ".github"
_KEPT_SECONDS = 600


class Home(NamedTuple):
    repo: Repo
    commit: str
    """The tip of its default branch."""
    token: str
    """It reads that repository, and no other."""


class _Kept(NamedTuple):
    """Without the token, which never leaves its process."""

    repo: Repo | None = None
    commit: str = ""


def find_home(app: App, installation_id: int) -> Home | None:
    """None only if GitHub says that the installation has no such repository, or that it is empty."""
    # A kept token may be for an earlier repository of that name.
    for _ in range(2 if app.has_token(installation_id, NAME) else 1):
        try:
            with app.access_by_name(installation_id, NAME) as access:
                listed = map(Repo.of, access.api.get("/installation/repositories")["repositories"])
                if repo := next((each for each in listed if is_home(each)), None):
                    ref = access.api.get(f"{repo.path}/git/ref/heads/{quote(repo.default_branch)}")
                    return Home(repo, ref["object"]["sha"], access.token)
        except RefusedError as refusal:
            if refusal.status in (409, 422):  # it is empty; no token can be made for it
                return None
            if refusal.status == 404:  # its default branch may just have been renamed
                raise UnavailableError(f"GitHub does not show the default branch of {NAME}") from None
            raise
        app.forget_token(installation_id, NAME)
    return None


def recall_home(app: App, attempt: Attempt) -> Home | None:
    """As an earlier job of the installation found it, if that was not long ago."""
    installation_id = attempt.job.installation_id
    if (kept := recall(attempt, f"home/{installation_id}", _Kept)) is None:
        return look_up_home(app, attempt)
    if kept.repo is None:
        return None
    with app.access_by_name(installation_id, NAME) as access:
        return Home(kept.repo, kept.commit, access.token)


def look_up_home(app: App, attempt: Attempt) -> Home | None:
    home = find_home(app, attempt.job.installation_id)
    kept = _Kept(home.repo, home.commit) if home else _Kept()
    keep(attempt, f"home/{attempt.job.installation_id}", kept, _KEPT_SECONDS)
    return home


def is_home(repo: Repo) -> bool:
    return repo.name.partition("/")[2].lower() == NAME
