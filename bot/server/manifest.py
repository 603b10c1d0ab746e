"""app.yml, with this server's addresses filled in."""

from __future__ import annotations

import ipaddress
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bot.core.errors import PrefluxError
from bot.core.source import round_trip

_IN_WHEEL = Path(__file__).with_name("app.yml")
_IN_CHECKOUT = Path(__file__).parents[2] / "app.yml"


def manifest(public_url: str, redirect_url: str) -> dict[str, Any]:
    path = _IN_WHEEL if _IN_WHEEL.exists() else _IN_CHECKOUT
    addresses = {"url": public_url, "hook_attributes": {"url": f"{public_url}/webhook"}, "redirect_url": redirect_url}
    return {**round_trip.load(path.read_bytes(), path.name), **addresses}


def checked_public_url(text: str) -> str:
    """The server's address as GitHub will use it, with no final slash."""
    url = text.strip().rstrip("/").removesuffix("/webhook")
    try:
        parts = urlsplit(url)
        host = parts.hostname if re.fullmatch(r"https?://[^\s?#@]+", url) and parts.port != 0 else None
    except ValueError:
        host = None
    if not host:
        raise PrefluxError("The public URL must look like https://preflux.example.com.")
    if _is_loopback(host):
        raise PrefluxError(f"GitHub cannot deliver webhooks to {host}, and refuses to register it.")
    return url


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
