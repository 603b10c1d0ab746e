"""Authenticates as the App, and as its installation on one repository."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from github import Auth

from bot.github.client.api import Api
from bot.github.client.credentials import Credentials
from bot.github.client.errors import UnauthorizedError

# A token lasts an hour. Half of that leaves any job time to finish, whatever the two clocks say.
_REUSE_SECONDS = 1800
_LISTING_REUSE_SECONDS = 3300  # nearly all of it, since ETags may change with the token
_REPLICATION_SECONDS = 5
_LISTING = {"metadata": "read", "contents": "read", "pull_requests": "read", "checks": "read"}

_Scope = tuple[int, int | str]
"""An installation, and a repository's id or a purpose."""


@dataclass(frozen=True)
class InstallationAccess:
    """The right to act on one repository, or to list them all."""

    api: Api
    token: str = field(repr=False)
    may_commit: bool = False
    """The installation has opted in to `contents: write`."""


@dataclass(frozen=True)
class _Token:
    text: str = field(repr=False)
    minted: float
    reuse_seconds: float
    permissions: Mapping[str, str]

    @property
    def age(self) -> float:
        return time.time() - self.minted


class App:
    def __init__(self, api_url: str, credentials: Credentials, before_write: Callable[[], None] = lambda: None) -> None:
        self.id = credentials.app_id
        self._api_url, self._before_write = api_url, before_write
        self._auth = Auth.AppAuth(credentials.app_id, credentials.private_key)
        self._tokens: dict[_Scope, _Token] = {}
        self._login = ""

    def api(self) -> Api:
        """For the routes under /app."""
        return Api(self._api_url, self._auth)

    def own_login(self, bots: Collection[str]) -> str | None:
        """Which of these is the App's bot user. Renaming the App changes that, also on what it has posted."""
        if bots and self._login not in bots:
            with self.api() as api:
                self._login = f"{api.get('/app')['slug']}[bot]"
        return self._login if self._login in bots else None

    def access(self, installation_id: int, repository_id: int) -> AbstractContextManager[InstallationAccess]:
        return self._access((installation_id, repository_id), {"repository_ids": [repository_id]}, _REUSE_SECONDS)

    def listing_access(self, installation_id: int) -> AbstractContextManager[InstallationAccess]:
        return self._access((installation_id, "listing"), {"permissions": _LISTING}, _LISTING_REUSE_SECONDS)

    def reading_token(self, installation_id: int) -> str:
        """It reads the contents of all the installation's repositories, and does nothing else."""
        return self._token((installation_id, "reading"), {"permissions": {"contents": "read"}}, _REUSE_SECONDS).text

    @contextmanager
    def _access(self, scope: _Scope, limits: Mapping[str, Any], reuse_seconds: float) -> Iterator[InstallationAccess]:
        token = self._token(scope, limits, reuse_seconds)
        try:
            with Api(self._api_url, Auth.Token(token.text), self._before_write) as api:
                yield InstallationAccess(api, token.text, token.permissions.get("contents") == "write")
        except UnauthorizedError:
            if token.age > _REPLICATION_SECONDS:
                self._tokens.pop(scope, None)
            raise

    def _token(self, scope: _Scope, limits: Mapping[str, Any], reuse_seconds: float) -> _Token:
        self._tokens = {key: token for key, token in self._tokens.items() if token.age < token.reuse_seconds}
        if scope not in self._tokens:
            with self.api() as api:
                reply = api.send("POST", f"/app/installations/{scope[0]}/access_tokens", limits, harmless=True)
            self._tokens[scope] = _Token(reply["token"], time.time(), reuse_seconds, reply.get("permissions") or {})
        return self._tokens[scope]
