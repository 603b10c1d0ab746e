"""app.yml, with this server's addresses filled in."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from urllib.parse import urljoin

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
