"""The lists that a sweep reads."""

from __future__ import annotations

from flask import Blueprint, Response, request

from standin.protocol import (
    API,
    REPOSITORY,
    authenticated_app,
    authenticated_token,
    found,
    paged,
    repository_for,
    state,
)
from standin.state import Json

routes = Blueprint("listings", __name__)


@routes.get(f"{API}/app/hook/config")
def read_hook() -> Json:
    return {"url": found(authenticated_app().hook_url), "content_type": "json", "secret": "********"}


@routes.get(f"{API}/app/installations")
def list_installations() -> Response:
    app = authenticated_app()
    return paged([installation.as_json(app) for installation in list(state().installations.values())])


@routes.get(f"{API}/app/installations/<int:installation_id>")
def read_installation(installation_id: int) -> Json:
    app = authenticated_app()
    return found(state().installations.get(installation_id)).as_json(app)


@routes.get(f"{API}/installation/repositories")
def list_repositories() -> Response:
    token = authenticated_token()
    covered = [
        repository.as_json()
        for repository in state().repositories_of(token.installation_id)
        if token.repository_ids is None or repository.id in token.repository_ids
    ]
    return paged(covered, "repositories")


@routes.get(f"{REPOSITORY}/pulls")
def list_pulls(owner: str, name: str) -> Response:
    """Newest first."""
    repository, wanted = repository_for(owner, name, "pull_requests"), request.args.get("state", "open")
    pulls = [
        pull
        for pull in reversed(list(repository.pulls.values()))
        if wanted in (pull.state, "all") and pull.base_branch == request.args.get("base", pull.base_branch)
    ]
    return paged(pulls, shape=repository.pull_as_json)
