"""The repository that a job belongs to, as it is now."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote

from bot.github.client.api import Api, RefusedError
from bot.github.client.auth import App


class Repo(NamedTuple):
    id: int
    name: str
    """As `owner/name`."""
    clone_url: str
    """It serves a fork's commits too."""
    is_private: bool
    default_branch: str
    urls: tuple[str, ...]
    """By which a Flux source may name it."""

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Repo:
        urls = tuple(filter(None, (data["clone_url"], data.get("ssh_url"))))
        return cls(data["id"], data["full_name"], data["clone_url"], data["private"], data["default_branch"], urls)

    @property
    def path(self) -> str:
        return f"/repos/{self.name}"


def read_repo(api: Api, repository_id: int) -> Repo:
    """By its id, since it may have been renamed, and its old name given to another. A job's token lists only it."""
    for each in api.get_all("/installation/repositories", "repositories"):
        if each["id"] == repository_id:
            return Repo.of(each)
    raise RefusedError("the App is no longer installed on this repository", 404)


def read_installed_at(app: App, installation_id: int) -> datetime:
    """GitHub gives no time at which a repository joined, but adding one changes the installation."""
    with app.api() as api:
        installation = api.get(f"/app/installations/{installation_id}")
    return datetime.fromisoformat(installation.get("updated_at") or installation["created_at"])


def read_tip(api: Api, repository: str, branch: str) -> str | None:
    """None if there is no such branch."""
    ref = api.find(f"/repos/{repository}/git/ref/heads/{quote(branch)}")
    return str(ref["object"]["sha"]) if ref else None


def has_write_access(api: Api, repo: Repo, login: str) -> bool:
    """Who may only triage can set labels too. `permission` gives that role as `read`, and maintain as `write`."""
    reply = api.find(f"{repo.path}/collaborators/{quote(login, safe='')}/permission") if login else None
    return reply is not None and reply["permission"] in ("admin", "write")
