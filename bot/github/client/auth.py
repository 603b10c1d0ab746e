"""Registers the App, and authenticates as the App and as its installations."""

from __future__ import annotations

import base64
import re
import secrets
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast
from urllib.parse import quote

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from github import Auth

from bot.core.errors import PrefluxError
from bot.github.client.api import Api, UnauthorizedError, web_url

# A token lasts an hour. Half of that leaves any job time to finish, whatever the two clocks say.
_REUSE_SECONDS = 1800
_LISTING_REUSE_SECONDS = 3300  # nearly all of it, since ETags may change with the token
_REPLICATION_SECONDS = 5
_LISTING = {"metadata": "read", "contents": "read", "pull_requests": "read", "checks": "read"}

_Scope = tuple[int, int | str]
"""An installation, and a repository's id, its name after a slash, or a purpose."""


@dataclass(frozen=True)
class Credentials:
    app_id: int
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)
    """Empty for an App with no webhook."""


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


Tokens = dict[_Scope, _Token]


class App:
    def __init__(
        self,
        api_url: str,
        credentials: Credentials,
        before_write: Callable[[], None] = lambda: None,
        tokens: Tokens | None = None,
    ) -> None:
        """Each thread has its own App, and those of a process may share their `tokens`."""
        self.id = credentials.app_id
        self._api_url, self._before_write = api_url, before_write
        # Given the text, PyJWT would validate the key for each token, in 40 ms. `read_private_key` has done that.
        pem = credentials.private_key.encode()
        key = partial(serialization.load_pem_private_key, pem, password=None, unsafe_skip_rsa_key_validation=True)
        self._auth = Auth.AppAuth(credentials.app_id, cast(Callable[[], bytes], key))
        self._tokens = {} if tokens is None else tokens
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

    def access_by_name(self, installation_id: int, name: str) -> AbstractContextManager[InstallationAccess]:
        """It reads one repository. GitHub refuses it with 422 if the installation has none of that name."""
        limits = {"repositories": [name], "permissions": {"metadata": "read", "contents": "read"}}
        return self._access((installation_id, f"/{name}"), limits, _REUSE_SECONDS)

    def has_token(self, installation_id: int, name: str) -> bool:
        return (installation_id, f"/{name}") in self._tokens

    def forget_token(self, installation_id: int, name: str) -> None:
        self._tokens.pop((installation_id, f"/{name}"), None)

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
            if time.time() - token.minted > _REPLICATION_SECONDS:
                self._tokens.pop(scope, None)
            raise

    def _token(self, scope: _Scope, limits: Mapping[str, Any], reuse_seconds: float) -> _Token:
        for key, kept in self._tokens.copy().items():
            if time.time() >= kept.minted + kept.reuse_seconds:
                self._tokens.pop(key, None)
        if not (token := self._tokens.get(scope)):
            with self.api() as api:
                reply = api.send("POST", f"/app/installations/{scope[0]}/access_tokens", limits, harmless=True)
            token = _Token(reply["token"], time.time(), reuse_seconds, reply.get("permissions") or {})
            self._tokens[scope] = token
        return token


@dataclass(frozen=True)
class Registration:
    credentials: Credentials
    name: str
    install_url: str
    github_lacks_secret: bool


def form_url(api_url: str, organisation: str, state: str) -> str:
    """Where the browser posts the manifest. With no organisation, the App belongs to whoever is signed in."""
    owner = f"/organizations/{quote(organisation, safe='')}" if organisation else ""
    return f"{web_url(api_url)}{owner}/settings/apps/new?state={state}"


def redeem(api_url: str, code: str, has_webhook: bool) -> Registration:
    """Trades the code that GitHub gives for a manifest. A code works once, so store the result before anything else."""
    with Api(api_url) as api:
        reply = api.send("POST", f"/app-manifests/{quote(code, safe='')}/conversions")
    given = reply.get("webhook_secret")
    credentials = Credentials(reply["id"], reply["pem"], (given or secrets.token_hex(32)) if has_webhook else "")
    return Registration(credentials, reply["name"], f"{reply['html_url']}/installations/new", has_webhook and not given)


def read_private_key(text: str, origin: str) -> str:
    """The key as clean PEM. Hosting platforms mangle one: `\\n` for newlines, or base64 of the whole file."""
    if "BEGIN" not in text:
        with suppress(ValueError):
            text = base64.b64decode(text).decode()
    try:
        key = serialization.load_pem_private_key(re.sub(r"(\\[rn])+", "\n", text).encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise PrefluxError(f"{origin} does not hold an RSA private key; use the .pem file from the App's settings")
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()
