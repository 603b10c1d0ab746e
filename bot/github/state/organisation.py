"""Finds the owner's repository `.github`, which may hold the settings of all its repositories."""

from __future__ import annotations

from typing import NamedTuple

from bot.github.client.api import RefusedError, UnavailableError
from bot.github.client.auth import App
from bot.github.clones.fetch import list_branches
from bot.github.job import Attempt
from bot.github.state.records import keep, recall
from bot.github.state.repo import Repo

NAME = ".github"
_KEPT_SECONDS = 600


class Home(NamedTuple):
    repo: Repo
    commit: str
    """The tip of its default branch."""


def find_home(app: App, installation_id: int) -> Home | None:
    """None only if GitHub says that the installation has no such repository, or that it is empty."""
    # A kept token may be for an earlier repository of that name.
    for _ in range(2 if app.has_token(installation_id, NAME) else 1):
        try:
            with app.access_by_name(installation_id, NAME) as access:
                listed = map(Repo.of, access.api.get("/installation/repositories")["repositories"])
                if repo := next((each for each in listed if is_home(each)), None):
                    return _at_its_tip(repo, access.token)
        except RefusedError as refusal:
            if refusal.status == 422:  # no token can be made for it
                return None
            raise
        app.forget_token(installation_id, NAME)
    return None


def _at_its_tip(repo: Repo, token: str) -> Home | None:
    """Asked through Git, which costs none of the API's budget."""
    tips = list_branches(repo.clone_url, token)
    if tips and repo.default_branch not in tips:  # it may just have been renamed
        raise UnavailableError(f"GitHub does not show the default branch of {NAME}")
    return Home(repo, tips[repo.default_branch]) if tips else None


def recall_home(app: App, attempt: Attempt) -> Home | None:
    """As an earlier job of the installation found it, if that was not long ago."""
    kept = recall(attempt, f"home/{attempt.job.installation_id}", tuple[Home | None])
    return kept[0] if kept else look_up_home(app, attempt)


def look_up_home(app: App, attempt: Attempt) -> Home | None:
    home = find_home(app, attempt.job.installation_id)
    keep(attempt, f"home/{attempt.job.installation_id}", (home,), _KEPT_SECONDS)
    return home


def is_home(repo: Repo) -> bool:
    return repo.name.partition("/")[2].lower() == NAME
