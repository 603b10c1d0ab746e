"""The log of an App's webhook deliveries."""

from __future__ import annotations

from flask import Blueprint, Response, jsonify, request

from standin.protocol import API, authenticated_app, found, require, state

routes = Blueprint("deliveries", __name__)


@routes.get(f"{API}/app/hook/deliveries")
def list_deliveries() -> Response:
    """Newest first. GitHub pages this list by a cursor, so it is not `paged`."""
    found(authenticated_app().hook_url)
    require(request.args.keys() <= {"per_page"}, "The stand-in has only the first page")
    return jsonify(state().deliveries[::-1][: min(request.args.get("per_page", 30, type=int), 100)])
