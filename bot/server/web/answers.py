"""Checks what a person has typed into the set-up page."""

from __future__ import annotations

import ipaddress
import re
from urllib.parse import urlsplit

from bot.core.errors import PrefluxError


def checked_organisation(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]*", name := text.strip()):
        raise PrefluxError("Give the organisation's name as it stands in its address on GitHub.")
    return name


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
