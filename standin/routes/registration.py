"""Registering an App from a manifest."""

from __future__ import annotations

import json
import re
import secrets
import time
from urllib.parse import urlencode, urlsplit

from flask import Blueprint, redirect, request
from flask.typing import ResponseReturnValue

from standin.protocol import API, checked, found, refuse, require, state
from standin.routes.apps import as_json
from standin.state import App

routes = Blueprint("registration", __name__)

_PERMISSION_FOR_EVENT = {
    "pull_request": "pull_requests",
    "check_run": "checks",
    "check_suite": "checks",
    "push": "contents",
    "merge_group": "merge_queues",
}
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
    hook_url = None
    if "hook_attributes" in manifest:
        hook_url = checked(manifest["hook_attributes"], {"url": str}, {"active": bool})["url"]
        require(urlsplit(hook_url).hostname not in (None, "localhost", "127.0.0.1", "::1"), "Hook url is not supported")
    require(bool(hook_url) or not manifest.get("default_events"), "Hook url cannot be blank")
    require(len(manifest.get("name", "")) <= 34, "Name is too long")
    permissions, events = manifest.get("default_permissions", {}), manifest.get("default_events", [])
    for event in events:
        require(event in _PERMISSION_FOR_EVENT, f"Default events unsupported: {event}")
        require(
            _PERMISSION_FOR_EVENT[event] in permissions, f"Default events are not supported by permissions: {event}"
        )
    slug = re.sub("[^a-z0-9]+", "-", f"{manifest.get('name', 'app')} {organisation}".lower())
    code = secrets.token_hex(20)
    app = App(next(state().ids), slug, permissions, events, hook_url)
    if not hook_url:
        app.webhook_secret = None
    state().codes[code] = app, time.time() + 3600
    return redirect(f"{manifest['redirect_url']}?{urlencode({'code': code, 'state': request.args.get('state', '')})}")


@routes.post(f"{API}/app-manifests/<code>/conversions")
def convert(code: str) -> ResponseReturnValue:
    app, expires = found(state().codes.pop(code, None))
    if expires < time.time():
        refuse(404, "Not Found")
    state().app = app
    client = {"client_id": f"client-{app.id}", "client_secret": secrets.token_hex(20)}
    return as_json(app) | client | {"pem": app.pem, "webhook_secret": app.webhook_secret}, 201


@routes.get("/github-apps/<slug>/installations/new")
def offer_installation(slug: str) -> str:
    app = found(state().app)
    if app.slug != slug:
        refuse(404, "Not Found")
    return f"<title>Install {app.slug}</title>"
