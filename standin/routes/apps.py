"""The routes that need an App's JWT."""

from __future__ import annotations

import secrets
from datetime import UTC, datetime

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from standin.protocol import API, allows, authenticated_app, body, refuse, require, state
from standin.state import INSTALLATION_ID, App, Json, Token

routes = Blueprint("apps", __name__)


@routes.get(f"{API}/app")
def read_app() -> Json:
    return as_json(authenticated_app())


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


def as_json(app: App) -> Json:
    return {"id": app.id, "slug": app.slug, "name": app.slug, "html_url": f"{request.host_url}github-apps/{app.slug}"}
