"""app.yml, with this server's addresses filled in."""

from __future__ import annotations

import ipaddress
import re
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from bot.core.errors import PrefluxError
from bot.core.source import round_trip

_IN_WHEEL = Path(__file__).with_name("app.yml")
_IN_CHECKOUT = Path(__file__).parents[2] / "app.yml"


def manifest(public_url: str, redirect_url: str, apply_fixes: bool = False) -> dict[str, Any]:
    """With no public URL, the App has no webhook."""
    path = _IN_WHEEL if _IN_WHEEL.exists() else _IN_CHECKOUT
    app = {**round_trip.load(path.read_bytes(), path.name), "redirect_url": redirect_url}
    if apply_fixes:
        app["default_permissions"] = {**app["default_permissions"], "contents": "write"}
    if public_url:
        return app | {"url": public_url, "hook_attributes": {"url": f"{public_url}/webhook"}}
    # GitHub refuses a hook without a URL even if it is inactive, and every App needs a home page.
    del app["hook_attributes"], app["default_events"]
    return app | {"url": urljoin(redirect_url, "/")}


def checked_public_url(text: str) -> str:
    """The server's address as GitHub will use it, with no final slash; empty if there is none."""
    if not text.strip():
        return ""
    url = text.strip().rstrip("/").removesuffix("/webhook")
    try:
        parts = urlsplit(url)
        host = parts.hostname if re.fullmatch(r"https?://[^\s?#@]+", url) and parts.port != 0 else None
    except ValueError:
        host = None
    if not host:
        raise PrefluxError("The public URL must look like https://preflux.example.com.")
    if _is_loopback(host):
        raise PrefluxError(f"GitHub cannot deliver webhooks to {host}. Leave the URL empty, and preflux polls GitHub.")
    return url


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
