"""The web routes. They store jobs and never wait for GitHub, which gives a delivery ten seconds."""

from __future__ import annotations

import logging

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from bot.github.webhooks import MalformedPayloadError, is_signed, job_for
from bot.server.credential_store import CredentialStore
from bot.server.queue import Queue
from bot.server.setup import setup_pages

_LARGEST_PAYLOAD_BYTES = 25 * 2**20  # GitHub sends none larger

log = logging.getLogger(__name__)


def create_app(queue: Queue, store: CredentialStore, api_url: str, setup_token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_PAYLOAD_BYTES
    app.register_blueprint(setup_pages(store, api_url, setup_token))

    @app.post("/webhook")
    def webhook() -> Response:
        if not (credentials := store.current()):
            return _sentence(503, "The App is not registered yet.")
        body = request.get_data()
        if not is_signed(body, request.headers.get("X-Hub-Signature-256", ""), credentials.webhook_secret):
            log.warning("refused a delivery whose signature does not match the webhook secret")
            return _sentence(401, "The signature does not match the webhook secret.")
        try:
            job = job_for(request.headers.get("X-GitHub-Event", ""), body)
        except MalformedPayloadError as error:
            return _sentence(400, str(error))
        if job is None:
            return _sentence(200, "Nothing to do.")
        queue.add(job)
        log.info("%s: queued by delivery %.40s", job, request.headers.get("X-GitHub-Delivery"))
        return _sentence(202, "Queued.")

    @app.get("/healthz")
    def health() -> Response:
        queue.ledger.job_keys()  # a server that cannot read its queue is not healthy
        return _sentence(200, "OK.")

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return _sentence(error.code or 500, f"{error.name}.")

    return app


def _sentence(status: int, text: str) -> Response:
    return Response(f"{text}\n", status, mimetype="text/plain")
