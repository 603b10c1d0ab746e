"""Reads a pull request."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import quote

from bot.core.errors import PrefluxError
from bot.github.api import Api
from bot.github.conversation import Conversation
from bot.github.diff import Diff
from bot.github.errors import RefusedError


@dataclass(frozen=True)
class Pull:
    repository: str
    """The base's, under its present name. It serves a fork's commits too."""
    clone_url: str
    number: int
    is_open: bool
    head: str
    base_branch: str

    @property
    def path(self) -> str:
        return f"/repos/{self.repository}/pulls/{self.number}"


def read_pull(api: Api, repository: str, number: int) -> Pull:
    data = api.get(f"/repos/{repository}/pulls/{number}")
    base = data["base"]
    home = base["repo"]
    return Pull(home["full_name"], home["clone_url"], number, data["state"] == "open", data["head"]["sha"], base["ref"])


def read_merge_base(api: Api, pull: Pull) -> str:
    """A pull request's own `base.sha` lags, and would blame it for other people's commits."""
    try:
        comparison = api.get(f"/repos/{pull.repository}/compare/{quote(pull.base_branch)}...{pull.head}", per_page=1)
    except RefusedError as refusal:
        if refusal.status != 404:
            raise
        raise PrefluxError(f"GitHub finds no history that this change shares with {pull.base_branch}") from refusal
    return str(comparison["merge_base_commit"]["sha"])


def read_diff(api: Api, pull: Pull) -> Diff:
    """Empty if GitHub will not make it, as for a huge change: that must not cost the verdict."""
    try:
        return Diff.of(api.get_all(f"{pull.path}/files"))
    except RefusedError as refusal:
        if refusal.status != 422:
            raise
        return Diff()


def read_conversation(api: Api, pull: Pull, login: str) -> Conversation:
    return Conversation.of(api.get_all(f"{pull.path}/reviews"), api.get_all(f"{pull.path}/comments"), login)
