"""Who may do what in a repository."""

from __future__ import annotations

from flask import Blueprint

from standin.protocol import REPOSITORY, found, repository_for
from standin.state import Json

routes = Blueprint("repositories", __name__)

_PERMISSION_OF_ROLE = {"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read"}


@routes.get(f"{REPOSITORY}/collaborators/<login>/permission")
def read_permission(owner: str, name: str, login: str) -> Json:
    role = found(repository_for(owner, name, "metadata").roles.get(login))
    return {"permission": _PERMISSION_OF_ROLE[role], "role_name": role, "user": None}
