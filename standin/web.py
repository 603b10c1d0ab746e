"""The stand-in as a Flask application, with the faults that a test asks for."""

from __future__ import annotations

import re

from flask import Flask, Response, g, request
from flask.typing import ResponseReturnValue

from standin.protocol import API, refuse
from standin.routes import apps, checks, commits, contents, deliveries, listings, pulls, registration, repositories
from standin.state import State


def create_app(state: State) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["STATE"] = state
    for module in (apps, checks, commits, contents, deliveries, listings, pulls, registration, repositories):
        app.register_blueprint(module.routes)

    def fault_answer(*, after: bool) -> ResponseReturnValue | None:
        asked = f"{request.method} {request.path}"
        with state.lock:
            fault = next((due for due in state.faults if due.after == after and re.search(due.pattern, asked)), None)
            if fault is None:
                return None
            state.faults.remove(fault)
        return fault.answer()

    @app.before_request
    def before() -> ResponseReturnValue | None:
        state.requests.append((f"{request.method} {request.path}", request.get_data()))
        if request.path.startswith(API) and not request.headers.get("User-Agent"):
            refuse(403, "Request forbidden: it has no User-Agent")
        if request.headers.get("X-GitHub-Api-Version", "2022-11-28") != "2022-11-28":
            refuse(400, "Unknown API version")
        if request.routing_exception:
            refuse(404, "Not Found")
        with state.lock:
            g.mishap = state.flakiness.draw() if state.flakiness else None
        return g.mishap.answer() if g.mishap and not g.mishap.after else fault_answer(after=False)

    @app.after_request
    def after(response: Response) -> Response:
        if (mishap := g.get("mishap")) and mishap.after:
            return app.make_response(mishap.answer())
        if request.method == "GET" and request.path.startswith(API) and response.status_code == 200:
            response.add_etag()
            response.make_conditional(request)
        if request.path.startswith(API):
            state.on_reply(request, response)
        g.real_answer = response
        return app.make_response(fault_answer(after=True) or response)

    return app
