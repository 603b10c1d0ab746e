"""`preflux serve` and `preflux worker`: each checks everything that can be checked, then runs its processes."""

from __future__ import annotations

import logging
import os
import secrets
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from flask import Flask
from prometheus_client import disable_created_metrics

from bot.core.dirs import is_temporary
from bot.core.disk_cache import trim
from bot.core.errors import PrefluxError
from bot.core.tools.confinement import in_force
from bot.core.tools.programs import HELM, KUSTOMIZE, executable
from bot.github.analysis.isolation import start_fork_server
from bot.github.sweep.sweeper import Sweeper
from bot.server.jobs.fairness import Role
from bot.server.jobs.queue import Queue
from bot.server.jobs.storage.base import Confirm, StorageError
from bot.server.logs import configure_logging
from bot.server.settings import CredentialStore, ServerSettings, read_server_settings
from bot.server.supervisor import Supervisor, Work
from bot.server.web.routes import create_app
from bot.server.workers.worker import Worker, roles_of

_LOOK_SECONDS = 1
_TROUBLE_SECONDS = 60
_TRIM_SECONDS = 600

log = logging.getLogger(__name__)


def serve() -> None:
    """Runs until a signal stops it, and then exits the process."""
    settings = read_server_settings(os.environ)
    _prepare_data_dir(settings.data_dir)
    store = CredentialStore(settings)
    credentials = store.current()
    with _listen(settings) as listener:
        instance, setup_token = _prepare(settings), secrets.token_urlsafe(24)
        log.info("listening on %s", _local_url(settings))
        if credentials is None:
            # Not at the end, where a terminal would take JSON's punctuation for part of the link.
            log.info("no App yet; open %s/setup?token=%s to register one", _local_url(settings), setup_token)
        elif not credentials.webhook_secret:
            log.warning("the App has no webhook secret, so deliveries are refused and GitHub is polled")

        def web() -> Flask:
            disable_created_metrics()  # type: ignore[no-untyped-call]
            queue = Queue(settings.data_dir, settings.redis_url)
            return create_app(queue, store, settings.api_url, setup_token, instance, settings.workers)

        Supervisor(_workers(settings, store, instance, sweeps=True), settings.workers, (listener, web)).run()


def work() -> None:
    """Like `serve`, with no web process and no sweep."""
    settings = read_server_settings(os.environ)
    if not settings.redis_url:
        raise PrefluxError("a worker gets its jobs from Redis; set REDIS_URL, as for `preflux serve`")
    _prepare_data_dir(settings.data_dir)
    store = CredentialStore(settings)
    if not store.current():
        raise PrefluxError(
            f"a worker needs the App's credentials; set GITHUB_APP_ID and GITHUB_PRIVATE_KEY, or copy the server's"
            f" {store.path.name} to {settings.data_dir}"
        )
    Supervisor(_workers(settings, store, _prepare(settings), sweeps=False), settings.workers).run()


def _prepare(settings: ServerSettings) -> str:
    """Returns a name for this run of the command."""
    if not shutil.which("git"):
        raise PrefluxError("git is not installed")
    is_new = not settings.redis_url and not any(settings.data_dir.glob("*.sqlite3"))
    Queue.prepare(settings.data_dir, settings.redis_url)
    for program in (KUSTOMIZE, HELM):
        executable(program)
    configure_logging()
    log.info("data is in %s%s", settings.data_dir, ", and the queue in Redis" if settings.redis_url else "")
    if settings.credentials:
        loss = "The sweep finds the pull requests whose jobs a restart loses"
    else:
        loss = "A restart then loses an App that the set-up page registered: put its credentials in the environment"
    if is_temporary(settings.data_dir):
        log.warning("the home directory is read-only, so data will not last; set PREFLUX_DATA_DIR. %s", loss)
    elif is_new:
        log.info("the queue is new; if every start says so, data does not last. %s", loss)
    log.info("%s", in_force())
    return secrets.token_hex(8)


def _workers(settings: ServerSettings, store: CredentialStore, instance: str, *, sweeps: bool) -> Work:
    def in_its_process(slot: int, keep_going: Callable[[], bool]) -> None:
        # One for each role that analyses. The second urgent reserve is seldom needed, and starts its own.
        start_fork_server(len(set(roles_of(slot, settings.workers)) - {Role.API_ONLY}))
        queue = Queue(settings.data_dir, settings.redis_url)
        if sweeps:
            threading.Thread(target=_keep_sweeping, args=(queue, store, settings.api_url), daemon=True).start()
        if slot == 1 and settings.policy.cache:
            threading.Thread(target=_keep_trimming, args=(settings.policy.cache,), daemon=True).start()
        Worker(settings, store, queue).run(instance, slot, keep_going)

    return in_its_process


def _prepare_data_dir(directory: Path) -> None:
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
        (directory / "repositories").mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise PrefluxError(f"cannot write to {directory} ({error.strerror}); set PREFLUX_DATA_DIR") from None


def _listen(settings: ServerSettings) -> socket.socket:
    """Bound here, because gunicorn would try for five seconds and then log several lines."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise PrefluxError(f"cannot listen on {settings.host}:{settings.port} ({reason}); set HOST or PORT") from None


def _local_url(settings: ServerSettings) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"


def _keep_sweeping(queue: Queue, store: CredentialStore, api_url: str) -> None:
    """One process of all machines sweeps. It keeps the lease, since what it remembers makes its next sweep cheap."""
    while True:
        try:
            # After an outage of the queue, in which deliveries were refused, this sweeps at once.
            with suppress(StorageError), queue.storage.lease("sweep") as confirm:
                if confirm and (credentials := store.current()):
                    _sweep_while_held(queue, Sweeper(api_url, credentials, queue, confirm), confirm)
        except Exception:
            log.exception("the sweep crashed, and starts again in %d s", _TROUBLE_SECONDS)
            time.sleep(_TROUBLE_SECONDS)
        time.sleep(_LOOK_SECONDS)


def _sweep_while_held(queue: Queue, sweeper: Sweeper, confirm: Confirm) -> None:
    while True:
        result = sweeper.sweep()
        queue.storage.count({"sweeps": 1, "sweep_jobs": result.jobs, "sweep_failures": result.failures})
        next_sweep = time.monotonic() + result.pause_seconds
        while time.monotonic() < next_sweep:
            time.sleep(_LOOK_SECONDS)
            confirm()


def _keep_trimming(cache: Path) -> None:
    while True:
        with suppress(OSError):
            trim(cache)
        time.sleep(_TRIM_SECONDS)
