"""`preflux serve`: checks everything that can be checked, then runs the web routes and the workers."""

from __future__ import annotations

import logging
import os
import secrets
import shutil
import socket
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from bot.core.errors import PrefluxError
from bot.core.render.programs import KUSTOMIZE, executable
from bot.github.auth import App
from bot.github.reviewer import Reviewer
from bot.server.credential_store import CredentialStore
from bot.server.logs import configure_logging
from bot.server.processes import Supervisor
from bot.server.queue import Queue
from bot.server.settings import Settings, read_settings
from bot.server.web import create_app
from bot.server.worker import work_on

log = logging.getLogger(__name__)


def serve() -> None:
    """Runs until a signal stops it, and then exits the process."""
    settings = read_settings(os.environ)
    _prepare_data_dir(settings.data_dir)
    store = CredentialStore(settings)
    credentials = store.current()
    if not shutil.which("git"):
        raise PrefluxError("git is not installed")
    with _listen(settings) as listener:
        Queue.prepare(settings.data_dir)
        executable(KUSTOMIZE)
        configure_logging()
        setup_token = secrets.token_urlsafe(24)
        log.info("listening on %s, with data in %s", _local_url(settings), settings.data_dir)
        if credentials is None:
            log.info("no App yet; to register one, open %s/setup?token=%s", _local_url(settings), setup_token)
        Supervisor(
            listener,
            lambda: create_app(Queue(settings.data_dir), store, settings.api_url, setup_token),
            partial(_work, settings, store),
        ).run()


def work() -> None:
    raise PrefluxError("not built yet")


def _work(settings: Settings, store: CredentialStore, keep_going: Callable[[], bool]) -> None:
    queue = Queue(settings.data_dir)

    @cache  # made at the first job, by which time the set-up page has stored credentials
    def reviewer() -> Reviewer:
        if not (credentials := store.current()):
            raise PrefluxError("a job is waiting, but the App has no credentials")
        return Reviewer(
            App(settings.api_url, credentials), settings.data_dir / "repositories", queue.add, settings.policy
        )

    queue.consume(lambda entry: work_on(entry, reviewer(), keep_going), keep_going)


def _prepare_data_dir(directory: Path) -> None:
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
        (directory / "repositories").mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise PrefluxError(f"cannot write to {directory} ({error.strerror}); set PREFLUX_DATA_DIR") from None


def _listen(settings: Settings) -> socket.socket:
    """Bound here, because gunicorn would try for five seconds and then log several lines."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise PrefluxError(f"cannot listen on {settings.host}:{settings.port} ({reason}); set HOST or PORT") from None


def _local_url(settings: Settings) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"
