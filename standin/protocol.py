"""What all routes share: refusals, strict bodies, paging and credentials."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlencode

import jwt
from flask import Response, abort, current_app, jsonify, redirect, request

from standin.state import App, Json, Pull, Repository, State, Token

API = "/api/v3"
REPOSITORY = f"{API}/repos/<owner>/<name>"

T = TypeVar("T")


def state() -> State:
    shared: State = current_app.config["STATE"]
    return shared


def refuse(status: int, message: str) -> NoReturn:
    state().refusals.append(f"{request.method} {request.path}: {status} {message}")
    abort(failure(status, message))


def failure(status: int, message: str) -> Response:
    """The routes for reviews give the causes of a 422 as a list of sentences."""
    is_listed = status == 422 and "/reviews" in request.path
    said = {"message": "Unprocessable Entity", "errors": [message]} if is_listed else {"message": message}
    reply = jsonify(said | {"documentation_url": "https://docs.github.com/rest", "status": str(status)})
    reply.status_code = status
    return reply


def require(condition: object, message: str) -> None:
    if not condition:
        refuse(422, message)


def found(item: T | None) -> T:
    return refuse(404, "Not Found") if item is None else item


def checked(data: object, required: Mapping[str, type], optional: Mapping[str, type] | None = None) -> Json:
    """An object with no missing key, unknown key, null or wrong type."""
    if not isinstance(data, dict):
        refuse(422, "is not an object")
    types = {**required, **(optional or {})}
    for key in data.keys() | required.keys():
        require(key in types, f"Field is not defined: {key}")
        require(type(data.get(key)) is types[key], f"{key} is not a {types[key].__name__}")
    return data


def body(required: Mapping[str, type], optional: Mapping[str, type] | None = None) -> Json:
    data = request.get_json(force=True, silent=True) if request.get_data() else {}
    if not isinstance(data, dict):
        refuse(400, "Problems parsing JSON")
    return checked(data, required, optional)


def paged(items: Sequence[T], key: str | None = None, shape: Callable[[T], Any] = lambda item: item) -> Response:
    size, page = min(request.args.get("per_page", 30, type=int), 100), request.args.get("page", 1, type=int)
    part = [shape(item) for item in items[(page - 1) * size : page * size]]
    reply = jsonify({"total_count": len(items), key: part} if key else part)
    if page * size < len(items):
        reply.headers["Link"] = f'<{request.base_url}?{urlencode({**request.args, "page": page + 1})}>; rel="next"'
    return reply


def authenticated_app() -> App:
    app, sent = state().app, request.authorization
    if app is None or sent is None or sent.type != "bearer":
        refuse(401, "A JSON web token could not be decoded")
    try:
        claims = jwt.decode(sent.token or "", app.key.public_key(), ["RS256"], options={"require": ["exp", "iat"]})
    except jwt.PyJWTError as error:
        refuse(401, str(error))
    if str(claims.get("iss")) != str(app.id) or claims["exp"] > time.time() + 600:
        refuse(401, "The issuer is wrong, or 'exp' is too far in the future")
    return app


def valid_token(text: str | None) -> Token | None:
    token = state().tokens.get(text or "")
    return token if token and token.expires > time.time() else None


def authenticated_token() -> Token:
    sent = request.authorization
    token = valid_token((sent.token or sent.password) if sent else None)
    if not token or token.installation_id not in state().installations:
        refuse(401, "Bad credentials")
    if state().installations[token.installation_id].suspended_at:
        refuse(403, "This installation has been suspended")
    return token


def repository_for(owner: str, name: str, permission: str) -> Repository:
    """The repository, if the request's token covers it and allows the request."""
    token = authenticated_token()
    repository = _named(f"{owner}/{name}")
    in_scope = token.repository_ids is None or repository.id in token.repository_ids
    if not in_scope or token.installation_id != repository.installation_id:
        refuse(404, "Not Found")
    writes = request.method != "GET" and request.path.startswith(API)
    if not allows(token.permissions, permission, "write" if writes else "read"):
        refuse(403, "Resource not accessible by integration")
    return repository


def _named(full_name: str) -> Repository:
    """A former name redirects, until another repository takes it."""
    if repository := state().repositories.get(full_name):
        return repository
    renamed = found(
        next((each for each in list(state().repositories.values()) if full_name in each.former_names), None)
    )
    return abort(
        redirect(request.url.replace(full_name, renamed.full_name, 1), 301 if request.method == "GET" else 307)
    )


def pull_for(owner: str, name: str, number: int) -> tuple[Repository, Pull]:
    repository = repository_for(owner, name, "pull_requests")
    return repository, found(repository.pulls.get(number))


def allows(permissions: Mapping[str, str], name: str, level: str) -> bool:
    return permissions.get(name) in (level, "write")
