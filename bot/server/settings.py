"""The server's settings, read from the environment and checked before anything starts."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from redis import ConnectionPool, RedisError

from bot.core.dirs import default_data
from bot.core.errors import PrefluxError
from bot.github.analysis.runner import Policy, read_policy
from bot.github.client.api import PUBLIC_API_URL
from bot.github.client.auth import Credentials, read_private_key

WORKERS = 2
"""For each `preflux serve` or `preflux worker`."""
HANG_SECONDS = 90
"""git gives a silent GitHub 60 s, and a request waits less, so an outage is no hang."""
CREDENTIALS_FORMAT = 1
CREDENTIAL_SETTINGS = ("GITHUB_APP_ID", "GITHUB_PRIVATE_KEY", "GITHUB_PRIVATE_KEY_PATH", "GITHUB_WEBHOOK_SECRET")
_ID, _KEY, _KEY_PATH, _SECRET = CREDENTIAL_SETTINGS


@dataclass(frozen=True)
class ServerSettings:
    host: str
    port: int
    data_dir: Path
    api_url: str
    credentials: Credentials | None
    """None if the environment names no App."""
    policy: Policy = field(default_factory=Policy)
    redis_url: str | None = field(default=None, repr=False)
    workers: int = WORKERS
    hang_seconds: float = HANG_SECONDS


def read_server_settings(environment: Mapping[str, str]) -> ServerSettings:
    """A blank setting counts as unset. Surrounding white space, as a mounted secret has, is dropped."""
    given = {name: value.strip() for name, value in environment.items() if value.strip()}
    return ServerSettings(
        host=given.get("HOST", "127.0.0.1"),
        port=_number(given, "PORT", 8000, least=1, most=65535),
        data_dir=Path(given.get("PREFLUX_DATA_DIR") or default_data()).absolute(),
        api_url=_api_url(given.get("GITHUB_API_URL", PUBLIC_API_URL)),
        credentials=_credentials(given),
        policy=read_policy(given),
        redis_url=_redis_url(given["REDIS_URL"]) if "REDIS_URL" in given else None,
        workers=_number(given, "PREFLUX_WORKERS", WORKERS, least=1, most=64),
        hang_seconds=_number(given, "PREFLUX_HANG_SECONDS", HANG_SECONDS, least=5, most=86400),
    )


def _number(given: Mapping[str, str], name: str, default: int, *, least: int, most: int) -> int:
    if not re.fullmatch("[0-9]{1,5}", text := given.get(name, str(default))) or not least <= int(text) <= most:
        raise PrefluxError(f"{name} must be a number from {least} to {most}, not {text}")
    return int(text)


def _api_url(text: str) -> str:
    try:
        parts = urlsplit(text)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise PrefluxError("GITHUB_API_URL must be a URL such as https://HOST/api/v3")
    return text.rstrip("/")


def _redis_url(text: str) -> str:
    """The library's own complaints can quote a part of the password."""
    try:
        parts = urlsplit(text)
        ConnectionPool.from_url(text).make_connection()  # it connects only when it is used
        names_database = parts.scheme == "unix" or bool(re.fullmatch("/?[0-9]*", parts.path))
        valid = names_database and "@" not in parts.query + parts.fragment
    except (ValueError, TypeError, RedisError):
        valid = False
    if not valid:
        raise PrefluxError(
            "REDIS_URL must be a URL such as redis://:PASSWORD@HOST:6379/0, with the password percent-encoded"
        )
    return text


def _credentials(given: Mapping[str, str]) -> Credentials | None:
    if given.keys().isdisjoint(CREDENTIAL_SETTINGS):
        return None
    if _KEY in given and _KEY_PATH in given:
        raise PrefluxError(f"set {_KEY} or {_KEY_PATH}, not both")
    if missing := [name for name in (_ID, _KEY_PATH if _KEY_PATH in given else _KEY) if name not in given]:
        raise PrefluxError(
            f"the App's credentials lack {' and '.join(missing)}; set them all, or none to get the set-up page"
        )
    if not re.fullmatch("[0-9]{1,18}", given[_ID]):
        raise PrefluxError(f"{_ID} must be the number that the App's settings show as App ID")
    key = read_private_key(given[_KEY], _KEY) if _KEY in given else _key_file(given[_KEY_PATH])
    return Credentials(int(given[_ID]), key, given.get(_SECRET, ""))


def _key_file(path: str) -> str:
    if "PRIVATE KEY" in path or len(path) > 1000:  # the next message would print it
        raise PrefluxError(f"{_KEY_PATH} must name a file; the key itself goes in {_KEY}")
    try:
        return read_private_key(Path(path).read_text(errors="replace"), path)
    except OSError as error:
        raise PrefluxError(f"cannot read the private key at {path}: {error.strerror}") from None


class CredentialStore:
    """The App's credentials: those of the environment, else those that the set-up page stored.

    `credentials.json` is a stored format: `format`, `api_url`, `app_id`, `private_key` and `webhook_secret`, which is
    empty for an App with no webhook.
    """

    def __init__(self, settings: ServerSettings) -> None:
        self.path = settings.data_dir / "credentials.json"
        self._api_url = settings.api_url
        self._credentials = settings.credentials

    def current(self) -> Credentials | None:
        """Until there are any, each call looks again: another process may have stored them."""
        if self._credentials is None and self.path.exists():
            self._credentials = self._load()
        return self._credentials

    def save(self, credentials: Credentials) -> None:
        """Whole or not at all, for the owner alone, and never over another App's."""
        with tempfile.NamedTemporaryFile("w", dir=self.path.parent) as file:  # made with mode 0600
            json.dump({"format": CREDENTIALS_FORMAT, "api_url": self._api_url, **asdict(credentials)}, file, indent=2)
            file.flush()
            os.fsync(file.fileno())
            self.path.hardlink_to(Path(file.name))

    def _load(self) -> Credentials:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["format"] != CREDENTIALS_FORMAT:
                raise PrefluxError(f"{self.path} has format {stored['format']}, which needs another version of preflux")
            if stored["api_url"] != self._api_url:
                raise PrefluxError(f"{self.path} holds an App of {stored['api_url']}; set GITHUB_API_URL to that")
            if not isinstance(secret := stored["webhook_secret"], str):
                raise ValueError("no secret")
            return Credentials(int(stored["app_id"]), read_private_key(stored["private_key"], str(self.path)), secret)
        except OSError as error:
            raise PrefluxError(f"cannot read {self.path}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError):
            raise PrefluxError(f"{self.path} is damaged; restore it, or remove it to register a new App") from None
