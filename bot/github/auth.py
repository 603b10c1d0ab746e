"""Authenticates as the App, and as its installation on one repository."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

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


@dataclass(frozen=True)
class _Token:
    text: str = field(repr=False)
    minted: float

    @property
    def age(self) -> float:
        return time.time() - self.minted


class App:
    def __init__(self, api_url: str, credentials: Credentials) -> None:
        self.id = credentials.app_id
        self._api_url = api_url
        self._auth = Auth.AppAuth(credentials.app_id, credentials.private_key)
        self._tokens: dict[tuple[int, int], _Token] = {}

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
        self._tokens = {key: token for key, token in self._tokens.items() if token.age < _REUSE_SECONDS}
        token = self._tokens[scope] = self._tokens.get(scope) or self._mint(*scope)
        try:
            with Api(self._api_url, Auth.Token(token.text)) as api:
                yield Access(api, token.text)
        except UnauthorizedError:
            if token.age > _REPLICATION_SECONDS:
                self._tokens.pop(scope, None)
            raise

    def _mint(self, installation_id: int, repository_id: int) -> _Token:
        with self.api() as api:
            path = f"/app/installations/{installation_id}/access_tokens"
            return _Token(api.send("POST", path, {"repository_ids": [repository_id]})["token"], time.time())
