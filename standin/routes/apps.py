"""Registering an App from a manifest, and the routes that need its JWT."""

from __future__ import annotations

import json
import re
import secrets
import time
from datetime import UTC, datetime
from urllib.parse import urlencode, urlsplit

from flask import Blueprint, redirect, request
from flask.typing import ResponseReturnValue

from standin.protocol import API, allows, authenticated_app, body, checked, found, refuse, require, state
from standin.state import INSTALLATION_ID, App, Json, Token

routes = Blueprint("apps", __name__)

_PERMISSION_FOR_EVENT = {"pull_request": "pull_requests", "check_run": "checks", "check_suite": "checks"}
_MANIFEST_KEYS = {
    "name": str,
    "description": str,
    "public": bool,
    "hook_attributes": dict,
    "redirect_url": str,
    "default_permissions": dict,
    "default_events": list,
}


@routes.post("/settings/apps/new")
@routes.post("/organizations/<organisation>/settings/apps/new")
def register(organisation: str = "author") -> ResponseReturnValue:
    """GitHub shows a form here. The stand-in goes on as if it had been confirmed."""
    manifest = checked(json.loads(request.form["manifest"]), {"url": str}, _MANIFEST_KEYS)
    hook = checked(manifest.get("hook_attributes"), {"url": str}, {"active": bool})
    require(urlsplit(hook["url"]).hostname not in ("localhost", "127.0.0.1", "::1"), "Hook url is not supported")
    require(len(manifest.get("name", "")) <= 34, "Name is too long")
    permissions, events = manifest.get("default_permissions", {}), manifest.get("default_events", [])
    for event in events:
        require(event in _PERMISSION_FOR_EVENT, f"Default events unsupported: {event}")
        require(
            _PERMISSION_FOR_EVENT[event] in permissions, f"Default events are not supported by permissions: {event}"
        )
    slug = re.sub("[^a-z0-9]+", "-", f"{manifest.get('name', 'app')} {organisation}".lower())
    code = secrets.token_hex(20)
    state().codes[code] = App(next(state().ids), slug, permissions, events, hook["url"]), time.time() + 3600
    return redirect(f"{manifest['redirect_url']}?{urlencode({'code': code, 'state': request.args.get('state', '')})}")


@routes.post(f"{API}/app-manifests/<code>/conversions")
def convert(code: str) -> ResponseReturnValue:
    app, expires = found(state().codes.pop(code, None))
    if expires < time.time():
        refuse(404, "Not Found")
    state().app = app
    return _as_json(app) | {"pem": app.pem, "webhook_secret": app.webhook_secret}, 201


@routes.get(f"{API}/app")
def read_app() -> Json:
    return _as_json(authenticated_app())


@routes.patch(f"{API}/app/hook/config")
def configure_hook() -> Json:
    app = authenticated_app()
    app.webhook_secret = body({"secret": str})["secret"]
    return {"url": app.hook_url, "secret": "********"}


@routes.post(f"{API}/app/installations/<int:installation>/access_tokens")
def mint(installation: int) -> ResponseReturnValue:
    app = authenticated_app()
    if installation != INSTALLATION_ID:
        refuse(404, "Not Found")
    asked = body({}, {"repository_ids": list, "permissions": dict})
    permissions = asked.get("permissions") or dict(app.permissions)
    granted = all(allows(app.permissions, name, level) for name, level in permissions.items())
    require(granted, "The permissions requested are not granted to this installation.")
    known = {repository.id for repository in list(state().repositories.values())}
    require(known.issuperset(asked.get("repository_ids", [])), "There is a repository that does not exist")
    text = f"ghs_{app.id}_" + ".".join(secrets.token_urlsafe(127) for _ in range(3))
    token = state().tokens[text] = Token(asked.get("repository_ids"), permissions)
    expires_at = datetime.fromtimestamp(token.expires, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"token": text, "expires_at": expires_at, "permissions": permissions}, 201


def _as_json(app: App) -> Json:
    return {"id": app.id, "slug": app.slug, "name": app.slug, "html_url": f"{request.host_url}github-apps/{app.slug}"}
