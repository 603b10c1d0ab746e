"""The routes that need an App's JWT."""

from __future__ import annotations

import secrets

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from standin.protocol import API, allows, authenticated_app, body, failure, found, refuse, require, state
from standin.state import App, Json, Token, timestamp

routes = Blueprint("apps", __name__)


@routes.get(f"{API}/app")
def read_app() -> Json:
    return as_json(authenticated_app())


@routes.patch(f"{API}/app/hook/config")
def configure_hook() -> Json:
    app = authenticated_app()
    app.webhook_secret = body({"secret": str})["secret"]
    return {"secret": "********"} | ({"url": app.hook_url} if app.hook_url else {})


@routes.post(f"{API}/app/installations/<int:installation_id>/access_tokens")
def mint(installation_id: int) -> ResponseReturnValue:
    app = authenticated_app()
    installation = found(state().installations.get(installation_id))
    if installation.suspended_at:
        refuse(403, "This installation has been suspended")
    accepted = installation.permissions or app.permissions
    asked = body({}, {"repository_ids": list, "repositories": list, "permissions": dict})
    permissions = asked.get("permissions") or dict(accepted)
    granted = all(allows(accepted, name, level) for name, level in permissions.items())
    require(granted, "The permissions requested are not granted to this installation.")
    known = {repository.id for repository in state().repositories_of(installation_id)}
    require(known.issuperset(asked.get("repository_ids", [])), "There is a repository that does not exist")
    by_name = {each.full_name.partition("/")[2]: each.id for each in state().repositories_of(installation_id)}
    if not by_name.keys() >= set(names := asked.get("repositories", [])):
        # This is how an App learns of it, so it does not count among the refusals.
        return failure(422, "There is at least one repository that does not exist or is not accessible")
    covered = [*asked.get("repository_ids", []), *(by_name[each] for each in names)] or None
    text = f"ghs_{app.id}_" + ".".join(secrets.token_urlsafe(127) for _ in range(3))
    token = state().tokens[text] = Token(covered, permissions, installation_id=installation_id)
    return {"token": text, "expires_at": timestamp(token.expires), "permissions": permissions}, 201


def as_json(app: App) -> Json:
    return app.as_json() | {"html_url": f"{request.host_url}github-apps/{app.slug}"}
