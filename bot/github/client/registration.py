"""GitHub's manifest flow: a browser posts a manifest, and GitHub answers with a code that buys the credentials."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from urllib.parse import quote

from bot.github.client.api import Api, web_url
from bot.github.client.auth import App
from bot.github.client.credentials import Credentials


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
    """A code works once, so store the result before anything else."""
    with Api(api_url) as api:
        reply = api.send("POST", f"/app-manifests/{quote(code, safe='')}/conversions")
    given = reply.get("webhook_secret")
    credentials = Credentials(reply["id"], reply["pem"], (given or secrets.token_hex(32)) if has_webhook else "")
    return Registration(credentials, reply["name"], f"{reply['html_url']}/installations/new", has_webhook and not given)


def send_webhook_secret(api_url: str, credentials: Credentials) -> None:
    with App(api_url, credentials).api() as api:
        api.send("PATCH", "/app/hook/config", {"secret": credentials.webhook_secret})
