"""A repository by its id, and who may do what in it."""

from __future__ import annotations

from flask import Blueprint

from standin.protocol import API, REPOSITORY, found, repository_for, state
from standin.state import Json

routes = Blueprint("repositories", __name__)

_PERMISSION_OF_ROLE = {"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read"}


@routes.get(f"{API}/repositories/<int:repository_id>")
def read_repository(repository_id: int) -> Json:
    owner, name = found(state().repository_with(repository_id)).full_name.split("/")
    return repository_for(owner, name, "metadata").as_json()


@routes.get(f"{REPOSITORY}/collaborators/<login>/permission")
def read_permission(owner: str, name: str, login: str) -> Json:
    role = found(repository_for(owner, name, "metadata").roles.get(login))
    return {"permission": _PERMISSION_OF_ROLE[role], "role_name": role, "user": None}
