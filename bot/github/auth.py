"""Authenticates as the App, and as its installation on one repository."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from github import Auth

from bot.github.api import Api
from bot.github.credentials import Credentials
from bot.github.errors import UnauthorizedError

# A token lasts an hour. Half of that leaves any job time to finish, whatever the two clocks say.
_REUSE_SECONDS = 1800
_REPLICATION_SECONDS = 5


@dataclass(frozen=True)
class Access:
    """The right to act on one repository."""

    api: Api
    token: str = field(repr=False)
    may_commit: bool = False
    """The installation has opted in to `contents: write`."""


@dataclass(frozen=True)
class _Token:
    text: str = field(repr=False)
    minted: float
    permissions: Mapping[str, str]

    @property
    def age(self) -> float:
        return time.time() - self.minted


class App:
    def __init__(self, api_url: str, credentials: Credentials, before_write: Callable[[], None] = lambda: None) -> None:
        self.id = credentials.app_id
        self._api_url, self._before_write = api_url, before_write
        self._auth = Auth.AppAuth(credentials.app_id, credentials.private_key)
        self._tokens: dict[tuple[int, int | None], _Token] = {}

    def api(self) -> Api:
        """For the routes under /app."""
        return Api(self._api_url, self._auth)

    def login(self) -> str:
        """The App's bot user. It is read each time, since renaming the App changes it."""
        with self.api() as api:
            return f"{api.get('/app')['slug']}[bot]"

    @contextmanager
    def access(self, installation_id: int, repository_id: int) -> Iterator[Access]:
        scope = installation_id, repository_id
        token = self._token(scope, {"repository_ids": [repository_id]})
        try:
            with Api(self._api_url, Auth.Token(token.text), self._before_write) as api:
                yield Access(api, token.text, token.permissions.get("contents") == "write")
        except UnauthorizedError:
            if token.age > _REPLICATION_SECONDS:
                self._tokens.pop(scope, None)
            raise

    def reading_token(self, installation_id: int) -> str:
        """It reads the contents of all the installation's repositories, and does nothing else."""
        return self._token((installation_id, None), {"permissions": {"contents": "read"}}).text

    def _token(self, scope: tuple[int, int | None], limits: Mapping[str, Any]) -> _Token:
        self._tokens = {key: token for key, token in self._tokens.items() if token.age < _REUSE_SECONDS}
        if scope not in self._tokens:
            with self.api() as api:
                reply = api.send("POST", f"/app/installations/{scope[0]}/access_tokens", limits, harmless=True)
            self._tokens[scope] = _Token(reply["token"], time.time(), reply.get("permissions") or {})
        return self._tokens[scope]
