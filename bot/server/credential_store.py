"""The App's credentials: those of the environment, else those that the set-up page stored."""

from __future__ import annotations

import json
import os
import tempfile
from dataclasses import asdict
from pathlib import Path

from bot.core.errors import PrefluxError
from bot.github.client.credentials import Credentials, read_private_key
from bot.server.settings import ServerSettings

FORMAT = 1


class CredentialStore:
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
            json.dump({"format": FORMAT, "api_url": self._api_url, **asdict(credentials)}, file, indent=2)
            file.flush()
            os.fsync(file.fileno())
            self.path.hardlink_to(Path(file.name))

    def _load(self) -> Credentials:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["format"] != FORMAT:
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
