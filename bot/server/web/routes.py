"""The web routes. They store jobs and never wait for GitHub, which gives a delivery ten seconds."""

from __future__ import annotations

import logging

from flask import Flask, Response, request
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Histogram, generate_latest
from werkzeug.exceptions import HTTPException

from bot.github.webhooks import MalformedPayloadError, is_signed, job_for
from bot.server.jobs.metrics import QueueMetrics, hung_workers, living_workers
from bot.server.jobs.queue import Queue
from bot.server.jobs.storage.base import StorageError
from bot.server.logs import about
from bot.server.settings import WORKERS, CredentialStore
from bot.server.web.setup import setup_pages

_LARGEST_PAYLOAD_BYTES = 25 * 2**20  # GitHub sends none larger

log = logging.getLogger(__name__)


def create_app(
    queue: Queue, store: CredentialStore, api_url: str, setup_token: str, instance: str = "", workers: int = WORKERS
) -> Flask:
    """`instance` names the workers that run beside it."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_PAYLOAD_BYTES
    app.register_blueprint(setup_pages(store, api_url, setup_token))
    # A server has one web process, so its deliveries are counted in memory, also while the queue is down.
    registry = CollectorRegistry()
    registry.register(QueueMetrics(queue.storage))
    answers = Counter("preflux_deliveries", "Webhooks, by the answer's status", ["status"], registry=registry)
    seconds = Histogram(
        "preflux_delivery_seconds", "How long a webhook took to answer", buckets=(0.01, 0.1, 1, 10), registry=registry
    )

    @app.post("/webhook")
    @seconds.time()
    def webhook() -> Response:
        if not (credentials := store.current()):
            return _sentence(503, "The App is not registered yet.")
        if not credentials.webhook_secret:  # anyone can sign with an empty one
            log.warning("refused a delivery, as the App has no webhook secret")
            return _sentence(401, "The App has no webhook secret, so it takes no deliveries.")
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
        delivery = request.headers.get("X-GitHub-Delivery", "")[:40]
        with about(job, delivery):
            try:
                queue.add(job, delivery)
            except StorageError as error:
                return unavailable(error)
            log.info("queued")
        return _sentence(202, "Queued.")

    @app.after_request
    def count_delivery(response: Response) -> Response:
        if request.endpoint == "webhook":
            answers.labels(response.status_code).inc()
        return response

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz")
    def health() -> Response:
        marks = queue.storage.marks()
        if (living := len(living_workers(marks, instance))) < workers:
            return _sentence(503, f"{workers - living} of {workers} workers give no sign of life.")
        if hung := len(hung_workers(marks, instance)):
            return _sentence(503, f"A job hangs in {hung} of {workers} workers; the log names it.")
        return _sentence(200, "OK.")

    @app.errorhandler(StorageError)
    def unavailable(error: StorageError) -> Response:
        log.error("answered 503 to %s: %s", request.path, error)
        return _sentence(503, "The queue cannot be reached.")

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return _sentence(error.code or 500, f"{error.name}.")

    return app


def _sentence(status: int, text: str) -> Response:
    return Response(f"{text}\n", status, mimetype="text/plain")
